"""The words of a query in the other forms that the index holds: inflected, derived, or spelled right."""

import json
import re
import sqlite3
from collections.abc import Collection
from contextlib import closing
from string import ascii_lowercase
from typing import Literal

from carnet.store.index import Index
from carnet.store.words import TOKENIZER, Query, indexable, is_indexed, phrase

Table = Literal["search", "claims"]

_MOST_WORDS = 32
_LETTERS_FOR_A_TYPO = range(5, 25)  # In a shorter word, one letter more or less makes another word.
_FILLER = re.compile(
    "an?|the|of|in|on|at|to|for|by|with|from|into|about|and|or|but|if|so|it|its|that|this|these|those|than|as|there"
    "|is|are|be|been|being|was|were|has|have|had|will|would|should|could|do|does|did|can|any|some|ever|already"
    "|what|when|where|which|who|why|how|i|we|you|they|me|us|my|our|their"
)


def content_words(query: Query) -> list[str]:
    """Those that say what it is about. Words that a hyphen or a slash joins count one by one."""
    bare = (word.removesuffix("'s") for word in query.words)
    split = (re.split("[-_/]", word) if re.fullmatch(r"(?:[^\W\d]|[-/])+", word) else [word] for word in bare)
    words = (word for parts in split for word in parts if any(map(is_indexed, word)) and not _FILLER.fullmatch(word))
    return list(dict.fromkeys(words))[:_MOST_WORDS]


class Related(Query):
    """A hit holds each word that is no filler, in any of its forms."""

    def __init__(self, index: Index, query: Query, table: Table = "search", *, typos: bool = True) -> None:
        words = content_words(query)
        super().__init__(" ".join(words))
        self.table = table
        self._index = index
        with closing(sqlite3.connect(":memory:")) as self._stemmer:
            self._stemmer.executescript(
                f"""CREATE VIRTUAL TABLE words USING fts5 (word, content='', tokenize="porter {TOKENIZER}");
                    CREATE VIRTUAL TABLE stems USING fts5vocab (words, instance)"""
            )
            forms = [self._forms(word, typos) if word.isalpha() and indexable(word) == word else [] for word in words]
        groups = dict.fromkeys(tuple(found or [word]) for word, found in zip(words, forms, strict=True))
        self.groups = [f"({' OR '.join(map(phrase, group))})" for group in groups]
        """For each word, an FTS5 query for any of its forms."""
        self.words = [form for group in groups for form in group]
        self.match = " AND ".join(self.groups)

    def _forms(self, word: str, typos: bool) -> list[str]:
        if (found := self._of_its_stem(word)) or not typos or len(word) not in _LETTERS_FOR_A_TYPO:
            return found
        [stem] = self._stems([word])
        near = _one_slip_from(word) | (_one_slip_from(stem) if len(stem) in _LETTERS_FOR_A_TYPO else set())
        sql = f"SELECT term FROM json_each(?) CROSS JOIN {self.table}_words ON term = value ORDER BY doc DESC, term"
        meant = self._index.rows(f"{sql} LIMIT 3", json.dumps(list(near)))
        return sorted({form for (term,) in meant for form in (term, *self._of_its_stem(term))})

    def _of_its_stem(self, word: str) -> list[str]:
        [stem] = self._stems([word])
        start = stem[: max(len(stem) - 1, 4)].removesuffix("i") or stem  # The stem of "copy" is "copi".
        sql = f"SELECT term FROM {self.table}_words WHERE term >= ?1 AND term < ?1 || char(1114111)"
        terms = [term for (term,) in self._index.rows(sql, start) if term.isalpha()] if len(start) > 1 else []
        return [term for term, other in zip(terms, self._stems(terms), strict=True) if _are_kin(stem, other)]

    def _stems(self, words: Collection[str]) -> list[str]:
        """By SQLite's Porter stemmer. Stemming the few words near a query spares every write a second index."""
        self._stemmer.executemany("INSERT INTO words (rowid, word) VALUES (?, ?)", enumerate(words))
        stems = dict(self._stemmer.execute("SELECT doc, term FROM stems"))
        self._stemmer.rollback()
        return [stems.get(place, word) for place, word in enumerate(words)]


def _are_kin(stem: str, other: str) -> bool:
    """Porter's rules leave "exclude" apart from "exclusion", and "analyse" from "analysis"."""
    shared = sum(stem[:length] == other[:length] for length in range(1, len(stem) + 1))
    shorter, longer = sorted((len(stem), len(other)))
    return stem == other or (shared >= 5 and shorter - shared <= 1 and longer - shared <= 2)


def _one_slip_from(word: str) -> set[str]:
    """With a letter left out, added or replaced, or two swapped."""
    letters = {"", *ascii_lowercase, *word}
    cuts = [(word[:place], word[place:]) for place in range(len(word) + 1)]
    changed = {head + letter + tail[skip:] for head, tail in cuts for letter in letters for skip in (0, 1)}
    return changed | {head + tail[1] + tail[0] + tail[2:] for head, tail in cuts[:-2]}
