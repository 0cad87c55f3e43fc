"""The user's own folders, outside every notebook. CARNET_HOME puts them all in one place."""

import hashlib
import hmac
import os
from pathlib import Path

import platformdirs

from carnet.base import disk


def config_folder() -> Path:
    return Path(os.environ.get("CARNET_HOME") or platformdirs.user_config_dir("carnet")).absolute()


def data_folder() -> Path:
    """Holds runtimes, models and the state of services."""
    return Path(os.environ.get("CARNET_HOME") or platformdirs.user_data_dir("carnet")).absolute()


def local_name(purpose: str) -> str:
    """A name for this user on this host, which nobody else can derive or guess from another purpose's name."""
    return hashlib.sha256(_seed() + f"{os.uname().nodename}/{purpose}".encode()).hexdigest()[:12]


def local_key(purpose: str) -> bytes:
    """A secret of this user's, which is the same on each host that shares their home."""
    return hmac.digest(_seed(), purpose.encode(), "sha256")


def _seed() -> bytes:
    seed = data_folder() / "seed"
    with disk.explained("set up Carnet's own folder"):
        if not seed.exists():
            with disk.locked(seed.parent):
                if not seed.exists():
                    disk.write_whole(seed, os.urandom(32))
        return seed.read_bytes()
