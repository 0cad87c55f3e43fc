"""Which records a view wants, as SQL over the index."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from carnet.store.record import COMMENT, PART_OF, STUDY, SUPERSEDES, microseconds
from carnet.store.words import fold

NOT_A_PART = f"rel != '{PART_OF}'"
"""It lets SQLite find links by their relation: that index leaves out the many that make a record a part."""
WRITTEN_TO_BE_READ = f"(parent IS NULL OR kind = '{COMMENT}')"
"""The records that can be news to a colleague."""
_IS_BELOW = """? IN (WITH RECURSIVE above (whole) AS (
    SELECT r.id UNION SELECT part.parent FROM above JOIN records part ON part.id = whole) SELECT whole FROM above)"""


def is_superseded(alias: str) -> str:
    return f"EXISTS (SELECT 1 FROM links WHERE target = {alias}.id AND rel = '{SUPERSEDES}')"


class Linked(NamedTuple):
    """Whether a current record, of none of these kinds and outcomes, links so to the one that is selected."""

    rel: str
    unless_kinds: Sequence[str]
    unless_outcomes: Sequence[str]
    is_wanted: bool = True

    def where(self) -> tuple[str, list[str]]:
        sql = f"""{"" if self.is_wanted else "NOT "}EXISTS (SELECT 1 FROM links CROSS JOIN records e ON e.n = source
            WHERE target = r.id AND rel = ? AND e.kind NOT IN ({", ".join("?" * len(self.unless_kinds))})
              AND coalesce(e.outcome, '') NOT IN ({", ".join("?" * len(self.unless_outcomes))})
              AND NOT {is_superseded("e")})"""
        return sql, [self.rel, *self.unless_kinds, *self.unless_outcomes]


@dataclass(frozen=True, kw_only=True)
class Selection:
    study: str | None = None
    among: Collection[str] | None = None
    """Only records with these ids."""
    kinds: Sequence[str] = ()
    tag: str | None = None
    chat: str | None = None
    author: str | None = None
    below: str | None = None
    """Only this record, and its parts at any depth."""
    linked_to: str | None = None
    linking: str | None = None
    """Only records that make a link of this relation."""
    linked_as: str | None = None
    """Only records that a link of this relation leads to."""
    linked_by: Sequence[Linked] = ()
    outcome: str | None = None
    """Only entries with this outcome, and jobs that ended so."""
    since: datetime | None = None
    until: datetime | None = None
    marked: str | None = None
    """Only records with a part of this kind, such as a pin, that nothing has superseded."""
    unmarked: str | None = None
    current: bool = False
    """Only records that nothing has superseded."""
    parts: bool = False
    """Also records that are a part of another."""
    drafts: bool = True
    redacted: bool = True
    before: str | None = None
    """Only records older than the one with this id."""

    @property
    def is_narrow(self) -> bool:
        """Whether a few links or ids lead to the answer, sooner than walking a study or a kind in order would."""
        return self.among is not None or any((self.linked_to, self.linking, self.marked, self._is_rare_outcome))

    @property
    def _is_rare_outcome(self) -> bool:
        return self.outcome not in (None, "completed")

    def where(self) -> tuple[str, list[str]]:
        """A condition on `records r`, and its parameters."""
        marks = f"FROM records m WHERE m.kind = ? AND NOT {is_superseded('m')}"
        part = f"FROM links JOIN records m ON m.n = source WHERE target = r.id AND rel = '{PART_OF}' AND +m.kind = ?"
        among = None if self.among is None else json.dumps(list(self.among))
        wide = "+r" if self.is_narrow else "r"  # A "+" keeps SQLite from using that column's index.
        kinds = f"{wide}.kind IN ({', '.join('?' * len(self.kinds))})" if self.kinds else f"r.kind != '{STUDY}'"
        stands = f"(o.parent IS NULL OR NOT {is_superseded('o')})"  # A job that resumes supersedes its outcome.
        if self._is_rare_outcome:
            ended = f"r.id IN (SELECT coalesce(o.parent, o.id) FROM records o WHERE o.outcome = ? AND {stands})"
        else:
            parts = f"FROM links JOIN records o ON o.n = source WHERE target = r.id AND rel = '{PART_OF}'"
            ended = f"? IN (SELECT o.outcome {parts} AND {stands} UNION ALL SELECT r.outcome WHERE r.parent IS NULL)"
        since = self.since and str(microseconds(self.since))
        conditions = {
            f"{wide}.study = ?": self.study,
            "r.id IN (SELECT value FROM json_each(?))": among,
            _IS_BELOW: self.below,
            "r.chat = ?": self.chat,
            "+r.author = ?": self.author,
            "EXISTS (SELECT 1 FROM tags WHERE tag = ? AND seq = r.seq AND record = r.n)": self.tag and fold(self.tag),
            "r.n IN (SELECT source FROM links WHERE target = ?)": self.linked_to,
            f"r.n IN (SELECT source FROM links WHERE rel = ? AND {NOT_A_PART})": self.linking,
            "EXISTS (SELECT 1 FROM links WHERE target = r.id AND rel = ?)": self.linked_as,
            ended: self.outcome,
            "r.at >= ?": since,
            "r.seq >= ?": since,  # It follows, and an index has it.
            "r.at < ?": self.until and str(microseconds(self.until)),
            f"r.id IN (SELECT m.parent {marks})": self.marked,
            f"NOT EXISTS (SELECT 1 {part} AND NOT {is_superseded('m')})": self.unmarked,
            "(r.seq, r.id) < (SELECT seq, id FROM records WHERE id = ?)": self.before,
        }
        chosen = {condition: value for condition, value in conditions.items() if value}
        clauses, parameters = [*chosen, kinds], [*chosen.values(), *self.kinds]
        for clause, own in map(Linked.where, self.linked_by):
            clauses.append(clause)
            parameters += own
        if self.current:
            clauses.append(f"NOT {is_superseded('r')}")
        if not self.drafts:
            clauses.append("r.outcome IS NOT 'draft'")
        if not self.redacted:
            clauses.append("r.n NOT IN (SELECT gone.n FROM redacted CROSS JOIN records gone USING (id))")
        if not self.parts:
            clauses.append("r.parent IS NULL")
        return " AND ".join(clauses), parameters


def ids_sql(selection: Selection, *, oldest_first: bool) -> tuple[str, list[str]]:
    """The order and id of each selected record, sorted. The last parameter, left to the caller, is the limit."""
    where, parameters = selection.where()
    order = "ASC" if oldest_first else "DESC"
    if selection.tag:
        # Walk the tag's records, which may be few among many.
        tagged = "tags t CROSS JOIN records r ON r.n = t.record AND t.tag = ?"
        sql = f"SELECT r.seq, r.id FROM {tagged} WHERE {where} ORDER BY t.seq {order}, r.id {order} LIMIT ?"
        return sql, [fold(selection.tag), *parameters]
    return f"SELECT r.seq, r.id FROM records r WHERE {where} ORDER BY r.seq {order}, r.id {order} LIMIT ?", parameters
