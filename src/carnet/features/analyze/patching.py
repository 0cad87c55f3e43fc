"""Causal patching: how much of a clean prompt's answer each of its activations brings back to a corrupt prompt."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from carnet.base.errors import BadInput
from carnet.base.progress import Watcher
from carnet.features.analyze.loaded import Loaded, Stream
from carnet.features.analyze.method import Findings
from carnet.features.analyze.requests import Patch
from carnet.features.analyze.spacing import forgotten_space
from carnet.features.analyze.sweeps import Pair
from carnet.views.blocks import Note, Table
from carnet.views.charts import GRID_CELLS, Grid, visible
from carnet.views.plots import Block

Grids = dict[Stream, NDArray[np.float64]]
_PLACES: dict[Stream, str] = {
    "residual": "Residual stream before the layer",
    "attention": "Attention output",
    "mlp": "MLP output",
    "heads": "One head, at every position",
}
_DRAWN_POSITIONS = 64
_LEAST_GAP = 1e-3


def patch(model: Loaded, request: Patch, watch: Watcher) -> Findings:
    clean, corrupt = (model.encode(text, chat=request.chat) for text in (request.clean, request.corrupt))
    tokens = model.one_token(clean, request.answer, "answer"), model.one_token(clean, request.foil, "foil")
    _check(model, clean, corrupt, tokens)
    streams = [stream for stream in _PLACES if stream in request.sweeps]
    pair = Pair(model, clean, corrupt, tokens, streams)
    if not pair.sites:
        raise BadInput(f"Carnet finds no {' or '.join(streams)} in {model.name}.", "Patch the residual stream.")
    swept = pair.sweep(watch)
    if not all(map(math.isfinite, [pair.clean, *swept.differences.values()])):
        raise BadInput(f"{model.name} gives logits that are not finite.", "Choose the type float32.")

    widths = {site.stream: model.heads if site.stream == "heads" else len(clean) for site in pair.sites}
    grids: Grids = {stream: np.full((model.depth, width), np.nan) for stream, width in widths.items()}
    for cell, difference in swept.differences.items():
        grids[cell.site.stream][cell.site.layer, cell.index] = difference
    gap = pair.clean - pair.corrupt
    shares = {stream: (grid - pair.corrupt) / gap for stream, grid in grids.items()} if abs(gap) >= _LEAST_GAP else {}
    labels = [
        f"{place} {visible(ours)}" + (f"→{visible(theirs)}" if ours != theirs else "")
        for place, (ours, theirs) in enumerate(zip(model.texts(corrupt), model.texts(clean), strict=True))
    ]
    how = (
        f"by the fast sweep, which agreed with plain hooks on {swept.proved_on}"
        if swept.proved_on
        else "by plain hooks"
    )
    return Findings(
        title=f"Patching {request.answer.strip()} against {request.foil.strip()}, {model.name}",
        summary=f"The logit of {request.answer!r} less that of {request.foil!r} is {pair.clean:.3f} on the clean "
        f"prompt and {pair.corrupt:.3f} on the corrupt one.",
        blocks=[
            *forgotten_space(model, [clean], request.answer, "answer"),
            *forgotten_space(model, [corrupt], request.foil, "foil"),
            *_warnings(pair, [stream for stream in streams if stream not in grids]),
            *(block for stream in grids for block in _figure(stream, grids[stream], shares.get(stream), labels)),
            *([_strongest(grids, shares, labels)] if shares else []),
            Note(
                text="Each cell is the corrupt prompt with one activation from the clean one. A share of 0 is the "
                f"corrupt result, and 1 the clean one. All {len(swept.differences):,} cells were computed, {how}."
            ),
        ],
        arrays={
            **{f"{stream}_logit_difference": grid.astype(np.float32) for stream, grid in grids.items()},
            **{f"{stream}_share_recovered": share.astype(np.float32) for stream, share in shares.items()},
            "clean_ids": np.array(clean),
            "corrupt_ids": np.array(corrupt),
        },
        values={
            "clean": pair.clean,
            "corrupt": pair.corrupt,
            "tokens": model.texts(corrupt),
            "sweep": "fast" if swept.proved_on else "plain",
            **{"grid" if stream == "residual" else f"{stream}_grid": _listed(grid) for stream, grid in grids.items()},
        },
    )


def _check(model: Loaded, clean: list[int], corrupt: list[int], tokens: tuple[int, int]) -> None:
    if len(clean) != len(corrupt):
        raise BadInput(
            f"The prompts must have as many tokens. The clean one has {len(clean)}: {model.spelt(clean)}. "
            f"The corrupt one has {len(corrupt)}: {model.spelt(corrupt)}.",
            "Change a word, so that they line up.",
        )
    if clean == corrupt:
        raise BadInput("The two prompts have the same tokens, so there is nothing to patch.")
    if tokens[0] == tokens[1]:
        raise BadInput("The answer and the foil are the same token, so their difference is always 0.")


def _warnings(pair: Pair, lacking: list[Stream]) -> Iterator[Note]:
    if abs(pair.clean - pair.corrupt) < _LEAST_GAP:
        yield Note(text="The prompts give the same logit difference, so no share of it can be recovered.", warns=True)
    elif not pair.corrupt < 0 < pair.clean:
        text = "The model does not prefer the answer on the clean prompt and the foil on the corrupt one."
        yield Note(text=f"{text} A share is of the gap between the two, whatever its size.", warns=True)
    if lacking:
        yield Note(text=f"Not found in this architecture, and so not patched: {', '.join(lacking)}.", warns=True)


def _figure(
    stream: Stream, grid: NDArray[np.float64], share: NDArray[np.float64] | None, labels: list[str]
) -> Iterator[Block]:
    drawn, quantity = (grid, "logit difference") if share is None else (share, "share recovered")
    names = list(map(str, range(grid.shape[1]))) if stream == "heads" else labels
    most = min(len(names) if stream == "heads" else _DRAWN_POSITIONS, GRID_CELLS // len(grid))
    kept = sorted(np.argsort(-np.nanmax(np.abs(drawn), axis=0), kind="stable")[:most])
    yield Grid(
        alt=f"{_PLACES[stream]}: {quantity} by layer and {'head' if stream == 'heads' else 'position'}",
        title=f"{_PLACES[stream]}: {quantity}",
        axes=("Layer", "Head" if stream == "heads" else "Position"),
        rows=list(map(str, range(len(grid)))),
        columns=[names[place] for place in kept],
        values=_listed(drawn[:, kept].round(4) + 0.0),
        notes=None if share is None else [[f"logit difference {cell:.3f}" for cell in row] for row in grid[:, kept]],
        scale="signed",
    )
    if len(kept) < len(names):
        yield Note(text=f"These are the strongest {len(kept)} of {len(names):,} columns. The arrays hold them all.")


def _strongest(grids: Grids, shares: Grids, labels: list[str]) -> Table:
    """Three of each stream."""
    return Table.of(
        {
            "Patched": _PLACES[stream],
            "Layer": layer,
            "At": f"head {index}" if stream == "heads" else labels[index],
            "Logit difference": f"{grids[stream][layer, index]:.3f}",
            "Share recovered": f"{share[layer, index]:.1%}",
        }
        for stream, share in shares.items()
        for layer, index in (divmod(int(flat), share.shape[1]) for flat in np.argsort(-abs(share), axis=None)[:3])
        if abs(share[layer, index]) > 0
    )


def _listed(grid: NDArray[np.float64]) -> list[list[float | None]]:
    return [[None if math.isnan(value) else value for value in row] for row in grid.tolist()]
