"""What is being imported: a file or a folder, on disk or in a ZIP. It is only read, and nothing outside it is."""

# Strings, not Paths: this runs for every file of a source.
# ruff: noqa: PTH114, PTH116, PTH118, PTH123, PTH208

import os
import stat
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property, partial
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import IO, Any

from carnet.base import disk, limits
from carnet.base.errors import BadInput
from carnet.features.export.archive import Archive, safe_name
from carnet.features.importers.documents import Damaged, parse_json, streamed_object

_WHOLE_JSON_BYTES = 8 * limits.MIB
_LEFT_BY_MACOS = ("._", "__MACOSX", ".DS_Store")
_BEFORE_JSON = b" \t\r\n\0\xef\xbb\xbf\xfe\xff"  # White space and byte order marks.
_HERE = PurePosixPath()


class Source(ABC):
    """Like a Path. `source / name` may be given any name that the source itself states."""

    def __init__(self, label: str, within: PurePosixPath) -> None:
        self._label = label
        self.within = within

    def __str__(self) -> str:
        return str(self.within) if self.within.parts else self._label

    @property
    def name(self) -> str:
        return self.within.name or self._label

    @property
    def path(self) -> Path | None:
        """Where it is, unless that is in a ZIP."""
        return None

    @abstractmethod
    def __truediv__(self, name: str) -> "Source": ...

    @abstractmethod
    def holder(self) -> "Source | None":
        """The folder around it, for when the user names a part of something. None if that may not be read."""

    @abstractmethod
    def is_file(self) -> bool: ...

    @abstractmethod
    def is_folder(self) -> bool: ...

    @abstractmethod
    def size(self) -> int: ...

    @abstractmethod
    def _names(self) -> list[str]: ...

    @abstractmethod
    def _open(self) -> AbstractContextManager[IO[bytes]]: ...

    def names(self, suffix: str = "") -> list[str]:
        """What a folder holds, sorted, less what macOS leaves on foreign disks and in archives."""
        with disk.explained(f"list {self}"):
            held = self._names() if self.is_folder() else []
        return sorted(name for name in held if name.endswith(suffix) and not name.startswith(_LEFT_BY_MACOS))

    @contextmanager
    def opened(self) -> Iterator[IO[bytes]]:
        """Raises Damaged for whatever keeps the file from being read."""
        try:
            with self._open() as file:
                yield file
        except OSError as error:
            raise Damaged(f"It cannot be read: {error.strerror or error}.") from None
        except BadInput as error:
            raise Damaged(error.cause) from None

    @contextmanager
    def on_disk(self) -> Iterator[Path]:
        """For a reader that needs a path. What is in a ZIP is copied out for that long."""
        if self.path and self.is_file():
            yield self.path
            return
        with TemporaryDirectory(prefix="carnet-import-") as folder:
            path = Path(folder, safe_name(self.name))
            with disk.explained(f"unpack {self}"), path.open("xb") as file:
                file.writelines(self.chunks())
            yield path

    def chunks(self) -> Iterator[bytes]:
        with self.opened() as file:
            yield from iter(partial(file.read, disk.CHUNK_BYTES), b"")

    def lines(self) -> Iterator[tuple[int, bytes]]:
        """With their numbers. One that is longer than any record comes in pieces."""
        with self.opened() as file:
            yield from enumerate(iter(partial(file.readline, limits.RECORD_BYTES), b""), 1)

    def json(self) -> Any:
        with self.opened() as file:
            if self.size() > limits.RECORD_BYTES:
                raise Damaged(f"It is over {limits.RECORD_BYTES // limits.MIB} MiB.")
            return parse_json(file.read())

    @cached_property
    def document(self) -> dict[str, Any]:
        """The JSON object that a file is, read once for all who look at it. Empty for anything else."""
        opens_as_one = self.opening.translate(None, _BEFORE_JSON)[:1] == b"{" and not self.name.endswith(".jsonl")
        is_json = opens_as_one or (self.name.endswith(".json") and self.is_file())
        if opens_as_one and self.size() > _WHOLE_JSON_BYTES:
            return streamed_object(self.opened)
        found = self.json() if is_json else None
        return found if isinstance(found, dict) else {}

    @cached_property
    def opening(self) -> bytes:
        """The start of a file, to recognise it by."""
        if not self.is_file():
            return b""
        with self.opened() as file:
            return file.read(4096)


class OnDisk(Source):
    def __init__(self, root: Path, may_read: Callable[[Path], bool], within: PurePosixPath = _HERE) -> None:
        """`root` has no link in it. `may_read` says whether a folder above it may be read too."""
        super().__init__(root.name, within)
        self._root = root
        self._may_read = may_read
        self._folder: OnDisk | None = None

    @cached_property
    def path(self) -> Path:
        return self._root / self.within

    def __truediv__(self, name: str) -> Source:
        inner = OnDisk(self._root, self._may_read, self.within / name)
        inner._folder = None if "/" in name or name == ".." else self
        return inner

    def holder(self) -> Source | None:
        if self.within.parts:
            return OnDisk(self._root, self._may_read, self.within.parent)
        return OnDisk(self._root.parent, self._may_read) if self._may_read(self._root.parent) else None

    def is_file(self) -> bool:
        return bool(self._status and stat.S_ISREG(self._status.st_mode))

    def is_folder(self) -> bool:
        return bool(self._status and stat.S_ISDIR(self._status.st_mode))

    def size(self) -> int:
        return self._status.st_size if self._status and self.is_file() else 0

    @cached_property
    def _place(self) -> str:
        return os.path.join(self._root, *self.within.parts)

    @cached_property
    def _is_inside(self) -> bool:
        if self._folder and not os.path.islink(self._place):
            return self._folder._is_inside
        return "\0" not in self._place and Path(os.path.realpath(self._place)).is_relative_to(self._root)

    @cached_property
    def _status(self) -> os.stat_result | None:
        try:
            return os.stat(self._place) if self._is_inside else None
        except (OSError, ValueError):
            return None

    def _names(self) -> list[str]:
        return os.listdir(self._place)

    def _open(self) -> IO[bytes]:
        if self.is_file():
            return open(self._place, "rb")
        if not self._is_inside:
            raise Damaged("It leads outside what is being imported, so it was not read.")
        raise Damaged("It is not a regular file." if self._status else "It is not there.")


class Zipped(Source):
    def __init__(self, archive: Archive, folders: dict[str, set[str]], within: PurePosixPath = _HERE) -> None:
        super().__init__(archive.path.name, within)
        self._archive = archive
        self._folders = folders

    @classmethod
    def of(cls, archive: Archive) -> "Zipped":
        folders: defaultdict[str, set[str]] = defaultdict(set)
        for name in archive.sizes:
            while name:
                name, _, held = name.rpartition("/")
                folders[name or "."].add(held)
        return cls(archive, folders)

    def __truediv__(self, name: str) -> Source:
        return Zipped(self._archive, self._folders, self.within / name)

    def holder(self) -> Source | None:
        return Zipped(self._archive, self._folders, self.within.parent) if self.within.parts else None

    def is_file(self) -> bool:
        return str(self.within) in self._archive.sizes

    def is_folder(self) -> bool:
        return str(self.within) in self._folders

    def size(self) -> int:
        return self._archive.sizes.get(str(self.within), 0)

    def _names(self) -> list[str]:
        return list(self._folders[str(self.within)])

    def _open(self) -> AbstractContextManager[IO[bytes]]:
        if not self.is_file():
            raise Damaged("It is not there.")
        return self._archive.open(str(self.within))
