"""Which copies of steps' files may be evicted when the budget for copies runs out."""

from collections import defaultdict
from pathlib import PurePosixPath

from carnet.core import kinds
from carnet.store.index import Cited, Index
from carnet.store.record import OUTCOME
from carnet.store.selection import Selection


def unclaimed(index: Index) -> list[Cited]:
    """Steps' inputs and outputs that no other record rests on, however far downstream, oldest first."""
    if any(not problem.harmless for problem in index.problems()):
        return []  # A line that cannot be read may be a claim.
    ends = [cited for kind in ("step", "rerun") for cited in index.citing(kinds=[OUTCOME], part_of=kind)]
    files_of: dict[str, list[Cited]] = defaultdict(list)
    makers: dict[str, set[str]] = defaultdict(set)  # By digest, and by path for what a folder's digest hides.
    for cited in ends:
        files_of[cited.shown_in].append(cited)
        if cited.role == "output":
            inside = (f"in {folder}" for folder in PurePosixPath(cited.path).parents)
            for key in (cited.sha256 or "", *inside, *([f"folder {cited.path}"] if cited.folder else ())):
                makers[key].add(cited.shown_in)

    # A step that anything refers to is kept whole, and so is the step behind such a rerun.
    steps = {link.target for link in index.incoming(files_of) if link.kind not in (OUTCOME, "rerun")}
    steps |= {link.target for link in index.links_from(steps)} & files_of.keys()
    waiting = [cited for cited in index.citing() if cited.shown_in not in files_of or cited.shown_in in steps]
    followed = {cited.path for cited in waiting if kinds.kind_named(cited.kind).follows}
    waiting += [cited for cited in ends if cited.path in followed]  # A value rests on each version of its file.
    owned = index.select(Selection(kinds=["attachment", kinds.CARD], parts=True))
    claimed: set[str | None] = {file.sha256 for record in owned for file in record.files}
    keys = list(filter(None, claimed))
    while waiting or keys:
        for cited in waiting:
            claimed.add(cited.sha256)
            keys += [cited.sha256] if cited.sha256 else []
            keys += [f"folder {folder}" for folder in PurePosixPath(cited.path).parents]
            keys += [f"in {cited.path}"] if cited.folder else []
        reached = {step for key in keys for step in makers.pop(key, ())} - steps
        steps |= reached
        waiting, keys = [cited for step in reached for cited in files_of[step] if cited.role != "output"], []
    spare = (cited for cited in ends if cited.role in ("input", "output") and not cited.folder)
    return [cited for cited in spare if cited.sha256 not in claimed]
