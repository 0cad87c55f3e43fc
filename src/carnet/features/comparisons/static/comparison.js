// The page of one comparison: a key goes to its transcripts, and back to its result.
import { keys } from "./frame.js";

keys.t = () => {
  const transcripts = document.querySelector("#filters");
  const target = document.activeElement === transcripts ? document.querySelector("#main") : transcripts;
  target.focus({ preventScroll: true });
  target.scrollIntoView();
};
