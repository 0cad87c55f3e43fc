"""One plane of an array as a heatmap, with its range. Memory does not grow with the array."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from carnet.base.errors import NotFound
from carnet.features.files.arrays import Array, values
from carnet.views.blocks import Facts, Note, Scalar
from carnet.views.plots import HEATMAP_SIDE, Block, Heatmap

_MOST_VALUES = 2**26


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
