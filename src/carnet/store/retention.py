"""Retaining files in a study. A file is named by its digest only once it is whole and flushed."""

import hashlib
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from carnet.base import disk
from carnet.base.errors import CarnetError
from carnet.store.layout import Layout
from carnet.store.record import File, stored_name

_AT_ONCE = 64  # Each holds a descriptor, and macOS allows a process 256.
_FLUSHES_AT_ONCE = 16
_ABANDONED_SECONDS = 3600


class FileBatch:
    """Files that share their flushes. No record may name one until `settle` has returned."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._staged: dict[Path, disk.StagedFile] = {}
        self._open = ExitStack()
        self._failure: CarnetError | None = None
        self._swept = False

    def add(
        self, study: str, name: str, chunks: Iterable[bytes], *, local: bool = False, source: Path | None = None
    ) -> File:
        """A `source` is cloned if it can be. The chunks are then only hashed, and must fail if it has changed."""
        if len(self._staged) >= _AT_ONCE:
            try:
                self._publish()
            except CarnetError as error:  # It concerns the earlier files, so it is for `settle` to tell.
                self._failure = error
        folder, digest, size = self._layout.files_folder(study, local=local), hashlib.sha256(), 0
        with disk.explained(f"store {name}"), ExitStack() as adding:
            staged = adding.enter_context(disk.StagedFile(folder))
            is_cloned = source is not None and staged.clone(source)
            staged.hold()
            for chunk in chunks:
                if size >= disk.CHUNK_BYTES and not self._swept:  # Only a large file is worth a listing.
                    self._swept = True
                    remove_abandoned(folder)
                if not is_cloned:
                    staged.write(chunk)
                digest.update(chunk)
                size += len(chunk)
            path = folder / stored_name(digest.hexdigest(), name)
            if self._staged.setdefault(path, staged) is staged:
                self._open.push(adding.pop_all())
        return File(name=name, size=size, sha256=digest.hexdigest())

    def holds(self, study: str, stored: str, *, local: bool) -> bool:
        """Whether the study has that file for good, or will once this batch is settled."""
        path = self._layout.stored_file(study, stored, local)
        if path in self._staged or not path.is_file():
            return path in self._staged
        with disk.explained("look at the retained files"), disk.locked(path.parent):  # See `on_condition`.
            return path.is_file()

    def settle(self) -> None:
        """Keep all that was added. After an error, some of it is not there."""
        failure, self._failure = self._failure, None
        self._publish()
        if failure:
            raise failure

    def discard(self) -> None:
        self._staged = {}
        self._open.close()

    @contextmanager
    def on_condition(self) -> Iterator[None]:
        """Settle, for a record that the block writes. If it cannot, the files that were new go again.

        Their folder stays locked meanwhile, so that no other writer comes to rely on one of them.
        """
        with self._flushed() as staged, ExitStack() as locks:
            for folder in sorted({path.parent for path in staged}):
                locks.enter_context(disk.locked(folder))
            new = [path for path in staged if not path.exists()]
            try:
                with disk.explained("store the file"):
                    _rename(staged)
                    _flush_folders(staged)
                yield
            except CarnetError:
                for path in new:
                    with suppress(OSError):
                        path.unlink()
                raise

    def _publish(self) -> None:
        with self._flushed() as staged:
            for folder in {path.parent for path in staged}:
                with disk.locked(folder):
                    _rename({path: file for path, file in staged.items() if path.parent == folder})
            _flush_folders(staged)

    @contextmanager
    def _flushed(self) -> Iterator[dict[Path, disk.StagedFile]]:
        staged, self._staged = self._staged, {}
        with disk.explained("store the file" + "s" * (len(staged) > 1)), self._open:
            if len(staged) > 2:
                from concurrent.futures import ThreadPoolExecutor

                # A file system commits the flushes that wait together as one.
                with ThreadPoolExecutor(_FLUSHES_AT_ONCE) as pool:
                    list(pool.map(disk.StagedFile.flush, staged.values()))
            else:
                for file in staged.values():
                    file.flush()
            yield staged


def _rename(staged: dict[Path, disk.StagedFile]) -> None:
    for path, file in staged.items():
        file.path.replace(path)


def _flush_folders(paths: Iterable[Path]) -> None:
    for folder in {path.parent for path in paths}:
        disk.flush_folder(folder)


def remove_abandoned(folder: Path, seconds_old: float = _ABANDONED_SECONDS) -> None:
    """Copies that a killed writer left. Their age is asked too, as another host's lock may not show here."""
    for path in folder.glob(disk.STAGED_NAMES):
        with suppress(OSError):
            if time.time() - path.lstat().st_mtime > seconds_old and not disk.is_held(path):
                path.unlink()
