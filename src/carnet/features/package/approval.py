"""The review of a package: every record and file that would leave, and every gap."""

import hashlib
import shlex
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from pydantic import Field, PrivateAttr
from pydantic_core import to_json

from carnet.base import disk
from carnet.base.progress import Watcher
from carnet.base.wording import and_more, first_few
from carnet.core.entries import ABOUT
from carnet.core.files.digests import shortened
from carnet.core.files.paths import ROOT_MARK
from carnet.core.items import Item
from carnet.core.jobs import Job, Result
from carnet.core.notebook import Study
from carnet.core.privacy import own_name
from carnet.core.reviews import Action, Approval, Preview
from carnet.features.export.archive import refuse_taken
from carnet.features.package.contents import Contents
from carnet.features.package.gaps import Gap, gaps_of
from carnet.features.package.packing import WORDS, Packed, Standing, shown_as
from carnet.features.package.record import PACKAGE, PACKAGES, Package, kept_at
from carnet.features.steps.step import headline
from carnet.store.record import Id, Link
from carnet.views.blocks import Cell, Facts, Note, Table
from carnet.views.labels import TONES, Tone, label
from carnet.views.plots import Block

_TONES: dict[Standing, Tone] = {"as-cited": "good", "current": "warn", "unavailable": "bad", "excluded": "plain"}
_NAMED = 5
_STRONGEST_FIRST = ("challenges", "supports", "inconclusive")
_WHAT_IT_DOES = (
    "Building runs no analysis and uploads nothing. The scan for secrets knows keys by their shapes and names. "
    "It does not look inside pictures, and it knows nothing of personal data."
)


class PackageAction(Action):
    findings: list[Id]
    without_records: list[Id] = Field(default_factory=list)
    without_files: list[str] = Field(default_factory=list)
    include: list[str] = Field(default_factory=list)
    arguments: bool = False
    output: str | None = None
    overwrite: bool = False
    _shown: tuple[Contents, list[Gap]] = PrivateAttr()

    def preview(self, study: Study, watch: Watcher) -> Preview:
        if self.output:
            refuse_taken(Path(self.output), self.overwrite)
        chosen = self.model_dump(exclude={"output", "overwrite"})
        contents = Contents(study.notebook, **chosen, watch=watch)
        gaps = gaps_of(contents)
        self._shown = contents, gaps
        return Preview(
            title=f"Package “{headline(contents.title)}”",
            verb="Build the package",
            blocks=[block for block in self._blocks(contents, gaps) if not isinstance(block, Table) or block.rows],
            acknowledgements=_acknowledgements(contents, gaps),
            basis={
                "the records": _digest([record.digest for record in contents.selected.records()]),
                "the files": _digest([(one.name, one.sha256, one.standing) for one in contents.files]),
            },
        )

    def carry_out(self, study: Study, preview: Preview, approval: Approval, watch: Watcher) -> Job[Package]:
        contents, gaps = self._shown
        intent = study.compose(
            PACKAGE,
            title=headline(f"Evidence for “{contents.title}”"),
            links=[Link(rel=PACKAGES, to=finding) for finding in self.findings],
        )
        data = {
            "name": Path(self.output).name if self.output else f"evidence-{intent.id[:8]}.zip",
            "records": len(contents.items),
            "standings": dict(contents.standings()),
            "gaps": len(gaps),
            "arguments": self.arguments,
            "approval": approval.model_dump(mode="json"),
        }
        return Job(study, intent.model_copy(update={"data": data}), Package, partial(self._build, contents, gaps))

    def _build(self, contents: Contents, gaps: list[Gap], job: Job[Package]) -> Result:
        from carnet.features.package.building import build

        path = Path(self.output) if self.output else kept_at(contents.notebook, job.id)
        with disk.explained("keep the package"):
            if not self.output:
                disk.make_folder(path.parent)
        return Result(
            "completed", {"data": build(contents, gaps, job.id, path, overwrite=self.overwrite, watch=job.tell)}
        )

    def _blocks(self, contents: Contents, gaps: list[Gap]) -> Iterator[Block]:
        """A row's first cell names, as its `file`, what to give to exclude or include it."""
        size = sum(one.size or 0 for one in contents.files if one.name)
        replaces = ", replacing what is there" * bool(self.output and Path(self.output).exists())
        yield Facts.of(
            [
                ("Records", f"{len(contents.items):,}, with their parts"),
                ("Files", f"{contents.files_in_words()}; {size:,} bytes go in"),
                ("Commands’ arguments", "Included" if self.arguments else "Left out"),
                ("Written to", self.output + replaces if self.output else "The notebook, to download from the page"),
            ]
        )
        yield from _secrets(contents)
        yield from _ways_to_include(contents)
        yield Table.of({"Gap": gap.topic, "What the reviewer is told": gap.text} for gap in gaps)
        yield Table.of(_file(name, files) for name, files in contents.by_folder())
        yield Table.of(self._records(contents))
        yield Note(text=_WHAT_IT_DOES)

    def _records(self, contents: Contents) -> Iterator[dict[str, str | Cell | int | float | None]]:
        shown = {item.id: (item.title, item.kind, self._role(item, contents)) for item in contents.items.values()}
        for record in contents.gathered.excluded.values():
            shown[record.id] = contents.withholding.of(record.title), record.kind, Cell(text="Excluded", tone="plain")
        every = contents.records | contents.gathered.excluded
        for id in sorted(shown, key=lambda id: (id not in self.findings, every[id].order, id)):
            title, kind, role = shown[id]
            name = Cell(text=headline(title), file=None if id in self.findings else id)
            yield {"Record": name, "Standing": role, "Kind": label(kind), "Id": id[:8]}

    def _role(self, item: Item, contents: Contents) -> str | Cell:
        if item.id in self.findings:
            return Cell(text="Finding", tone="accent")
        if item.superseded_by:
            return "Superseded"
        links = [link for link in item.links if link.counts_as in _STRONGEST_FIRST and link.id in contents.items]
        links.sort(key=lambda link: (link.id not in self.findings, _STRONGEST_FIRST.index(link.counts_as)))
        if links and links[0].id in self.findings:
            return Cell(text=label(links[0].counts_as), tone=TONES[links[0].counts_as])
        if any(link.rel == ABOUT and link.id in self.findings for link in item.links):
            return "About the finding"
        return (
            Cell(text=f"{label(links[0].counts_as)} {links[0].id[:8]}", tone=TONES[links[0].counts_as]) if links else ""
        )


def _file(name: str, files: list[Packed]) -> dict[str, str | Cell | int | float | None]:
    one, sizes = files[0], [file.size for file in files if file.size is not None]
    chosen_by = name.removesuffix("/") if files[1:] else one.version.path
    return {
        "File": Cell(
            text=f"{name} ({len(files):,} files)" if files[1:] else name,
            file=chosen_by if one.is_optional and chosen_by != "." else None,
        ),
        "Standing": Cell(text=WORDS[one.standing], tone=_TONES[one.standing]),
        "Bytes": f"{sum(sizes):,}" if sizes else "unknown",
        "SHA-256": "" if files[1:] else shortened(one.version.sha256 or "", 8),
        "Why": one.note,
    }


def _secrets(contents: Contents) -> Iterator[Note]:
    held = [f"{one.version.path} ({one.secret})" for one in contents.files if one.secret and not one.name]
    held += [f"{contents.withholding.name(record)} ({why.detail})" for record, why in contents.withheld if why.detail]
    if held:
        yield Note(text=f"Likely secrets are held back: {'; '.join(held)}.", warns=True)


def _ways_to_include(contents: Contents) -> Iterator[Note]:
    """For the author alone. Each names the least that lets it go, and not the data that it came from."""
    stay = [one.version for one in contents.files if one.version.held and one.is_optional and not one.secret]
    for record in (edition.record for edition in contents.gathered.editions.values()):
        printed = {(cited.path, cited.sha256) for cited in record.citations}
        if paths := sorted(one.path for one in stay if (one.path, one.sha256) in printed):
            held = f"{and_more(paths, _NAMED)}, which {'are' if paths[1:] else 'is'} held back"
            text = f"{record.title} prints from {held}, so a reviewer cannot check that. {_how_to_include(paths)}"
            yield Note(text=text, warns=True)
    if losing := {own_name(record): shown_as(record) for record, held in contents.withheld if not held.detail}:
        stored = contents.notebook.index.records(losing.values())  # The package may have no title for them.
        named = [f"the {one.kind} “{headline(one.title)}”" for id in losing.values() if (one := stored.get(id))]
        text = f"Text is held back from {contents.withholding.of(and_more(named, _NAMED))}."
        yield Note(text=f"{text} {_how_to_include(list(losing))}", warns=True)


def _how_to_include(names: list[str]) -> str:
    options = " ".join(f"--include {shlex.quote(name)}" for name in names[:_NAMED])
    rest = f", and likewise the other {len(names) - _NAMED:,}" * (len(names) > _NAMED)
    return f"If nothing there is private, a person lets it go with `{options}`{rest}."


def _acknowledgements(contents: Contents, gaps: list[Gap]) -> dict[str, str]:
    asked = {}
    if gaps:
        count = "one gap" if len(gaps) == 1 else f"{len(gaps):,} gaps"
        asked["gaps"] = f"The package has {count}, which its reviewer will be told of."
    if any(left_out["challenges"] for left_out in contents.left_out.values()):
        asked["challenges"] = "Evidence against a finding is left out."
    if risky := [one.version.path for one in contents.files if one.secret and one.name]:
        asked["secrets"] = f"These files go in although they hold likely secrets: {', '.join(risky)}."
    if rows := sorted({one.version.path for one in contents.files if one.derived and one.derived.may_repeat}):
        asked["rows"] = f"These files go in although they repeat rows of private data, or may: {first_few(rows, 5)}."
    if roots := _roots(one for one in contents.files if one.name):
        asked["roots"] = f"Data from outside the project goes in, from {roots}."
    return asked


def _roots(files: Iterable[Packed]) -> str:
    tops = {one.version.path.partition("/")[0] for one in files}
    return ", ".join(sorted(top for top in tops if top.startswith(ROOT_MARK)))


def _digest(value: object) -> str:
    return hashlib.sha256(to_json(value)).hexdigest()
