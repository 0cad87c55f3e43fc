"""A step as it is read: a command or a cell that Carnet observed. No operation writes one."""

import shlex
from collections.abc import Sequence
from typing import Any, Literal

from pydantic import Field, computed_field

from carnet.base.model import Model
from carnet.base.wording import and_more, clipped
from carnet.core.description import Passage, Row, Section, Shown, aside, bulleted, listed
from carnet.core.items import Surroundings
from carnet.core.jobs import JobItem, spooled
from carnet.features.steps.environment import Environment, Git
from carnet.features.steps.excerpt import Excerpt
from carnet.features.steps.listings import FolderListing
from carnet.store.filed_texts import filed_texts, text_name
from carnet.store.record import OUTCOME, Record
from carnet.views.labels import Badge

STEP = "step"
INPUT, OUTPUT, LOCK, FIGURE = "input", "output", "lock", "figure"
AFTER, RERUNS = "after", "reruns"
EDIT = "write_file"
_TITLE_CHARACTERS = 160
How = Literal["observed", "inferred", "declared"]


def saw_every_input(observer: object, gaps: object) -> bool:
    return observer in ("strace", "carnet") and not gaps


def ran_a_command(command: Sequence[str], observer: str | None, exit_code: int | None) -> bool:
    """An export has none, and an agent's edit has the name of a tool in its place."""
    if observer == "host":
        return list(command[:2]) == ["bash", "-c"]
    return bool(command) and (command[0] != EDIT or exit_code is not None)


class Edge(Model):
    """A version of a file that a step read or wrote."""

    path: str
    size: int | None = None
    sha256: str | None = Field(None, description="Null if the version could not be taken.")
    folder: bool = False
    partial: bool = Field(False, description="Of a folder: it stands for those of its files that the step read.")
    files: int | None = Field(None, description="Of a partial folder, how many.")
    how: How
    executable: bool = False


class CommandItem(JobItem):
    """A job that runs a command."""

    command: list[str] = Field(default_factory=list, description="Without keys.")
    exit_code: int | None = Field(None, description="As the shell gives it: after a signal, 128 more than its number.")
    signal: str | None = None
    output: str = Field("", description="The start and the end of all that it printed, without keys.")
    observer: str | None = Field(
        None, description="`strace`; `audit-hook`, which sees only Python's own reads; or `carnet`, for its own export."
    )
    environment: Environment | None = None

    @property
    def command_line(self) -> str:
        return shlex.join(self.command)

    def shown(self) -> dict[str, Shown]:
        name = "Output so far" if self.state == "running" else "Output"
        fold: Literal["open", "closed"] = "open" if self.state in ("running", "failed") else "closed"
        return {
            "command": Passage(self.command_line, "code", "bash"),
            "output": Section(name, Passage(self.output.rstrip(), "code"), fold),
            "environment": str(self.environment or ""),
        }

    def own_badges(self) -> list[Badge]:
        return [Badge(self.signal or f"Exit status {self.exit_code}", "bad")] * bool(self.signal or self.exit_code)

    @classmethod
    def derived_fields(cls, record: Record, around: Surroundings) -> dict[str, Any]:
        fields = super().derived_fields(record, around)
        for outcome in around.parts(OUTCOME)[:1]:
            texts = filed_texts(outcome, around.notebook.store.checked_file)
            fields |= {name: texts[name] for name in ("output", "error") if name in texts}
            fields["files"] = tuple(file for file in fields["files"] if not text_name(file))
        if not around.parts(OUTCOME):
            so_far = Excerpt()
            for chunk in spooled(around.notebook, record.id):
                so_far.add(chunk)
            fields["output"] = so_far.text(())
        return fields


class Step(CommandItem):
    folder: str = Field(".", description="Where it ran, relative to the project.")
    command_is_exact: bool = Field(True, description="False if a key, or bytes that are not text, had to be left out.")
    code: str = Field("", description="A cell's source.")
    cell: int | None = Field(None, description="A cell's number in its session. It links to the cell before it.")
    git: Git | None = None
    slurm_job: str | None = None
    inputs: list[Edge]
    outputs: list[Edge]
    lock_files: list[Edge]
    reproduced: bool | None = Field(description="The verdict of its last rerun.")
    rerun_on_old_inputs: bool = Field(False, description="Whether its inputs had changed by the time of that rerun.")
    has_recorded_calls: bool = Field(description="Whether its calls to a model were saved as runs.")
    may_call_a_model: bool = Field(False, description="Whether it used the network, where a model may be.")
    listings: list[FolderListing] = Field(
        default_factory=list, description="Where a new file would have been read too."
    )
    stdin: str | None = Field(None, description="The input that was its standard input.")
    stdout: str | None = Field(None, description="The output that its standard output went to.")
    gaps: list[str] = Field(default_factory=list, description="Why this record may not be the whole story.")
    read_outside: list[str] = Field(default_factory=list, description="Beyond the project and its data roots.")
    wrote_outside: list[str] = Field(default_factory=list)
    wrote_by_absolute_path: list[str] = Field(default_factory=list)
    made_folders: list[str] = Field(default_factory=list)
    environment_folders: list[str] = Field(default_factory=list, description="Such as `.venv`, which it ran from.")
    writings: list[Any] = Field(
        default_factory=list, description="The records written inside it, and what it read after."
    )
    export: Any = Field(None, description="Of an export, its options and the digest of what it shows.")
    glimpses: list[Any] = Field(default_factory=list, description="The folders whose files it may have counted.")

    @computed_field(description="Whether Carnet saw every file that it read.")  # type: ignore[prop-decorator]
    @property
    def inputs_complete(self) -> bool:
        return saw_every_input(self.observer, self.gaps)

    def shown(self) -> dict[str, Shown]:
        said_elsewhere = ["inputs", "outputs", "lock_files", "folder", "git", "slurm_job"]
        said_elsewhere += ["read_outside", "wrote_outside", "rerun_on_old_inputs", "has_recorded_calls"]
        plumbing = [
            "command_is_exact",
            "made_folders",
            "environment_folders",
            "may_call_a_model",
            "writings",
            "glimpses",
            "export",
        ]
        code = Passage(self.code, "code", "python")
        interpreters = self.environment.interpreters if self.environment else []
        outside = {"Read": self.read_outside, "Wrote": self.wrote_outside}
        beyond = listed(Row(verb, ", ".join(paths)) for verb, paths in outside.items() if paths)
        own: dict[str, Shown] = {
            "summary": aside(
                self.folder != "." and f"in {self.folder}",
                self.ended_at and f"{self.elapsed_seconds or 0:.1f} s",
                self.git and f"git {self.git}",
                self.slurm_job and f"Slurm job {self.slurm_job}",
                *dict.fromkeys(f"{one.language} {one.version or 'of unknown version'}" for one in interpreters),
            ),
            "outside": Section("Outside the project", beyond, "open", in_timeline=False),
            "gaps": Section("What this record may lack", bulleted(self.gaps), "open", in_timeline=False),
            "listings": and_more(list(map(str, self.listings))),
        }
        return {"code": code, **super().shown(), **dict.fromkeys(said_elsewhere + plumbing, ""), **own}

    def own_badges(self) -> list[Badge]:
        verdict = reproduced_badges(self.reproduced, self.rerun_on_old_inputs, "Its last rerun differed")
        is_partial = self.ended_at and (self.command or self.cell) and not (self.inputs_complete or self.redacted)
        partial = [Badge("Inputs may be incomplete", "plain")] * bool(is_partial)
        return super().own_badges() + verdict + partial

    @property
    def is_untitled(self) -> bool:
        return self.title == headline(self.command_line)

    @classmethod
    def derived_fields(cls, record: Record, around: Surroundings) -> dict[str, Any]:
        cited = [citation.model_dump() for outcome in around.parts(OUTCOME)[:1] for citation in outcome.citations]
        roles = {"inputs": INPUT, "outputs": OUTPUT, "lock_files": LOCK}
        edges = {name: [edge for edge in cited if edge["role"] == role] for name, role in roles.items()}
        later = {**_last_verdict(around), "has_recorded_calls": bool(around.parts("sitting"))}
        return super().derived_fields(record, around) | edges | later


def reproduced_badges(reproduced: bool | None, on_old_inputs: bool, otherwise: str) -> list[Badge]:
    if not reproduced:
        return [] if reproduced is None else [Badge(otherwise, "warn")]
    if on_old_inputs:
        return [Badge("Reproduced", "plain"), Badge("On old inputs", "warn")]
    return [Badge("Reproduced", "good")]


def _last_verdict(around: Surroundings) -> dict[str, object]:
    if not (reruns := [link.source for link in around.incoming if link.rel == RERUNS]):
        return {"reproduced": None}
    index = around.notebook.store.index
    ends = [link.source for link in index.incoming(reruns) if link.kind == OUTCOME]
    records = index.records(ends)
    results = (records[end].data for end in reversed(ends) if end in records)
    last = next((result for result in results if result.get("reproduced") is not None), {})
    return {"reproduced": last.get("reproduced"), "rerun_on_old_inputs": bool(last.get("outdated_by"))}


def headline(text: str) -> str:
    return clipped(" ".join(text.split()), _TITLE_CHARACTERS)
