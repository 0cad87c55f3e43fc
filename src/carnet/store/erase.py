"""Removing redacted content from the disk: the one case in which a journal is rewritten."""

import os
from collections.abc import Collection
from pathlib import Path

from carnet.base import disk
from carnet.store import journal
from carnet.store.database import purge_indexes
from carnet.store.journal import TORN_MARK, Line
from carnet.store.layout import Layout
from carnet.store.line import tombstone
from carnet.store.reading import every_record


def erase(layout: Layout, study: str, ids: Collection[str]) -> None:
    """Leave tombstones of these records, and none of the files that only they named. Safe to repeat after a crash."""
    doomed: set[Path] = set()
    needed: set[Path] = set()
    for record in every_record(layout, [study]):
        (doomed if record.id in ids else needed).update(layout.files_of(record))
    # Files go first, while the lines that name them can still be read.
    for path in doomed - needed:
        layout.remove(path)
    # A file `local/FOLDER/ID.EXTENSION`, such as a job's spool, is content of the record with that id.
    for path in [path for path in layout.local().glob("*/*.*") if path.stem in ids and path.stem != study]:
        if not (path.is_dir() or path.parent.is_symlink()):
            path.unlink(missing_ok=True)
    journals = layout.inside("studies", study, "journal")
    with disk.locked(journals):
        for leftover in journals.glob(disk.STAGED_NAMES):  # An erasing that was killed leaves a copy of a journal.
            leftover.unlink()
        for name, _ in layout.journals([study]):
            _rewrite(journals / name.file, ids)
            layout.tracking.spares.renew(journals / name.file)
    purge_indexes(layout)


def _rewrite(path: Path, ids: Collection[str]) -> None:
    with (
        journal.held(path, os.O_RDWR) as (descriptor, status),
        open(descriptor, "rb", closefd=False) as file,
        disk.StagedFile(path.parent) as staged,
    ):
        changed = False
        for line in journal.lines(file, status.st_size):
            kept = _without_content(line, ids)
            changed |= kept != line.raw
            staged.write(kept)
        if changed:
            staged.publish(path.name)


def _without_content(line: Line, ids: Collection[str]) -> bytes:
    if line.torn:
        return TORN_MARK  # A fragment may be an earlier attempt to write the same text.
    if line.record:
        return tombstone(line.raw) if line.record.id in ids else line.raw
    is_damaged_copy = any(line.raw.startswith(b'{"id":"%b"' % record_id.encode()) for record_id in ids)
    return tombstone(line.raw) if is_damaged_copy else line.raw
