"""Taking commands' arguments and this machine's folders out of records, before any is shown."""

import re
import shlex
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import PurePosixPath
from typing import Any, TypeVar

from carnet.core.items import Item
from carnet.core.standing import Reason
from carnet.features.export.outgoing import Outgoing, as_json, mapped
from carnet.features.package.packing import shown_as
from carnet.features.steps.step import OUTPUT, RERUNS, headline
from carnet.store.record import OUTCOME, Record

T = TypeVar("T")

ARGUMENTS = "[arguments left out]"
ARGUMENT = "[argument]"
_SHORTEST_WORD, _SHORTEST_LINE = 3, 8
_MAY_ECHO = ("output", "error", "gaps", "notices", "differences", "read_outside", "wrote_outside")


class Withholding:
    def __init__(
        self, records: Mapping[str, Record], outgoing: Outgoing, *, arguments: bool, folders: Mapping[str, str]
    ) -> None:
        """`folders` gives what each is called in the package."""
        listed = list(records.values())
        self._outgoing = outgoing
        self._paths = {cited.path for record in listed for cited in record.citations}
        self.commands = {} if arguments else _with_arguments(listed, self._paths)
        """The commands whose arguments are left out, by their records."""
        self.quoting = [] if arguments else [one.id for one in listed if one.texts.get("execution_evidence")]
        """The entries that quote a command or its output, to show that their work was done."""
        self._records = records
        self._folders = folders
        self._folder = re.compile(rf"(?<![\w.~-])(?:{_choice(folders)})(?![\w-]|\.\w)")
        self._outcomes = {shown_as(record): record for record in listed if record.kind == OUTCOME}
        self._titles = {id: self._title(records[id]) for id in self.commands}
        self._quoted = _any_of(line for command in self.commands.values() for line in self._lines(command))

    def title(self, record: Record) -> str:
        return self.of(self._titles.get(record.id, record.title))

    def name(self, record: Record) -> str:
        """A part with no title, such as a comment or an outcome, is named by its whole."""
        if not record.title and (whole := self._records.get(record.parent or "")):
            return f"the {record.kind} of “{self.title(whole)}”"
        return f"“{self.title(record)}”"

    def of(self, value: T) -> T:
        """A text, or anything made of texts, without keys, quotations of a command, or folders of this machine."""
        if quoted := self._quoted:
            value = mapped(value, lambda text: quoted.sub(ARGUMENTS, text))
        whole = as_json(value := self._outgoing.masked(value))
        if any(as_json(folder)[1:-1] in whole for folder in self._folders):
            value = mapped(value, partial(self._folder.sub, lambda found: self._folders[found[0]]))
        return value

    def _reason(self, reason: Reason) -> Reason:
        if reason.record in self._records and (reason.about or reason.record) in self._records:
            return reason
        return reason.unnamed()

    def item(self, item: Item) -> Item:
        """Also without what is said of it by records that are not in the package."""
        changes: dict[str, Any] = {
            "links": [link.model_copy(update=self._retitled(link.id)) for link in item.links],
            "backlinks": [
                link.model_copy(update=self._retitled(link.id)) for link in item.backlinks if link.id in self._records
            ],
            "comments": [comment for comment in item.comments if comment.id in self._records],
            "moved": [stale for stale in item.moved if stale.record in self._records],
            "reasons": list(dict.fromkeys(map(self._reason, item.reasons))),
            "accepted": [
                one for one in item.accepted if one.accepted and {one.record, one.accepted.id} <= {*self._records}
            ],
            "not_checked": [one for one in item.not_checked if one.record in self._records],
            **self._retitled(item.id),
        }
        if item.id in self.commands or item.id in self.quoting:
            changes["other"] = {}  # Where the same fields land if the record is not as this version expects.
        if command := self.commands.get(item.id):
            changes["command"] = [PurePosixPath(command[0]).name, ARGUMENTS]
            changes |= {name: self._unechoed(command, getattr(item, name)) for name in _MAY_ECHO if hasattr(item, name)}
        if item.id in self.quoting and (report := getattr(item, "execution", None)):
            changes["execution"] = report.model_copy(update={"evidence": "[a quoted command or output, left out]"})
        return self.of(item.model_copy(update=changes))

    def _retitled(self, id: str) -> dict[str, str]:
        return {"title": self._titles[id]} if id in self._titles else {}

    def _title(self, record: Record) -> str:
        """A command that was given no title is known by its program, and by what it wrote."""
        command = self.commands[record.id]
        if record.title not in (headline(shlex.join(command)), headline(command[-1])):
            return self._unechoed(command, record.title)
        outcome = self._outcomes.get(record.linked(RERUNS) or record.id)
        wrote = ", ".join(cited.path for cited in outcome.citations if cited.role == OUTPUT) if outcome else ""
        program = PurePosixPath(command[0]).name
        return headline(f"{program}, which wrote {wrote}" if wrote else f"{program} {ARGUMENTS}")

    def _unechoed(self, command: list[str], value: T) -> T:
        echo = _any_of(self._words(command), whole_words=True)
        return mapped(value, lambda text: echo.sub(ARGUMENT, text)) if echo else value

    def _words(self, command: list[str]) -> set[str]:
        """Its arguments, and their parts. The names of cited files are in the package anyway."""
        parts = {part for word in command[1:] for part in (word, *re.split(r"""[\s=,;'"()]+""", word))}
        return {part for part in parts - self._paths if len(part) >= _SHORTEST_WORD}

    def _lines(self, command: list[str]) -> set[str]:
        """Its arguments as an entry might quote them."""
        lines = {shlex.join(command[1:]), " ".join(command[1:]), *(word for word in command[2:3] if " " in word)}
        return {line for line in lines if len(line) >= _SHORTEST_LINE} if self._words(command) else set()


def _with_arguments(records: Iterable[Record], cited: set[str]) -> dict[str, list[str]]:
    """Not those that name only cited files, as `Rscript fit.R` does."""
    stored = {record.id: record.data.get("command") for record in records}
    commands = {id: list(map(str, words)) for id, words in stored.items() if isinstance(words, list)}
    return {id: words for id, words in commands.items() if not cited.issuperset(words[1:])}


def _choice(texts: Iterable[str]) -> str:
    return "|".join(map(re.escape, sorted(set(texts), key=lambda text: (-len(text), text))))


def _any_of(texts: Iterable[str], *, whole_words: bool = False) -> re.Pattern[str] | None:
    choice = _choice(texts)
    return re.compile(rf"(?<!\w)(?:{choice})(?!\w)" if whole_words else choice) if choice else None
