"""The names and text of attached files in the index. A search reads them, so that no write waits for a PDF.

They are kept in the index's own file, which a redaction deletes.
"""

import os
import sqlite3
import time
from collections.abc import Collection
from functools import partial

from carnet.base import limits
from carnet.store.index import Index
from carnet.store.record import Record
from carnet.store.words import indexable

RECORD_OF_ROW = 2**40 - 1
"""A record's files have a row of their own in the full-text index: the record's number, with the next bit set."""


def read_attached(index: Index, kinds: Collection[str]) -> None:
    """Index the files of these kinds of record, for a few seconds at most."""
    deadline = time.monotonic() + limits.SEARCH_CATCH_UP_SECONDS
    for record in unread(index, kinds):
        from carnet.base.extraction import text_of
        from carnet.base.secrets import scrubbed

        if time.monotonic() > deadline:
            return
        paths = [(file.name, index.layout.stored_file(record.study, file.stored_as)) for file in record.files]
        text = scrubbed("".join(f"\n{name}\n{text_of(path, name)}" for name, path in paths))
        index.write(partial(_keep, record, text))


def unread(index: Index, kinds: Collection[str]) -> list[Record]:
    """Newest first. A record whose files are not here, as when they were held back, waits until they are."""
    sql = f"SELECT id FROM attached WHERE text IS NULL AND kind IN ({', '.join('?' * len(kinds))})"
    records = index.records([id for (id,) in index.rows(sql, *kinds)]).values()
    return sorted((one for one in records if _are_here(index, one)), key=lambda one: -one.order)


def attached_texts(index: Index, record: Record) -> str:
    rows = index.rows("SELECT text FROM attached WHERE id = ? AND text IS NOT NULL", record.id)
    return str(rows[0][0]) if rows and _are_here(index, record) else ""


def _are_here(index: Index, record: Record) -> bool:
    folder = index.layout.files_folder(record.study)
    paths = [folder / file.stored_as for file in record.files]
    return all(os.path.isfile(path) and not path.is_symlink() for path in paths)  # noqa: PTH113


def _keep(record: Record, text: str, db: sqlite3.Connection) -> None:
    """Unless another process did, or the record was redacted meanwhile."""
    if db.execute("UPDATE attached SET text = ? WHERE id = ? AND text IS NULL", (text, record.id)).rowcount:
        db.execute(
            f"INSERT INTO search (rowid, title, prose) SELECT n + {RECORD_OF_ROW + 1}, ?, ? FROM records WHERE id = ?",
            (indexable(record.title), indexable(record.prose + text), record.id),
        )
