"""An endpoint, tried from end to end in a notebook that is thrown away."""

from pathlib import Path
from typing import Any

from carnet.base.errors import CarnetError
from carnet.core.notebook import Notebook
from carnet.features.runs.run import Run
from carnet.features.runs.submit import run
from carnet.store.layout import NOTEBOOK_FOLDER


class Trial:
    def __init__(self, folder: Path, **where: str | None) -> None:
        self.runs: list[Run] = []
        self._folder = folder
        self._where = where

    def prompt(self) -> str:
        (self._folder / NOTEBOOK_FOLDER).mkdir()  # Or a notebook further up would be found.
        return self._ask("What is 2 + 2? Answer in one word.", temperature=0, **self._where)

    def follow_up(self) -> str:
        return self._ask("Now add 1 to that.", follow_up=self.runs[0].id, **self._where)

    def reopen(self) -> str:
        notebook = Notebook.open(self._folder)
        read_again = [notebook.get(made.id) for made in self.runs]
        is_same = [getattr(item, "answer", None) for item in read_again] == [made.answer for made in self.runs]
        if not (is_same and notebook.verify().ok and notebook.search("Answer in one word")):
            raise CarnetError("The scratch notebook did not give back what was written to it.")
        return f"The scratch notebook verifies, and gives back its runs: {len(self.runs)}"

    def _ask(self, prompt: str, **options: Any) -> str:
        notebook = Notebook.open(self._folder)
        study = notebook.study(self.runs[0].study) if self.runs else notebook.new_study("Doctor")
        made = run(study, prompt, **options)
        if made.state != "completed":
            raise CarnetError(f"The run ended as {made.state}. {made.error or ''}".strip())
        self.runs.append(made)
        return f"{made.model} answered in {made.elapsed_seconds:.1f} s: {' '.join(made.answer.split())[:80]}"
