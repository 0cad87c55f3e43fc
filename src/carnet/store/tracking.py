"""What git may see of a notebook in this clone.

Every rule is an allow-list, and none is committed: git overwrites an ignored file on a pull without a word.

    .gitignore                 hides all but studies/
    studies/.gitignore         hides all but the shared studies, even if a pull replaces the file above
    studies/<id>/.git          a private study looks like a repository, which `git clean -xfd` spares
    studies/<id>/.gitignore    of a shared study, hides all but its journals and the files that may go
    local/sharing/studies/<id> the study is shared in this clone
    local/.git/spares/         see `Spares`
"""

import os
import re
import shutil
from collections.abc import Collection, Iterable
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from carnet.base import disk
from carnet.store.record import ID_PATTERN
from carnet.store.repository import Repository, ever_committed, git_paths

if TYPE_CHECKING:
    from carnet.store.layout import Layout

HELD_JOURNAL = ".held.jsonl"
"""Ends the name of a journal that git sees only once a person has acknowledged its records."""

_SPARES = (".git", "spares")  # They are second names, so whatever walks the notebook skips them with the marker.
_SETTLED = "studies-settled"
_NOTEBOOK_RULES = b"*\n!/studies/\n"
_FORMAT_1_RULES = b"!*\n"  # How the file began that release 0.1 wrote on sharing, and had git track.
_STUDY_RULES = f"""\
*
!/.gitattributes
!/files/
!/held-back/
!/held-back/[!.]*.jsonl
!/journal/
!/journal/[!.]*.jsonl
/journal/*{HELD_JOURNAL}
"""
_ALLOWED = re.compile(r"^!/((?:files|journal)/[\w.-]+)$", re.MULTILINE)
_SPARE = re.compile(rf"{ID_PATTERN}(%\.?\w[\w.-]*){{1,2}}")
# Digests cover exact bytes, so neither line endings nor a filter such as nbstripout may touch them.
_ATTRIBUTES = b"* -text -filter -ident -working-tree-encoding\n*.jsonl merge=union\n"


class Tracking:
    def __init__(self, layout: "Layout") -> None:
        self._layout = layout
        self.spares = Spares(layout, self)

    def repair(self) -> None:
        """Put back what `git clean` took, and settle the studies that came from elsewhere."""
        layout = self._layout
        _spare_from_git_clean(layout.local(".git"))
        rules = layout.inside(".gitignore")
        wanted = b"*\n" if self.has_own_repository else _NOTEBOOK_RULES
        if _read(rules) in {b"", b"*\n", _NOTEBOOK_RULES} - {wanted}:
            disk.write_whole(rules, wanted)
        if repository := Repository.around(layout.folder.parent):
            self._tell(repository)
        if self.has_own_repository:
            if _read(own := layout.inside("studies", ".gitignore")) == b"*\n":
                own.unlink()
                for study in layout.studies():
                    layout.inside("studies", study, ".git").unlink(missing_ok=True)
            return
        self.spares.restore()
        if not self._is_current():
            self.settle()

    @property
    def has_own_repository(self) -> bool:
        return self._layout.inside("studies", ".git", "config").exists()

    def shared(self) -> set[str]:
        return set(_names_in(self._layout.local("sharing", "studies")))

    def is_shared(self, study: str) -> bool:
        return os.path.exists(f"{self._layout.folder}/local/sharing/studies/{study}")  # noqa: PTH110 (Asked at each write.)

    def is_settled(self, study: str) -> bool:
        return os.path.exists(f"{self._layout.folder}/studies/{study}/.git") or self.is_shared(study)  # noqa: PTH110

    def begin(self, study: str) -> None:
        """A study that starts here, by a first record or by an import, is private."""
        was_current = self._is_current()
        disk.make_folder(self._layout.inside("studies", study))
        self._keep_private(study)
        if was_current:
            self._layout.local(_SETTLED).write_bytes(self._stamp())

    def _keep_private(self, study: str) -> None:
        if not (self.is_shared(study) or self.has_own_repository):
            self._layout.inside("studies", study, ".git").write_bytes(b"gitdir: ../../local/.git\n")

    def settle(self) -> None:
        """A study that git brought is shared here too. Any other that Carnet has not seen before is private."""
        layout = self._layout
        if self.has_own_repository:
            return
        with disk.locked(layout.local(".git")):
            self._list_shared()
            stamp = self._stamp()
            unsettled = {study for study in layout.studies() if not self.is_settled(study)}
            shared = self._already_shared(unsettled) if unsettled else set()
            if shared is None:
                return  # Git cannot say. They stay hidden, and are looked at again.
            for study in unsettled - shared:
                self._keep_private(study)
            for study in shared:
                self._mark_shared(study)
            self._list_shared()
            for study in set(layout.studies()) - self.shared():
                self.spare_if_pulled(study)
            shutil.rmtree(layout.inside("studies", ".git"), ignore_errors=True)  # Release 0.1 had one for all.
            layout.local(_SETTLED).write_bytes(stamp)

    def spare_if_pulled(self, study: str) -> None:
        """Once git tracks a file in a private study's folder, the marker no longer keeps `git clean` out."""
        if os.path.exists(f"{self._layout.folder}/studies/{study}/.gitattributes"):  # noqa: PTH110
            self.spares.keep(self._layout.inside("studies", study).glob("*/[!.]*"))

    def share(self, study: str) -> None:
        """Let git see the study's journals, and the files that `allow` names."""
        layout = self._layout
        with disk.locked(layout.local(".git")):
            if not (attributes := layout.inside("studies", study, ".gitattributes")).exists():
                disk.write_whole(attributes, _ATTRIBUTES)
            self._mark_shared(study)
            self.spares.keep([attributes])
            self._list_shared()
            if _read(layout.inside(".gitignore")).startswith(_FORMAT_1_RULES):  # It would expose a colleague's.
                disk.write_whole(layout.inside(".gitignore"), _NOTEBOOK_RULES)

    def journal_to_write(self, own: Path) -> Path:
        """In place of a writer's journal that is absent. One of a name that another branch has would block a switch."""
        committed = ever_committed(own.parent, ".")
        paths = (own.with_stem(f"{own.stem}-{number}") if number > 1 else own for number in count(1))
        return next(path for path in paths if path.exists() or path.name not in committed)

    def allowed(self, study: str) -> set[str]:
        """Paths in the study's folder, as `files/…` or `journal/…`."""
        return set(_ALLOWED.findall(_read(self._rules_of(study)).decode(errors="replace")))

    def allow(self, study: str, names: Collection[str], *, withdraw: Collection[str] = ()) -> None:
        rules = self._rules_of(study)
        with disk.locked(rules.parent):
            if withdraw or not rules.exists():
                kept = self.allowed(study).difference(withdraw).union(names)
                disk.write_whole(rules, _STUDY_RULES.encode() + _allowing(kept))
            else:
                with disk.opened(rules, os.O_WRONLY | os.O_APPEND) as descriptor:
                    disk.write_all(descriptor, _allowing(names))
            self.spares.keep([rules])

    def _rules_of(self, study: str) -> Path:
        return self._layout.inside("studies", study, ".gitignore")

    def _mark_shared(self, study: str) -> None:
        # The rules of a restored backup are another clone's decision.
        self.allow(study, (), withdraw=() if self.is_shared(study) else self.allowed(study))
        disk.write_whole(self._layout.local("sharing", "studies", study), b"")
        self._layout.inside("studies", study, ".git").unlink(missing_ok=True)

    def _list_shared(self) -> None:
        rules = self._layout.inside("studies", ".gitignore")
        if _read(rules) != (wanted := b"*\n" + _allowing(f"{study}/" for study in self.shared())):
            disk.write_whole(rules, wanted)

    def _already_shared(self, studies: set[str]) -> set[str] | None:
        layout = self._layout
        repository = Repository.around(layout.folder.parent)
        if repository is None:
            return set()
        if (repository.own / "index.lock").exists():  # A pull writes its files before it lists them.
            return None
        tracked = git_paths(layout.folder, "ls-files", "--", ".gitignore", "studies/*/journal/*")
        if tracked is None:
            return None
        was_private = layout.inside("studies", ".git").exists()
        was_shared = _read(layout.inside(".gitignore")).startswith(_FORMAT_1_RULES) and ".gitignore" not in tracked
        if was_shared and not was_private and not layout.local(_SETTLED).exists():
            return studies  # Release 0.1 shared them here, and they are not committed yet.
        shared = studies & {path.split("/")[1] for path in tracked - {".gitignore"}}
        has_private_lines = {name.study for name, _ in layout.journals(shared) if str(name) not in tracked}
        return shared - has_private_lines if was_private else shared

    def _is_current(self) -> bool:
        """Whether no study has come, and git has done nothing, since all were settled."""
        return _read(self._layout.local(_SETTLED)) == self._stamp()

    def _stamp(self) -> bytes:
        repository = Repository.around(self._layout.folder.parent)
        paths = [self._layout.inside("studies"), *([repository.own / "index"] if repository else [])]
        return repr([path.stat().st_mtime_ns for path in paths if path.exists()]).encode()

    def _tell(self, repository: Repository) -> None:
        """The repository's own files outlive `git clean -x` and a change of branch."""
        place = self._layout.folder.relative_to(repository.root).as_posix()
        rule = os.fsencode("/" + re.sub(r"[\\*?\[]", r"\\\g<0>", place).replace("\n", "?") + "/*")
        with suppress(OSError):
            exclude = repository.common / "info" / "exclude"
            if (repository.common / "HEAD").exists() and rule not in _read(exclude).splitlines():
                exclude.parent.mkdir(exist_ok=True)
                with exclude.open("ab") as file:
                    file.write(b"\n# Git sees only what `carnet share` lets it.\n%b\n" % rule)
            if repository.is_linked and not (lock := repository.own / "locked").exists():
                lock.write_bytes(b"It holds a Carnet notebook, %b, which git does not back up." % os.fsencode(place))


class Spares:
    """Hard links to the files of shared studies that git has no copy of, and that `git clean` would end."""

    def __init__(self, layout: "Layout", tracking: Tracking) -> None:
        self._layout = layout
        self._tracking = tracking

    def keep(self, paths: Iterable[Path]) -> None:
        for path in paths:
            spare = self._spare_of(path)
            with suppress(OSError):  # Some file systems have no links.
                if not (spare.exists() and spare.samefile(path)) and not path.name.endswith(".excerpt.jsonl"):
                    disk.make_folder(spare.parent)
                    spare.unlink(missing_ok=True)
                    spare.hardlink_to(path)

    def renew(self, path: Path) -> None:
        """After the file was replaced, so that what it held before is gone."""
        if self._spare_of(path).exists():
            self.keep([path])

    def drop(self, path: Path) -> None:
        self._spare_of(path).unlink(missing_ok=True)

    def restore(self) -> None:
        """Put back what is missing, unless git has it, as on another branch."""
        studies, folder = self._layout.inside("studies"), self._layout.local(*_SPARES)
        missing = []
        for spare in _names_in(folder):
            name = spare.replace("%", "/")
            with suppress(FileNotFoundError):  # Another process is at it too.
                if not _SPARE.fullmatch(spare):
                    continue
                if not os.path.lexists(f"{studies}/{name}"):
                    missing.append(name)
                elif os.lstat(f"{folder}/{spare}").st_nlink == 1:  # Git has replaced the file.
                    self.keep([studies / name])
        if not missing:
            return
        committed = ever_committed(self._layout.folder, *{f"studies/{name.split('/')[0]}" for name in missing})
        for name in sorted(missing):  # A study's rules come first.
            owner, _, inner = name.partition("/")
            path = self._layout.inside("studies", *name.split("/"))
            is_held = inner.startswith("files/") and inner not in self._tracking.allowed(owner)
            if f"studies/{name}" in committed and not is_held:
                self.drop(path)
            else:
                disk.make_folder(path.parent)
                with suppress(FileExistsError, FileNotFoundError):
                    path.hardlink_to(self._spare_of(path))

    def _spare_of(self, path: Path) -> Path:
        return self._layout.folder.joinpath(
            "local", *_SPARES, "%".join(path.relative_to(self._layout.folder).parts[1:])
        )


def _allowing(names: Iterable[str]) -> bytes:
    return "".join(f"!/{name}\n" for name in sorted(names)).encode()


def _spare_from_git_clean(marker: Path) -> None:
    """`git clean -xfd` spares a folder that looks like a repository."""
    if not (marker / "HEAD").exists():
        disk.make_folder(marker / "objects")
        disk.make_folder(marker / "refs")
        disk.write_whole(marker / "HEAD", b"ref: refs/heads/main\n")


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return b""


def _names_in(folder: Path) -> list[str]:
    try:
        return [name for name in os.listdir(folder) if name[0] != "."]  # noqa: PTH208
    except FileNotFoundError:
        return []
