"""Keeping a forward pass to a bounded number of tokens, and reading many texts so."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TypeVar

import torch
from torch import Tensor

from carnet.base.progress import Progress, Watcher
from carnet.features.analyze.loaded import Loaded, Site

BATCH_TOKENS = 1_024
T = TypeVar("T")


class _AllRead(Exception):
    """Ends a forward pass, as the later layers and the head are not needed."""


def in_batches(rows: Sequence[T], tokens_in_each: int) -> list[Sequence[T]]:
    size = max(1, BATCH_TOKENS // tokens_in_each)
    return [rows[first : first + size] for first in range(0, len(rows), size)]


def read_texts(
    model: Loaded, texts: Sequence[Sequence[int]], sites: Sequence[Site], watch: Watcher
) -> Iterator[tuple[int, Tensor]]:
    """Each text's place in `texts`, and its [site, position, width] in float32. Sites are in the model's order."""

    def stop(value: Tensor) -> Tensor:
        raise _AllRead

    waiting = sorted(range(len(texts)), key=lambda place: -len(texts[place]))
    done = 0
    while done < len(texts):
        watch(Progress("Reading the texts", done, len(texts)))
        longest = len(texts[waiting[done]])
        batch = waiting[done : done + max(1, BATCH_TOKENS // longest)]
        # No token of a causal model sees what follows it, so padding at the end needs no mask.
        rows = [[*texts[place], *[0] * (longest - len(texts[place]))] for place in batch]
        with model.reading(sites) as seen, model.editing({sites[-1]: stop}), suppress(_AllRead):
            model.next_logits(rows)
        for row, place in enumerate(batch):
            yield place, torch.stack([seen[site][row, : len(texts[place])] for site in sites]).float()
        done += len(batch)
