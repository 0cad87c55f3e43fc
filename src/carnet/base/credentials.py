"""Credential files such as `.env`: which files they are, and which of their values are secret."""

import io
import json
import os
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import translate
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from carnet.base import limits

CREDENTIAL_FILES = (
    *(".env", ".env.*", "*.env", ".envrc", ".netrc", ".npmrc", ".pypirc", ".pgpass", ".git-credentials", ".renviron"),
    *(".my.cnf", "*.pem", "*.key", "*.p12", "*.pfx", "id_rsa*", "id_dsa*", "id_ecdsa*", "id_ed25519*"),
    *("credentials", "credentials.*", "secrets.*", "client_secret*.json", "service-account*.json", "kaggle.json"),
)
is_credential_name = re.compile("|".join(map(translate, CREDENTIAL_FILES)), re.IGNORECASE).match

_LARGEST = limits.MIB
_FOLDERS_SEARCHED, _NAMES_SEARCHED = 300, 2_000
_NOT_SEARCHED = {".git", ".carnet", ".venv", "venv", ".pixi", "node_modules", "site-packages", "__pycache__", "renv"}
_TEMPLATES = (".example", ".sample", ".template", ".dist", ".pub")
_SECRET_NAME = re.compile(
    r"(?i)(?:key|token|secret|pass(?:word|wd|phrase|code)?|pwd?|credentials?|salt|cookie|(?<![a-z])(?:pat|pin|auth))"
    r"(?:_?\d+|_(?:dev|test|prod|old|new|base|id))?$"
)
_PLAIN_NAME = re.compile(
    r"(?i)(?:sort|primary|partition|group|join|index|cache|public|eos|bos|pad|by).?(?:key|token|pass)$"
    r"|(?:commit|revision|sha\d*|hash|version|model|dir|path|host|bucket)$"
)
_RANDOM = re.compile(
    r"(?=[A-Za-z]{0,40}\d)(?=\d{0,40}[A-Za-z])[A-Za-z\d]{16}|^(?=.*[A-Za-z])(?=.*\d)[^\s/]*[!#%^&*]\S*$"
)
_IN_AN_ADDRESS = re.compile(r"://[^\s/:@]*:([^\s/]+)@|(?i:(?:pwd|password|key|token|sig)=)([^\s;&]+)")
_NO_SECRET = re.compile(r"(?i)true|false|none|null|yes|off|\$\{?[A-Z_]+\}?|\$\(.*|<.*>|[\w.]+[(\[].*[)\]]")


def credential_files(project: Path) -> Iterator[Path]:
    """Nearest first. The search is cut short in a large project, so that it takes milliseconds."""
    folders = deque([str(project)])
    for _ in range(_FOLDERS_SEARCHED):
        if not folders:
            return
        with suppress(OSError), os.scandir(folders.popleft()) as entries:
            for entry in islice(entries, _NAMES_SEARCHED):
                if entry.is_dir(follow_symlinks=False):
                    folders += [entry.path] * (entry.name not in _NOT_SEARCHED)
                elif is_credential_name(entry.name):
                    yield Path(entry.path)


def secret_values(file: Path) -> set[str]:
    """Those with a telling name or a random look. `DEBUG=true`, a port and a model's name are not among them."""
    try:
        if file.name.endswith(_TEMPLATES) or not file.is_file() or file.stat().st_size > _LARGEST:
            return set()
        text = file.read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        return set()
    found = set()
    for name, value in _settings(file.name.lower(), text):
        found |= {form for pair in _IN_AN_ADDRESS.findall(value) for part in pair for form in (part, unquote(part))}
        is_secret = _SECRET_NAME.search(name) or _RANDOM.search(value[:500])
        if is_secret and not _PLAIN_NAME.search(name) and not os.path.exists(file.parent / value):  # noqa: PTH110
            found.add(value.strip())
    return {
        value for value in found if len(value) >= (8 if value.isdecimal() else 4) and not _NO_SECRET.fullmatch(value)
    }


def _settings(file_name: str, text: str) -> Iterator[tuple[str, str]]:
    if "\0" in text or (
        re.search("(?m)^-----BEGIN", text) and "env" not in file_name
    ):  # A private key is known by its shape.
        return
    if file_name == ".netrc":
        pairs = re.findall(r'\b(?:password|account)\s+(?:"([^"]*)"|(\S+))', text)
        yield from (("password", quoted or bare) for quoted, bare in pairs)
    elif file_name == ".pgpass":
        passwords = re.findall(r"(?m)^(?!#)(?:(?:\\.|[^:\\\n])*:){4}(.+)", text)
        yield from (("password", re.sub(r"\\(.)", r"\1", password)) for password in passwords)
    elif file_name == ".git-credentials":
        yield from (("", line) for line in text.split())
    elif text.lstrip().startswith("{"):
        with suppress(ValueError, RecursionError):
            yield from _named_strings("", json.loads(text))
    elif re.fullmatch(r"\s*[^\s=]+=*\s*", text) and "env" not in file_name:
        yield "key", text.strip()
    else:
        from dotenv.parser import parse_stream

        # With `name: value` and `name <- value` read as `name=value`, this serves INI, TOML, YAML and scripts too.
        assignments = re.sub(r"(?m)^[ \t-]*([\w.-]+)[ \t]*(?::(?!//)|<-)", r"\1=", text)
        yield from ((one.key, one.value) for one in parse_stream(io.StringIO(assignments)) if one.key and one.value)


def _named_strings(name: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        yield name, value
    elif isinstance(value, dict | list):
        for inner, held in value.items() if isinstance(value, dict) else ((name, one) for one in value):
            yield from _named_strings(inner, held)
