"""What a step's output rests on, for the walk of `core/standing.py`."""

from collections.abc import Iterator

from carnet.core.files.freshness import Version
from carnet.core.standing import NOT_CHECKED, Ground, Node, Reason, Standing
from carnet.features.steps.ancestry import Ancestry
from carnet.features.steps.step import INPUT, OUTPUT
from carnet.features.steps.writings import read_only_after
from carnet.store.index import Cited
from carnet.store.record import is_id

_INCOMPLETE = "Carnet may not have seen every file that a step beneath it read"


def made_by(standing: Standing, version: Version) -> Iterator[Node]:
    if written := standing.shared(_Steps).ancestry.writing(version):
        yield _output(written)


def rests_on(standing: Standing, node: Node) -> Iterator[Ground]:
    """A part is the path of an output. Any other stands for the whole step."""
    steps = standing.shared(_Steps)
    files = steps.files_of(node.id)
    left = {cited.path: cited for cited in files if cited.role == OUTPUT}
    inputs = [cited for cited in files if cited.role == INPUT]
    if later := _read_only_after(standing, node):
        inputs = [read for read in inputs if read.path not in later]
    elif node.part and not any(read.path == node.part for read in inputs):
        yield Node(node.id)
        return
    passed_on = {output.sha256 for output in left.values()}
    for read in inputs:
        # A copy may be copied back, so behind one it is the step that first made the bytes that counts.
        if written := steps.ancestry.writing(read, not_by_copying=read.sha256 in passed_on):
            yield _output(written)
        if read.path == node.part:  # It was changed in place, and what came of that is judged further down.
            continue
        reason = standing.moved(left.get(read.path, read))
        # A file that was only renamed, or an intermediate one that was tidied away, changes no result.
        if reason and not (reason.cause == "missing" and (written or read.sha256 in passed_on)):
            yield reason.model_copy(update={"remedy": "carnet update"}) if reason.cause == "changed" else reason
    if work := steps.ancestry.work_of_step(node.id):
        told = work.intent.data | work.outcome.data
        if told.get("observer") != "strace" or told.get("gaps"):
            yield Reason(cause=NOT_CHECKED, text=_INCOMPLETE, record=node.id)


class _Steps:
    def __init__(self, standing: Standing) -> None:
        self.ancestry = Ancestry(standing.index)
        self._files: dict[str, list[Cited]] = {}

    def files_of(self, step: str) -> list[Cited]:
        if step not in self._files:
            self._files[step] = self.ancestry.index.citations(self.ancestry.ends(step)[:1])
        return self._files[step]


def _read_only_after(standing: Standing, node: Node) -> set[str]:
    """Where the part is a record that was written inside the step."""
    work = standing.shared(_Steps).ancestry.work_of_step(node.id) if is_id(node.part) else None
    return read_only_after(node.part, work.outcome.data) if work else set()


def _output(written: Cited) -> Node:
    return Node(written.shown_in, written.path)
