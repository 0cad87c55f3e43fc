"""A figure or a table that Carnet itself writes is a step too. It rests on the result that it shows."""

import hashlib
import logging
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from pydantic import Field

from carnet.base import disk
from carnet.base.errors import CarnetError, Conflict, NotAllowed
from carnet.base.model import Model, validated
from carnet.base.progress import Watcher, unwatched
from carnet.core.features import provided
from carnet.core.files.citations import Citer
from carnet.core.files.paths import Places
from carnet.core.jobs import Job, Result
from carnet.core.kinds import CARD
from carnet.core.notebook import Notebook
from carnet.core.standing import NOT_CHECKED, Ground, Node, Reason, Standing, versions_from
from carnet.features.steps.ancestry import Work
from carnet.features.steps.environment import describe_environment
from carnet.features.steps.step import INPUT, OUTPUT, STEP, Step
from carnet.store.record import PART_OF, SUPERSEDES, Link, Record

EXPORTS = "exports"
OUTDATED = "outdated"
"""The cause of an export whose result would now print otherwise."""
log = logging.getLogger("carnet")


class Printout(NamedTuple):
    """A result as it would be written now.

    A feature provides `printout_of_KIND`, a function of the notebook, a record's id, a format and the options.
    """

    source: Record
    """With the citations of all the files behind the result."""
    what: str
    options: dict[str, Any]
    """As they were given, so that a default, such as the primary scorer, is looked up anew."""
    content: bytes
    """It differs if the file would, and takes no drawing."""
    chunks: Callable[[Watcher], Iterable[bytes]]
    warnings: tuple[str, ...] = ()

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.content).hexdigest()


class Export(Model):
    """What a step's record keeps of a printout."""

    options: dict[str, Any]
    shows: str = Field(description="The digest of its content.")


def write_export(notebook: Notebook, printout: Printout, target: Path, watch: Watcher = unwatched) -> Step | None:
    """Only the digest is kept, as a copy would outlive a redaction. The file stands even if no step is recorded."""
    source, study = printout.source, notebook.study(printout.source.study)
    if any(notebook.project / cited.path == target.resolve() for cited in source.citations):
        raise Conflict(f"{target.name} is a file that the {source.kind} rests on.", "Choose another name.")
    for warning in printout.warnings:
        log.warning("%s", warning)
    with disk.explained(f"write {target.name}"), disk.StagedFile(target.parent) as staged:
        for chunk in printout.chunks(watch):
            staged.write(chunk)
        staged.publish(target.name)
    try:
        with Citer(study, retain=False) as citer:
            output = citer.cite(citer.places.typed(target), role=OUTPUT).model_copy(update={"how": "observed"})
        inputs = [cited.model_copy(update={"role": INPUT, "how": "declared"}) for cited in source.citations]
        data = {"observer": "carnet", "environment": describe_environment({}).model_dump()}
        content = {"citations": [*inputs, output], "data": data}
        intent = study.compose(
            STEP,
            title=f"Export from the {source.kind} {source.id[:8]}: {printout.what}",
            links=[Link(rel=EXPORTS, to=source.id)],
            data={"export": Export(options=printout.options, shows=printout.digest).model_dump()},
        )
        return Job(study, intent, Step, lambda job: Result("completed", content)).run()
    except NotAllowed:
        log.info("%s lies outside the project and its data roots, so `carnet why` will not know it.", target.name)
    except CarnetError as error:
        log.warning("%s is written, but `carnet why` will not know it. %s", target.name, error)
    return None


def shown_by(work: Work) -> str | None:
    """The comparison or the card, if the step is an export."""
    return next((link.to for link in work.intent.links if link.rel == EXPORTS and work.cited(OUTPUT)), None)


def printout_now(notebook: Notebook, work: Work) -> Printout:
    """Of an export, with the options that it was given."""
    source = notebook.record(shown_by(work) or "")
    if "export" not in work.intent.data or not (printers := provided(f"printout_of_{source.kind}")):
        raise Conflict("Its options are not on record.", "Export it again.")
    options = validated(Export, work.intent.data["export"]).options
    printout: Printout = printers[0](notebook, source.id, format_of(work.cited(OUTPUT)[0].path), options)
    return printout


def would_differ(notebook: Notebook, work: Work) -> bool:
    """Whether writing it again gives another file, or one that rests on other versions of its inputs."""
    now = printout_now(notebook, work)
    before, after = ({(one.path, one.sha256) for one in some} for some in (work.cited(INPUT), now.source.citations))
    return now.digest != work.intent.data["export"]["shows"] or before != after


def export_again(notebook: Notebook, work: Work, watch: Watcher) -> Step:
    places, path = Places(notebook), work.cited(OUTPUT)[0].path
    if not (step := write_export(notebook, printout_now(notebook, work), places.where(path), watch)):
        raise Conflict(f"The export of {path} could not be recorded.")
    return step


def grounds_of_export(standing: Standing, work: Work) -> Iterator[Ground]:
    """The result that it shows, and a reason if that would now print otherwise."""
    if not (source := shown_by(work)):
        return
    kind, path, state = standing.head(source).kind, work.cited(OUTPUT)[0].path, ""
    current, recorded = versions_from(standing.index, source)[-1], work.intent.data.get("export")
    try:
        if recorded:
            now = printout_now(standing.notebook, work)
            current, state = now.source.id, now.digest * (now.digest != recorded["shows"])
        else:  # Without its options, any card that came after it counts.
            cards = [one.source for one in standing.index.incoming([source], PART_OF, SUPERSEDES) if one.kind == CARD]
            state = "".join(id for id in cards if standing.head(id).order > standing.head(work.id).order)
    except CarnetError:
        text = f"{path}: The result {source[:8]} cannot be exported here as it was, so the two are not compared"
        yield Reason(cause=NOT_CHECKED, text=text, record=work.id)
    if state:
        text = f"The result of the {kind} {source[:8]} has changed since {path} was exported"
        text, remedy = (text, "carnet update") if recorded else (f"{text}, so export it again", None)
        yield Reason(cause=OUTDATED, text=text, record=work.id, about=work.id, state=state, remedy=remedy)
    if kind == STEP:  # No update gives a step's recorded calls a successor.
        text = f"{path}: What step {source[:8]} read to make these calls is not followed"
        yield Reason(cause=NOT_CHECKED, text=text, record=work.id)
    else:
        yield Node(current)


def format_of(name: str) -> str:
    return PurePosixPath(name).suffix.lower()[1:]
