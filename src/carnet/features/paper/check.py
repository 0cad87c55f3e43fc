"""The operations that check a manuscript and dismiss its problems, and its place in `status` and `update`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated

from pydantic import Field

from carnet.base.errors import CarnetError, NotFound
from carnet.core.files.paths import Places
from carnet.core.notebook import Notebook
from carnet.core.operations import Filled, OneOrMany, Tag, operation
from carnet.core.standing import NOT_CHECKED, Ground, Node, Reason, Standing, fully_checked
from carnet.features.paper.checking import Manuscript
from carnet.features.paper.manuscripts import DISMISSAL, IN_MANUSCRIPT, Dismissed, ManuscriptRecords
from carnet.features.paper.report import Check
from carnet.features.paper.value_history import RETIREMENT, UNREADABLE
from carnet.store.record import SUPERSEDES, Link

MainFile = Annotated[Path | str, Field(description="Its main file: .tex, .qmd, .md or .docx.")]
Keys = Annotated[Sequence[Tag], OneOrMany]
_SAYS = {
    "changed": "{name} has changed",
    "earlier-version": "an earlier version of a value is typed",
    "needs-review": "{name} needs review",
    "out-of-date": "{name} is out of date",
    "claim": "the claim {name} {state}",
    "undefined": "{name} is not defined",
    "in-maths": "{name} is inside maths",
}
"""A reason goes wherever its record does, so it repeats no number, no prose, and no name that the prose lacks."""


@contextmanager
def opened(notebook: Notebook, typed: Path | str) -> Iterator[Manuscript]:
    with fully_checked(notebook) as standing:
        yield Manuscript(standing, Places(notebook).name_of(typed))


@operation("POST", "/manuscripts/check")
def check_manuscript(notebook: Notebook, manuscript: MainFile) -> Check:
    """Name each sentence of a manuscript that no longer agrees with its evidence. From then on, `status` does too."""
    with opened(notebook, manuscript) as paper:
        with suppress(CarnetError):  # Where nothing can be recorded, as in a read-only checkout, it is still checked.
            paper.kept.record()
        return paper.check()


@operation("POST", "/manuscripts/dismiss", people_only=True)
def dismiss_problems(
    notebook: Notebook,
    manuscript: MainFile,
    keys: Annotated[Keys, Field(min_length=1, description="As `carnet paper check` prints them.")],
    *,
    reason: Annotated[Filled, Field(description="Why the sentence is right as it is.")],
) -> Check:
    """Dismiss problems of a manuscript. Each comes back if its evidence changes again."""
    with opened(notebook, manuscript) as paper:
        faulty = {paper.keys[position]: position for position, found in enumerate(paper.findings) if found.fault}
        if unknown := [key for key in keys if key not in faulty]:
            raise NotFound(f"{paper.name} has no problem {unknown[0]}.", f"See `carnet paper check {paper.name}`.")
        places = [
            Dismissed(about=paper.findings[position].about, words=" ".join(sorted(paper.words(position)))).model_dump()
            for position in {faulty[key] for key in keys} - paper.dismissals.keys()
        ]
        if places:
            paper.kept.add(DISMISSAL, body=reason, data={"places": places})
    return check_manuscript(notebook, manuscript)


@operation("POST", "/manuscripts/forget", people_only=True)
def forget_manuscript(notebook: Notebook, manuscript: MainFile) -> str:
    """Take a manuscript out of `status`, with its ties. Its files are not touched."""
    notebook.index_for()
    kept = ManuscriptRecords(notebook, Places(notebook).name_of(manuscript))
    if not kept.records:
        raise NotFound(f"{kept.name} has not been checked, so there is nothing to forget.")
    links = [Link(rel=SUPERSEDES, to=record.id) for record in kept.records]
    kept.add(RETIREMENT, *links, title=f"{kept.name} is no longer checked")
    return kept.name


def _own_walk(standing: Standing) -> Standing:
    """A rule runs in the middle of a walk, and cannot ask that one for answers."""
    return Standing(standing.notebook, standing.checker)


def rests_on(standing: Standing, node: Node) -> Iterator[Ground]:
    """Only on what it has a problem with, so that a dismissal settles `status` too."""
    if not (record := standing.index.records([node.id]).get(node.id)) or record.redacted:
        return
    name, remedy = record.title, f"carnet paper check {record.title}"
    if [one.id for one in ManuscriptRecords(standing.notebook, name).records[:1]] != [node.id]:
        return
    try:
        paper = Manuscript(standing.shared(_own_walk), name)
        faulty = [(position, found) for position, found in enumerate(paper.findings) if found.fault]
    except NotFound:
        yield Reason(
            cause=NOT_CHECKED, text=f"{name} is not here", record=node.id, remedy=f"carnet paper forget {name}"
        )
        return
    except CarnetError:
        yield Reason(cause=UNREADABLE, text=f"{name} cannot be checked", record=node.id, remedy=remedy)
        return
    for position, found in faulty:
        if found.fault and position not in paper.dismissals:
            span = paper.spots[position].span
            where = f"{span.source.name}:{span.source.line_and_column(span.start)[0]}"
            named = "a typed number's value" if paper.spots[position].number else found.name
            text = f"{where}: {_SAYS[found.fault.kind].format(name=named, state=found.fault.state)}"
            yield Reason(cause=IN_MANUSCRIPT, text=text, record=node.id, remedy=remedy)
            yield from found.nodes
