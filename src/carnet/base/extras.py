"""Optional parts of Carnet, and the exact command that adds one to this installation."""

import json
import shlex
import sys
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import unquote, urlsplit

from carnet.base.errors import Unavailable

MODULES = {
    "analyze": ("torch", "transformers", "sklearn"),
    "cluster": ("distributed",),
    "modal": ("modal",),
    "parquet": ("polars",),
    "search": ("onnxruntime", "tokenizers"),
    "voice": ("faster_whisper",),
}


def is_installed(extra: str) -> bool:
    return all(map(find_spec, MODULES[extra]))


def require(extra: str, purpose: str) -> None:
    if not is_installed(extra):
        raise Unavailable(f"{purpose} needs Carnet's {extra} extra.", f"Add it with: {install_command(extra)}")


def install_command(extra: str) -> str:
    """Carnet is not on PyPI, so the command names the folder or URL that it was installed from (see PEP 610)."""
    distribution = metadata.distribution("carnet")
    origin = json.loads(distribution.read_text("direct_url.json") or "{}")
    # Extras that are there already are named too, because reinstalling a uv tool drops the others.
    extras = ",".join(name for name in MODULES if name == extra or is_installed(name))
    url = origin.get("url", "file:.")
    if vcs := origin.get("vcs_info"):
        source = [f"carnet[{extras}] @ {vcs['vcs']}+{url}@{vcs['commit_id']}"]
    elif url.startswith("file:"):
        editable = ["--editable"] if origin.get("dir_info", {}).get("editable") else []
        source = [*editable, f"{unquote(urlsplit(url).path)}[{extras}]"]
    else:
        source = [f"carnet[{extras}] @ {url}"]
    return shlex.join([*_installer(), *source])


def _installer() -> list[str]:
    if Path(sys.prefix, "uv-receipt.toml").exists():
        return ["uv", "tool", "install"]
    if find_spec("pip"):
        return [sys.executable, "-m", "pip", "install"]
    return ["uv", "pip", "install", "--python", sys.executable]
