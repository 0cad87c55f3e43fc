"""The budget for copies of cited files, and the eviction of local copies that nothing rests on."""

import fcntl
import logging
import shutil
from collections import defaultdict
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from carnet.base import disk, limits
from carnet.core import kinds
from carnet.store.index import Cited, Index
from carnet.store.record import OUTCOME, stored_name
from carnet.store.selection import Selection

if TYPE_CHECKING:
    from carnet.core.notebook import Notebook

log = logging.getLogger("carnet")
_ALLOWANCE = limits.MIB  # For each record, so that scripts and figures are kept whatever large data took.
_STEPS_SHARE = 0.8  # The rest is for what someone chose to cite.
_DISK_RESERVE = limits.GIB
_STEPS = ("step", "rerun")


def copies_in(notebook: "Notebook") -> dict[str, dict[Path, int]]:
    """By study, the size of each copy of a cited file, shared or local."""
    layout, index = notebook.store.layout, notebook.refreshed(warn=False)
    found: dict[str, dict[Path, int]] = defaultdict(dict)
    for study in layout.studies():
        for folder in (layout.files_folder(study, local=local) for local in (False, True)):
            paths = list(folder.iterdir()) if folder.is_dir() else []
            cited = index.cited_among(path.stem for path in paths) if paths else set()
            for path in (path for path in paths if path.stem in cited):
                with suppress(FileNotFoundError):
                    found[study][path] = path.lstat().st_size
    return found


class Budget:
    """Decides which of one record's files are copied. It measures the notebook only once they outgrow the allowance."""

    def __init__(self, notebook: "Notebook", mib: int) -> None:
        self._notebook = notebook
        self._mib = mib
        self._small = 0
        self._large = 0
        self._in_use: set[Path] = set()
        self._unused: tuple[str, list[Path]] = "", []  # As of that version of the index.
        self._told: set[str] = set()
        self._open = ExitStack()
        self._lock: int | None = None

    def close(self) -> None:
        self._open.close()
        self._lock = None

    def protect(self, copy: Path) -> None:
        """Keep a local copy from eviction, by this process or another, as no record names it yet."""
        self._in_use.add(copy)
        fcntl.flock(self._local_copies(), fcntl.LOCK_SH)

    def admits(self, name: str, size: int, *, for_step: bool) -> bool:
        """Take the room for a copy, or say why there is none."""
        with disk.explained("measure the retained files"):
            if self._small + size <= min(_ALLOWANCE, self._free // 100):
                self._small += size
                return True
            if self._large + size > min(self._free - _DISK_RESERVE, self._free // 10):
                self.lacks_disk(name)
                return False
            if (excess := self.excess(size, for_step=for_step)) > 0 and not self._evict(excess):
                remedy = "Run `carnet prune`, or raise the setting `copies_mib`."
                self._tell(name, f"the budget of {self._mib:,} MiB for copies has no room for it", remedy)
                return False
        self._large += size
        return True

    def excess(self, size: int, *, for_step: bool) -> float:
        """How many bytes over the budget one more copy would be."""
        with disk.explained("measure the retained files"):
            return self._used + self._large + size - self._mib * limits.MIB * (_STEPS_SHARE if for_step else 1)

    def lacks_disk(self, name: str) -> None:
        self._tell(name, "the disk has little room", "Free some space to keep copies.")

    def _tell(self, name: str, cause: str, remedy: str) -> None:
        if cause not in self._told:
            self._told.add(cause)
            log.warning("No copy of %s is kept, as %s. Files that do not fit are only hashed. %s", name, cause, remedy)

    @cached_property
    def _free(self) -> int:
        folder = self._notebook.folder
        return shutil.disk_usage(folder if folder.exists() else folder.parent).free

    @cached_property
    def _sizes(self) -> dict[Path, int]:
        return {path: size for copies in copies_in(self._notebook).values() for path, size in copies.items()}

    @cached_property
    def _used(self) -> int:
        return sum(self._sizes.values())

    def _local_copies(self) -> int:
        if self._lock is None:
            self._lock = self._open.enter_context(
                disk.opened(disk.make_folder(self._notebook.store.layout.local("files")))
            )
        return self._lock

    def _evict(self, excess: float) -> bool:
        """Free that much or nothing, and nothing while another writer relies on local copies."""
        try:
            fcntl.flock(self._local_copies(), fcntl.LOCK_EX | fcntl.LOCK_NB)
            doomed = []
            for copy in self._spare():
                if excess > 0:
                    doomed.append(copy)
                    excess -= self._sizes[copy]
            for copy in doomed if excess <= 0 else ():
                copy.unlink(missing_ok=True)
                self._used -= self._sizes.pop(copy)
        except BlockingIOError:
            return False
        finally:
            fcntl.flock(self._local_copies(), fcntl.LOCK_SH)
        return excess <= 0

    def _spare(self) -> list[Path]:
        """The local copies that may go, from the one that was cited longest ago."""
        index, layout = self._notebook.refreshed(warn=False), self._notebook.store.layout
        if self._unused[0] != (version := index.version()):
            names = ((one.study, stored_name(one.sha256 or "", one.path)) for one in reversed(_unclaimed(index)))
            self._unused = version, [layout.stored_file(*name, local=True) for name in dict.fromkeys(names)][::-1]
        return [copy for copy in self._unused[1] if copy in self._sizes and copy not in self._in_use]


def _unclaimed(index: Index) -> list[Cited]:
    """Steps' inputs and outputs that no other record rests on, however far downstream, oldest first."""
    if any(not problem.harmless for problem in index.problems()):
        return []  # A line that cannot be read may be a claim.
    ends = [cited for kind in _STEPS for cited in index.citing(kinds=[OUTCOME], part_of=kind)]
    files_of: dict[str, list[Cited]] = defaultdict(list)
    makers: dict[str, set[str]] = defaultdict(set)  # By digest, and by path for what a folder's digest hides.
    for cited in ends:
        files_of[cited.shown_in].append(cited)
        if cited.role == "output":
            inside = (f"in {folder}" for folder in PurePosixPath(cited.path).parents)
            for key in (cited.sha256 or "", *inside, *([f"folder {cited.path}"] if cited.folder else ())):
                makers[key].add(cited.shown_in)

    # A step that anything refers to is kept whole, and so is the step behind such a rerun.
    steps = {link.target for link in index.incoming(files_of) if link.kind not in (OUTCOME, "rerun")}
    steps |= {link.target for link in index.links_from(steps)} & files_of.keys()
    waiting = [cited for cited in index.citing() if cited.shown_in not in files_of or cited.shown_in in steps]
    owned = index.select(Selection(kinds=["attachment", kinds.CARD], parts=True))
    claimed: set[str | None] = {file.sha256 for record in owned for file in record.files}
    keys = list(filter(None, claimed))
    while waiting or keys:
        for cited in waiting:
            claimed.add(cited.sha256)
            keys += [cited.sha256] if cited.sha256 else []
            keys += [f"folder {folder}" for folder in PurePosixPath(cited.path).parents]
            keys += [f"in {cited.path}"] if cited.folder else []
        reached = {step for key in keys for step in makers.pop(key, ())} - steps
        steps |= reached
        waiting, keys = [cited for step in reached for cited in files_of[step] if cited.role != "output"], []
    spare = (cited for cited in ends if cited.role in ("input", "output") and not cited.folder)
    return [cited for cited in spare if cited.sha256 not in claimed]
