"""Arrays in .npy, .npz and safetensors files, and their heatmaps, in constant memory. Nothing is ever unpickled."""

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
from carnet.base.errors import BadInput, NotFound
from carnet.base.model import Model
from carnet.views.blocks import Facts, Note, Scalar
from carnet.views.plots import HEATMAP_SIDE, Block, Heatmap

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
_MOST_VALUES = 2**26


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


def plane_count(array: Array) -> int:
    """A plane is the last two axes, at one place along all the others."""
    return math.prod(array.shape[:-2])


def show_array(path: Path, array: Array, plane: int) -> Iterator[Block]:
    facts: dict[str, Scalar] = {"Array": array.name, "Shape": shape_text(array), "Type": array.type}
    if array.dtype is None or not math.prod(array.shape):
        yield Facts.of(facts.items())
        yield Note(text=_why_not_drawn(array))
        return
    planes = plane_count(array)
    if plane >= planes:
        raise NotFound(f"{array.name} has {planes} planes, counted from 0, so there is no plane {plane}.")
    place = np.unravel_index(plane, array.shape[:-2]) if array.shape[:-2] else ()
    rows, columns = (1, 1, *array.shape)[-2:]
    if array.column_major:  # Stored as its transpose, with the planes interleaved.
        start = int(np.ravel_multi_index(place, array.shape[:-2], order="F")) if place else 0
        grid, step = _Grid(columns, rows, _MOST_VALUES // planes), planes
    else:
        grid, start, step = _Grid(rows, columns, _MOST_VALUES), plane * rows * columns, 1
    for piece in values(path, array, start, step, grid.size):
        grid.add(piece)
    facts["Plane"] = f"[{', '.join(map(str, place))}, :, :]" if place else None
    yield Facts.of((facts | grid.facts()).items())
    if rows * columns > 1 and grid.counts.any():
        yield from _drawn(array, grid)
    if grid.size < rows * columns:
        yield Note(text=f"Only the first {grid.size:,} of {rows * columns:,} values were read.", warns=True)


def shape_text(array: Array) -> str:
    return " × ".join(map(str, array.shape)) or "scalar"


def _why_not_drawn(array: Array) -> str:
    if array.type == "object" or "'O'" in array.type:
        return "It holds pickled Python objects, which could run code, so it is not read."
    return "It holds no values." if array.dtype is not None else "Values of this type are not drawn."


class _Grid:
    """Means over blocks of a matrix whose values arrive in order."""

    def __init__(self, rows: int, columns: int, most: int) -> None:
        self.columns = min(columns, max(1, most))
        rows = min(rows, max(1, most // self.columns))
        self.size = rows * self.columns
        self.steps = (-(-rows // HEATMAP_SIDE), -(-self.columns // HEATMAP_SIDE))
        self.shape = (-(-rows // self.steps[0]), -(-self.columns // self.steps[1]))
        self.sums, self.counts = np.zeros(math.prod(self.shape)), np.zeros(math.prod(self.shape), np.int64)
        self.low, self.high, self.seen = math.inf, -math.inf, 0

    def add(self, piece: np.typing.NDArray[np.float64]) -> None:
        place = np.arange(self.seen, self.seen + len(piece), dtype=np.int32)
        self.seen += len(piece)
        row = place // self.columns
        block = row // self.steps[0] * self.shape[1] + (place - row * self.columns) // self.steps[1]
        if not (finite := np.isfinite(piece)).all():
            piece, block = piece[finite], block[finite]
        if len(piece):
            # Each is scaled down by a power of two, which is exact, so that no sum can overflow.
            self.sums += np.bincount(block, piece / _MOST_VALUES, len(self.sums))
            self.counts += np.bincount(block, minlength=len(self.counts))
            self.low, self.high = min(self.low, float(piece.min())), max(self.high, float(piece.max()))

    def means(self) -> np.typing.NDArray[np.float64]:
        means = self.sums / np.where(self.counts, self.counts, np.nan) * _MOST_VALUES
        return np.reshape(means, self.shape)

    def facts(self) -> dict[str, Scalar]:
        finite = int(self.counts.sum())
        others: dict[str, Scalar] = {"NaN or infinite": f"{self.seen - finite:,}" if finite < self.seen else None}
        if not finite:
            return others
        if self.size == 1:
            return {"Value": self.low}
        mean = float(self.sums.sum()) / finite * _MOST_VALUES
        return {"Minimum": self.low, "Mean": mean, "Maximum": self.high, **others}


def _drawn(array: Array, grid: _Grid) -> Iterator[Block]:
    means, steps = (grid.means().T, grid.steps[::-1]) if array.column_major else (grid.means(), grid.steps)
    last = len(array.shape) - 1
    yield Heatmap(
        alt=f"Heatmap of {array.name}",
        values=[[None if math.isnan(mean) else mean for mean in row] for row in means.tolist()],
        axes=(f"Axis {last - 1}" if last else "", f"Axis {last}"),
        steps=steps,
    )
    if steps != (1, 1):
        yield Note(text=f"Each cell is the mean of a block of {steps[0]:,} × {steps[1]:,} values.")
