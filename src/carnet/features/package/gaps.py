"""Everything that a package lacks, and every bound that was reached in making it."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from carnet.base.wording import and_more, counted
from carnet.core import kinds
from carnet.core.entries import Entry, Hypothesis
from carnet.core.items import Item, a
from carnet.core.jobs import JobItem
from carnet.core.privacy_listing import grouped
from carnet.core.standing import CHALLENGED
from carnet.features.package.contents import Contents
from carnet.features.package.limits import PACKAGE_FOLDER_FILES, PACKAGE_RUNS
from carnet.features.package.packing import WORDS, shown_as
from carnet.features.plans.plan import CONCERNS, FROZEN
from carnet.features.steps.limits import LINEAGE_STEPS
from carnet.features.steps.scripts import language_of
from carnet.features.steps.step import Step
from carnet.store.record import OUTCOME, SUPERSEDES
from carnet.views.labels import label

TOPICS = ("Private data", "Left out", "Evidence", "Files", "Withheld", "Provenance", "Unreadable", "Bounds reached")
PRIVATE, EXCLUDED, EVIDENCE, FILES, WITHHELD, WORK, RECORDS, BOUNDS = TOPICS
_NAMED = 5
_BEARS = {"supports": "supports", "challenges": "challenges", "inconclusive": "is inconclusive on"}


class Gap(NamedTuple):
    topic: str
    text: str
    record: str | None = None
    """The one in the package that it concerns."""


def gaps_of(contents: Contents) -> list[Gap]:
    found = [*_exclusions(contents), *_files(contents), *_withheld(contents), *_records(contents), *_bounds(contents)]
    for item in contents.items.values():
        found += [*_evidence(contents, item), *_doubts(contents, item), *_work(contents, item)]
    for id, edition in contents.gathered.editions.items():
        found += (Gap(EVIDENCE, contents.withholding.of(text), id) for text in edition.gaps(contents.included))
    found += _unobserved(contents)
    return sorted(dict.fromkeys(found), key=lambda gap: TOPICS.index(gap.topic))


def _named(item: Item) -> str:
    return f"The {item.kind.replace('-', ' ')} “{item.title}”"


def _exclusions(contents: Contents) -> Iterator[Gap]:
    for item in contents.items.values():
        for relation, count in contents.left_out[item.id].items():
            if relation in _BEARS:
                each = "An entry that" if count == 1 else f"Each of {count:,} entries that"
                yield Gap(EXCLUDED, f"{each} {_BEARS[relation]} “{item.title}” is left out.", item.id)
    for record in contents.gathered.excluded.values():
        what = f"{a(record.kind.replace('-', ' ')).capitalize()} of {record.at:%Y-%m-%d}, {record.id[:8]}"
        yield Gap(EXCLUDED, f"{what}, was excluded by the author, with whatever only it led to.")


def _files(contents: Contents) -> Iterator[Gap]:
    """The versions of a file that all fare alike are one gap."""
    fates: dict[str, list[tuple[str, str]]] = {}
    for one in contents.files:
        fates.setdefault(one.version.path, []).append((one.standing, one.note))
    told: set[str] = set()
    for name, files in contents.by_folder():
        version, standing, note, *_ = files[0]
        if ((derived := files[0].derived) or standing != "as-cited") and (files[1:] or version.path not in told):
            named = f"{len(files):,} files in {name}" if files[1:] else name
            if not files[1:] and (own := fates[version.path])[1:] and len(set(own)) == 1:
                named = f"{version.path} ({len(own):,} versions)"
                told.add(version.path)
            yield Gap(PRIVATE if derived else FILES, f"{named}: {WORDS[standing].lower()}. {note}", version.cited_by[0])
    for path in sorted(contents.versions.unlisted):
        yield Gap(FILES, f"{path}/: What this folder held cannot be told, so none of its files is here.")


def _withheld(contents: Contents) -> Iterator[Gap]:
    name = contents.withholding.name
    quoting: dict[str, dict[str, str]] = {}
    private: dict[str, None] = {}
    for record, held in contents.withheld:
        if held.reason == "secret":
            yield Gap(WITHHELD, f"What looks like {held.detail} is taken out of {name(record)}.", shown_as(record))
        elif held.reason == "private-study":
            private[shown_as(record)] = None
        else:
            whole = contents.records.get(shown_as(record), record)
            quoting.setdefault(held.source, {})[whole.id] = f"{name(whole)} ({whole.id[:8]})"
    if private:
        text = f"The text of {counted(len(private), 'record')} in other, private studies is held back"
        yield Gap(WITHHELD, f"{text}: {and_more([id[:8] for id in private], _NAMED)}.", next(iter(private)))
    for source, ids in quoting.items():
        text = f"Text that repeats {source}, such as a prompt or a command’s output, is held back"
        yield Gap(WITHHELD, f"{text} from {and_more(list(ids.values()), _NAMED)}.", next(iter(ids)))
    if count := len(contents.withholding.commands):
        commands = f"{count:,} commands" if count > 1 else "one command"
        yield Gap(WITHHELD, f"The arguments of {commands} are left out, also where an output repeats them.")
    for id in contents.withholding.quoting:
        yield Gap(WITHHELD, f"The command or output that {name(contents.records[id])} quotes is left out.", id)


def _evidence(contents: Contents, item: Item) -> Iterator[Gap]:
    is_finding = item.id in contents.options.first or item.id in contents.gathered.marked
    if is_finding and item.superseded_by:
        yield Gap(EVIDENCE, f"{_named(item)} was corrected, and no longer stands.", item.id)
    if item.superseded_by or item.redacted or not kinds.can_need_review(item.kind):
        return
    if isinstance(item, Hypothesis) and is_finding and item.status == "open":
        yield Gap(EVIDENCE, f"No evidence is recorded for or against “{item.title}”.", item.id)
    plans = (one for one, link in contents.evidence_on(item.id) if link.rel == CONCERNS and one.kind == FROZEN)
    if isinstance(item, Hypothesis) and not any(plans):
        yield Gap(EVIDENCE, f"The package holds no frozen analysis plan for “{item.title}”.", item.id)
    for cited in () if kinds.kind_named(item.kind).follows else item.citations:
        if cited.freshness in ("changed", "missing"):
            since = "has changed" if cited.freshness == "changed" else "has gone from the project"
            accepted = f" {cited.accepted.by.name} accepted that: “{cited.accepted.body}”" if cited.accepted else ""
            yield Gap(EVIDENCE, f"{cited.path} {since} since “{item.title}” cited it.{accepted}", item.id)
    for card, pinned in item.results.items() if isinstance(item, Entry) else ():
        if card in contents.records and contents.records[card].digest != pinned:
            yield Gap(EVIDENCE, f"The card {card[:8]} is not the one that “{item.title}” pinned.", item.id)


def _doubts(contents: Contents, item: Item) -> Iterator[Gap]:
    if item.superseded_by or isinstance(item, JobItem):
        return
    found = [*item.reasons, *item.accepted]
    if upstream := [one for one in found if one.is_upstream]:
        # Of a step that was left out, not even the names of its files are told.
        files = {
            one.path if one.path and one.record in contents.records else "a file that is not here" for one in upstream
        }
        text = f"{_named(item)} rests on steps whose input has since changed or gone: {', '.join(sorted(files))}."
        yield Gap(EVIDENCE, text + " A person accepted that." * all(one.accepted for one in upstream), item.id)
    own = {reason.cause for reason in item.reasons if not reason.path and reason.record == item.id}
    if CHALLENGED in own:
        yield Gap(EVIDENCE, f"{_named(item)} corrects a claim that was challenged, and nobody has answered.", item.id)
    if own - {CHALLENGED} and item.needs_review and item.id not in contents.gathered.editions:
        yield Gap(EVIDENCE, f"{_named(item)} needs review: something that it rests on was replaced.", item.id)


def _unobserved(contents: Contents) -> Iterator[Gap]:
    """Once for all the steps that share one, as every cell of a kernel does."""
    steps: dict[str, list[Item]] = {}
    for item in contents.items.values():
        for gap in item.gaps if isinstance(item, Step) else ():
            steps.setdefault(gap, []).append(item)
    for gap, (first, *others) in steps.items():
        yield Gap(WORK, f"{_named(first)}{f' and {len(others):,} more' * bool(others)}: {gap}", first.id)


def _work(contents: Contents, item: Item) -> Iterator[Gap]:
    if isinstance(item, JobItem) and item.state != "completed":
        yield Gap(WORK, f"{_named(item)} did not complete. Its state is: {label(item.state).lower()}.", item.id)
    if isinstance(item, JobItem) and item.out_of_date:
        since = f"It was run again as {item.run_again_as[:8]}" if item.run_again_as else "It has not been run again"
        text = f"{_named(item)} is out of date: something that it rests on has changed. {since}."
        yield Gap(EVIDENCE, text, item.id)
    if isinstance(item, Step):
        if item.read_outside:
            yield Gap(WORK, f"{_named(item)} read files outside the project, which are not here.", item.id)
        if item.reproduced is False:
            yield Gap(WORK, f"{_named(item)} was not reproduced by its last rerun.", item.id)
        if item.state == "completed" and not item.environment:
            yield Gap(WORK, f"{_named(item)} has no recorded environment.", item.id)
    if failed := Counter(one.state for one in getattr(item, "attempts", ()) if one.state != "completed"):
        states = ", ".join(f"{count:,} {label(state).lower()}" for state, count in failed.items())
        yield Gap(WORK, f"{_named(item)} has specifications with no estimate: {states}.", item.id)
    if (isinstance(item, Entry) or item.kind == kinds.CARD) and not item.superseded_by:
        unmade = [
            one for one in item.citations if not (language_of(one.path) or contents.was_written(one.path, one.sha256))
        ]
        for name, (cited, *others) in grouped(unmade, lambda cited: (cited.path, "", cited.folder)):
            named = f"{len(others) + 1:,} files in {name}" if others else name + "/" * cited.folder
            yield Gap(WORK, f"{named}: no step on record wrote {'them' if others else 'it'}.")


def _records(contents: Contents) -> Iterator[Gap]:
    links = [link for record in contents.records.values() for link in record.links]
    corrected = {link.to for link in links if link.rel == SUPERSEDES}
    only_corrected = corrected - {link.to for link in links if link.rel != SUPERSEDES}
    for id in sorted(contents.gathered.unreadable - only_corrected):
        yield Gap(RECORDS, f"The record {id} is linked to, and was not shared by its author or cannot be read.")
    if absent := contents.gathered.unreadable & only_corrected:
        text = f"Of {counted(len(absent), 'correction')}, the earlier version is not in this notebook"
        yield Gap(WITHHELD, f"{text}, as when it was written in its author’s private study.")
    for record in contents.records.values():
        if record.redacted and record.kind != OUTCOME and record.id not in contents.outgoing.lines:
            yield Gap(RECORDS, f"The content of the {record.kind} {record.id[:8]} was redacted.", record.id)
    for problem in contents.selected.problems:
        yield Gap(RECORDS, f"{problem} It may have borne on a finding.")


def _bounds(contents: Contents) -> Iterator[Gap]:
    for path in sorted(contents.versions.over_the_bound):
        text = f"A package takes {PACKAGE_FOLDER_FILES:,} files from cited folders, and this one would pass"
        yield Gap(BOUNDS, f"{path}/: {text} that bound, so none of its files is here.")
    if cut := contents.gathered.steps_cut - contents.records.keys():
        text = f"Only the nearest {LINEAGE_STEPS:,} steps behind the cited files are here."
        yield Gap(BOUNDS, f"{text} At least {len(cut):,} more came before them.")
    if cut_runs := contents.gathered.runs_cut:
        text = f"Only {PACKAGE_RUNS:,} single runs of comparisons are here, and {cut_runs:,} are not."
        yield Gap(BOUNDS, f"{text} The comparisons’ results count them all.")
