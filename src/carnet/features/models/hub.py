"""Files from the Hugging Face hub, at one commit.

huggingface_hub finds them and holds the session, with the user's token and endpoint. The transfer is here, as that
library throws a partial file away.
"""

import hashlib
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import Literal, NamedTuple

import httpx2

from carnet.base import disk, home
from carnet.base.disk import cancellable_lock
from carnet.base.errors import BadInput, DiskError, NotFound, Unavailable
from carnet.base.progress import Progress, Watcher

Kind = Literal["model", "dataset"]
_NAME = re.compile(r"(?P<repo>\w[\w.-]*/\w[\w.-]*)(:(?P<variant>[\w.-]+))?(@(?P<revision>[\w./-]+))?", re.ASCII)


class HubName(NamedTuple):
    """As in `owner/repository:Q4_K_M@revision`."""

    repo: str
    variant: str | None
    revision: str | None

    @classmethod
    def parse(cls, typed: str) -> "HubName | None":
        found = _NAME.fullmatch(re.sub(r"^(https://)?(huggingface|hf)\.co/", "", typed))
        return cls(*found.group("repo", "variant", "revision")) if found else None

    def __str__(self) -> str:
        return self.repo + (f":{self.variant}" if self.variant else "") + (f"@{self.revision}" if self.revision else "")


class HubFile(NamedTuple):
    path: str
    size: int
    sha256: str | None
    """The hub knows it for large files."""


class Commit(NamedTuple):
    repo: str
    revision: str
    files: list[HubFile]
    kind: Kind = "model"

    @property
    def folder(self) -> Path:
        folder = downloads_folder() if self.kind == "model" else home.data_folder() / "data-sets"
        return folder / self.repo.replace("/", "--") / self.revision


def downloads_folder() -> Path:
    return home.data_folder() / "downloads"


def find_commit(repo: str, revision: str | None, watch: Watcher, kind: Kind = "model") -> Commit:
    watch(Progress(f"Looking up {repo}"))
    from huggingface_hub import HfApi, RepoFile

    with _explained(repo, kind):
        api = HfApi()
        commit = api.repo_info(repo, revision=revision, repo_type=kind, timeout=30).sha or ""
        listed = list(api.list_repo_tree(repo, revision=commit, repo_type=kind, recursive=True))
    files = [HubFile(e.path, e.size, e.lfs.sha256 if e.lfs else None) for e in listed if isinstance(e, RepoFile)]
    escapes = any(file.path.startswith("/") or ".." in PurePosixPath(file.path).parts for file in files)
    if escapes or not re.fullmatch("[0-9a-f]{40}", commit):
        raise Unavailable(f"The hub's listing of {repo} names a place outside it, so nothing was downloaded.")
    return Commit(repo, commit, files, kind)


@contextmanager
def downloading(commit: Commit, watch: Watcher) -> Iterator[None]:
    """Make the commit's folder, and have it alone."""
    with disk.explained(f"download {commit.repo}"), cancellable_lock(commit.folder, watch):
        yield


def fetch(commit: Commit, files: Sequence[HubFile], watch: Watcher) -> None:
    """Within `downloading`, bring files into the commit's folder, going on from any earlier attempt."""
    label, total, done = f"Downloading {commit.repo.partition('/')[2]}", sum(file.size for file in files), 0
    _check_room(commit, files)
    for file in files:
        if not (commit.folder / file.path).exists():
            with _explained(commit.repo, commit.kind):
                for received in _transfer(commit, file):
                    watch(Progress(label, done + received, total, "bytes"))
        done += file.size


def _partial(commit: Commit, file: HubFile) -> Path:
    return commit.folder / f"{file.path}.part"


def _check_room(commit: Commit, files: Sequence[HubFile]) -> None:
    missing = [file for file in files if not (commit.folder / file.path).exists()]
    begun = sum(path.stat().st_size for file in missing if (path := _partial(commit, file)).exists())
    needed, free = sum(file.size for file in missing) - begun, shutil.disk_usage(commit.folder).free
    if needed > free:
        raise DiskError(
            f"The disk is too full for {commit.repo}: it needs {needed / 1e6:,.0f} MB and has {free / 1e6:,.0f} MB.",
            f"Free some space in {home.data_folder()}, or set CARNET_HOME to a folder on a larger disk.",
        )


def _transfer(commit: Commit, file: HubFile) -> Iterator[int]:
    """Gives the file's size so far, as it grows."""
    from huggingface_hub import constants, get_session, hf_hub_url
    from huggingface_hub.utils import build_hf_headers, hf_raise_for_status  # type: ignore[attr-defined]

    partial = _partial(commit, file)
    disk.make_folder(partial.parent)
    with disk.opened(partial, os.O_WRONLY | os.O_CREAT | os.O_APPEND) as out:
        if (size := os.fstat(out).st_size) < file.size:
            headers = build_hf_headers() | {"Accept-Encoding": "identity"}
            headers |= {"Range": f"bytes={size}-"} if size else {}
            patience = max(30, constants.HF_HUB_DOWNLOAD_TIMEOUT)
            url = hf_hub_url(commit.repo, file.path, repo_type=commit.kind, revision=commit.revision)
            with get_session().stream("GET", url, headers=headers, timeout=patience, follow_redirects=True) as response:
                hf_raise_for_status(response)
                if size and response.status_code != httpx2.codes.PARTIAL_CONTENT:
                    os.ftruncate(out, size := 0)
                for chunk in response.iter_bytes():
                    disk.write_all(out, chunk)
                    yield (size := size + len(chunk))
                    if size > file.size:
                        break
        disk.flush(out)
    with partial.open("rb") as whole:
        is_whole = size == file.size and file.sha256 in (None, hashlib.file_digest(whole, "sha256").hexdigest())
    if not is_whole:
        partial.unlink()
        raise Unavailable(f"{file.path} arrived damaged: it is not the file that the hub lists.", "Download it again.")
    partial.replace(commit.folder / file.path)


def discard(commit: Commit, files: Sequence[HubFile]) -> None:
    for file in files:
        with suppress(OSError):
            (commit.folder / file.path).unlink()


@contextmanager
def _explained(repo: str, kind: Kind) -> Iterator[None]:
    from huggingface_hub import errors

    try:
        yield
    except errors.HFValidationError as error:
        raise BadInput(f"{repo} is not a name on the hub: {error}") from None
    except errors.GatedRepoError:
        raise Unavailable(f"{repo} is gated.", "Accept its terms on the hub, and set HF_TOKEN.") from None
    except errors.RevisionNotFoundError:
        if kind == "dataset":
            raise NotFound(f"The hub has no such Parquet copy of {repo}.", "Download it, and name the file.") from None
        raise NotFound(f"{repo} has no such revision.", "Name a branch, a tag or a commit after the @.") from None
    except errors.RepositoryNotFoundError:
        raise NotFound(f"The hub has no {kind} {repo}.", "Check its name; a private one needs HF_TOKEN.") from None
    except errors.HfHubHTTPError as error:
        raise Unavailable(
            f"The hub refused {repo} with HTTP {error.response.status_code}.", "Check its name, or try again later."
        ) from None
    except (httpx2.HTTPError, errors.OfflineModeIsEnabled) as error:
        raise Unavailable(
            f"The download of {repo} stopped: {error}", "Check the network and try again; what arrived is kept."
        ) from None
