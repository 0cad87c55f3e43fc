// The page of one comparison: a key goes to its transcripts, and back to its result.
import { keys } from "./frame.js";

keys.t = () => {
  const transcripts = document.querySelector("#filters");
  const isThere = document.activeElement === transcripts;
  if (isThere) transcripts.blur();
  else transcripts.focus({ preventScroll: true });
  (isThere ? document.querySelector("#heading") : transcripts).scrollIntoView();
};
keys.r = () => document.querySelector("#to-reading").click();
