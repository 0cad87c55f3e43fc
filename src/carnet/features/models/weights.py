"""A model's weights: format, digest and metadata."""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from carnet.base import disk
from carnet.base.errors import BadInput
from carnet.base.model import Model
from carnet.base.progress import Progress, Watcher

Format = Literal["gguf", "mlx"]
_SHARD = re.compile(r"-\d{5}-of-(\d{5})\.gguf$")


class Weights(Model):
    path: Path = Field(description="A GGUF file (the first, if there are several), or a folder of safetensors.")
    format: Format
    size: int
    sha256: str = Field(description="Of the file; for several, of their digests in order of name, one a line.")
    quantisation: str | None = None
    trained_context: int | None = None
    cache_bytes_per_token: int = Field(0, description="An estimate of the memory that context takes. 0 if unknown.")
    stamp: list[int] = Field(description="Sizes and times, by which a changed file is noticed.")

    def are_there(self) -> bool:
        return bool(files := files_of(self.path)) and all(file.is_file() for file in files)

    def is_unchanged(self) -> bool:
        try:
            return _stamp(files_of(self.path)) == self.stamp
        except OSError:
            return False


def without_shard(name: str) -> str:
    """The name that the files of a split GGUF model share."""
    return _SHARD.sub(".gguf", name)


def files_of(path: Path) -> list[Path]:
    if path.is_dir():
        return sorted(path.glob("*.safetensors"))
    if not (shard := _SHARD.search(path.name)):
        return [path]
    stem = path.name[: shard.start()]
    return [path.with_name(f"{stem}-{n:05}-of-{shard[1]}.gguf") for n in range(1, int(shard[1]) + 1)]


def read_weights(path: Path, watch: Watcher) -> Weights:
    with disk.explained(f"read {path}"):
        if not (files := files_of(path)) or not all(file.is_file() for file in files):
            raise BadInput(f"The weights at {path} are missing, whole or in part.", "Add or download them again.")
        stamp, size = _stamp(files), sum(file.stat().st_size for file in files)
        watch(Progress("Reading the model"))
        facts = _mlx_facts(path) if path.is_dir() else _gguf_facts(files[0])
        digest = _digest(files, size, watch)
    return Weights(path=path if path.is_dir() else files[0], size=size, sha256=digest, stamp=stamp, **facts)


def _stamp(files: Sequence[Path]) -> list[int]:
    return [number for found in map(Path.stat, files) for number in (found.st_size, found.st_mtime_ns)]


def _digest(files: Sequence[Path], size: int, watch: Watcher) -> str:
    digests, done = [], 0
    for file in files:
        digest = hashlib.sha256()
        with file.open("rb") as opened:
            for chunk in disk.chunks_of(opened):
                digest.update(chunk)
                watch(Progress("Taking the digest of the weights", done := done + len(chunk), size, "bytes"))
        digests.append(digest.hexdigest())
    return digests[0] if len(files) == 1 else hashlib.sha256("".join(f"{d}\n" for d in digests).encode()).hexdigest()


def _gguf_facts(path: Path) -> dict[str, Any]:
    import gguf

    try:
        return _facts_from(gguf.GGUFReader(path).fields)
    except (ValueError, LookupError, OverflowError) as error:
        raise BadInput(
            f"{path} is not a whole GGUF model: it is damaged, cut short or another kind of file ({error}).",
            "Download or convert it again.",
        ) from None


def _facts_from(fields: Mapping[str, Any]) -> dict[str, Any]:
    import gguf

    architecture = fields["general.architecture"].contents()

    def number(name: str) -> int:
        value = field.contents() if (field := fields.get(f"{architecture}.{name}")) else 0
        return int(max(value) if isinstance(value, list) else value)

    file_type = fields["general.file_type"].contents() if "general.file_type" in fields else None
    names = {kind.value: kind.name.split("_", 1)[-1] for kind in gguf.LlamaFileType}
    head_size = number("attention.key_length") or number("embedding_length") // (number("attention.head_count") or 1)
    return {
        "format": "gguf",
        "quantisation": names.get(file_type) if isinstance(file_type, int) else None,
        "trained_context": number("context_length") or None,
        # A key and a value of 16 bits, for each layer. Models with sliding windows need less.
        "cache_bytes_per_token": 4 * number("block_count") * number("attention.head_count_kv") * head_size,
    }


def _mlx_facts(folder: Path) -> dict[str, Any]:
    try:
        config = json.loads((folder / "config.json").read_bytes())
        bits = (config.get("quantization") or {}).get("bits")
        quantisation = f"{bits}-bit" if bits else config.get("torch_dtype") or config.get("dtype")
    except (FileNotFoundError, ValueError, AttributeError) as error:
        raise BadInput(f"{folder} has no readable config.json ({error}), so it is not a model's folder.") from None
    return {"format": "mlx", "quantisation": str(quantisation) if quantisation else None}
