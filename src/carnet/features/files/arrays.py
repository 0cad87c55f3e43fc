"""Arrays in .npy, .npz and safetensors files. Only headers and plain numbers are read: nothing is ever unpickled."""

import math
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray
from pydantic import NonNegativeInt
from pydantic_core import from_json

from carnet.base import limits
from carnet.base.errors import BadInput
from carnet.base.model import Model

_CHUNK_VALUES = 2**18
_HEADER_BYTES = 16 * limits.MIB
_MEMBERS = 10_000
_BFLOAT16 = "BF16"
_SAFETENSORS_TYPES = {
    **{f"{kind}{bits}": f"<{kind.lower()}{bits // 8}" for kind in "IU" for bits in (8, 16, 32, 64)},
    **{f"F{bits}": f"<f{bits // 8}" for bits in (16, 32, 64)},
    "BOOL": "?",
    _BFLOAT16: "<u2",
}


class Array(NamedTuple):
    name: str
    shape: tuple[int, ...]
    type: str
    dtype: np.dtype[Any] | None
    """How its values are stored, when they are real numbers that can be read."""
    offset: int
    column_major: bool = False
    member: str | None = None


class _Tensor(Model):
    dtype: str
    shape: tuple[NonNegativeInt, ...]
    data_offsets: tuple[NonNegativeInt, NonNegativeInt]


@contextmanager
def readable(name: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, EOFError, SyntaxError, TokenError, RuntimeError, zipfile.BadZipFile, zlib.error):
        raise BadInput(f"{name} is damaged, or is not in the format that its name says.") from None


def list_arrays(path: Path, name: str) -> tuple[list[Array], dict[str, str]]:
    """The arrays of a file, and the metadata that safetensors may hold."""
    with readable(name), path.open("rb") as file:
        if name.lower().endswith(".npy"):
            return [_npy_header(file, name)], {}
        if name.lower().endswith(".npz"):
            with zipfile.ZipFile(file) as archive:
                members = [member for member in archive.namelist() if member.endswith(".npy")]
                if len(members) > _MEMBERS:
                    raise BadInput(f"{name} holds more than {_MEMBERS:,} arrays, so they are not listed.")
                return [_npy_header(archive.open(one), one.removesuffix(".npy"), one) for one in members], {}
        return _safetensors_header(file)


def values(path: Path, array: Array, start: int, step: int, count: int) -> Iterator[NDArray[np.float64]]:
    """Every `step`th stored value from `start`, a bounded piece at a time."""
    assert array.dtype is not None
    size, at_once = array.dtype.itemsize, max(1, _CHUNK_VALUES // step)
    with readable(array.name), _opened(path, array) as file:
        for done in range(0, count, at_once):
            span = (min(at_once, count - done) - 1) * step + 1
            file.seek(array.offset + (start + done * step) * size)
            stored = np.frombuffer(file.read(span * size), array.dtype, span)[::step]
            if array.type == _BFLOAT16:  # The upper half of a float32.
                stored = (stored.astype(np.uint32) << 16).view(np.float32)
            yield stored.astype(np.float64)


@contextmanager
def _opened(path: Path, array: Array) -> Iterator[IO[bytes]]:
    if array.member is None:
        with path.open("rb") as file:
            yield file
    else:
        with zipfile.ZipFile(path) as archive, archive.open(array.member) as member:
            yield member


def _npy_header(file: IO[bytes], name: str, member: str | None = None) -> Array:
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, column_major, dtype = read_header(file)
    if min(shape, default=0) < 0 or math.prod(shape) >= 2**56:
        raise ValueError(shape)
    return Array(name, shape, str(dtype), dtype if dtype.kind in "biuf" else None, file.tell(), column_major, member)


def _safetensors_header(file: IO[bytes]) -> tuple[list[Array], dict[str, str]]:
    """Read here, as the library's NumPy side refuses bfloat16, which most weights are."""
    length = int.from_bytes(file.read(8), "little")
    if length > _HEADER_BYTES:
        raise ValueError(length)
    header = dict(from_json(file.read(length)))
    metadata = {str(key): str(value) for key, value in dict(header.pop("__metadata__", None) or {}).items()}
    arrays = []
    for name, fields in header.items():
        tensor = _Tensor.model_validate(fields)
        dtype = np.dtype(_SAFETENSORS_TYPES[tensor.dtype]) if tensor.dtype in _SAFETENSORS_TYPES else None
        begin, end = tensor.data_offsets
        if end >= 2**56 or (dtype is not None and end - begin != math.prod(tensor.shape) * dtype.itemsize):
            raise ValueError(name)
        arrays.append(Array(name, tensor.shape, tensor.dtype, dtype, 8 + length + begin))
    return arrays, metadata
