"""Direct effects: what each head and layer adds to the logit difference by the stream alone, through no later layer.

A norm is linear once its divisor is held at what it was, so the effects add up. Each norm's gain, bias and centring
are measured and not looked up by name, and every sum is checked against the model's own.
"""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from carnet.base.errors import BadInput
from carnet.features.analyze.loaded import Loaded, Site, Stream

_PARTS: tuple[Stream, ...] = ("attention", "mlp", "heads")


class NotAdditive(BadInput):
    def __init__(self, model: Loaded, cause: str) -> None:
        super().__init__(f"Direct effects are not defined for {model.name}: {cause}.")


class _Frozen(NamedTuple):
    linear: Callable[[Tensor], Tensor]
    bias: Tensor


def logit_cap(model: Loaded) -> float | None:
    return getattr(model.config, "final_logit_softcapping", None)


@torch.no_grad()
def direct_effects(model: Loaded, ids: list[int], tokens: tuple[int, int]) -> dict[str, NDArray[np.float64]]:
    """`embedding`, `layers` and `bias` add up to the logit difference. NaN is for a part that a layer lacks."""
    if unparted := [layer for layer, taps in enumerate(model.additions) if not taps]:
        raise NotAdditive(model, f"layer {unparted[0]} does not just add its attention and its MLP to the stream")
    streams = [Site("residual", layer) for layer in range(model.depth + 1)]
    parts = [site for part in _PARTS for layer in range(model.depth) if model.has(site := Site(part, layer))]
    seen, calls, logits = _watched(model, ids, [*streams, *parts])
    norm, rows, bias = _readout(model, seen[streams[-1]], calls, logits, tokens)

    def effect(added: Tensor) -> NDArray[np.float64]:
        return (norm.linear(added) @ rows).cpu().numpy().astype(np.float64)

    stream = torch.stack([seen[site] for site in streams]).float()
    found = {part: np.full((model.depth, *[model.heads] * (part == "heads")), np.nan) for part in _PARTS}
    for site in parts:
        if site.stream != "heads":
            found[site.stream][site.layer] = effect(seen[site])
        elif (attention := Site("attention", site.layer)) in seen:
            found["heads"][site.layer] = effect(_by_head(model, site.layer, seen[site], seen[attention]))
    return {
        "embedding": effect(stream[0]),
        "layers": effect(stream.diff(dim=0)),
        "bias": np.array(float(norm.bias @ rows) + bias),
        **{str(part): values for part, values in found.items()},
    }


def _watched(
    model: Loaded, ids: list[int], sites: list[Site]
) -> tuple[dict[Site, Tensor], dict[nn.Module, tuple[Tensor, Tensor]], Tensor]:
    """At the last position: the sites, what the head and each norm outside the layers took and gave, and the logits."""
    calls: dict[nn.Module, tuple[Tensor, Tensor]] = {}

    def note(module: nn.Module, args: tuple[Any, ...], output: Any) -> None:
        if args and isinstance(output, Tensor) and output.dim() == 3:
            calls[module] = args[0][0, -1].clone(), output[0, -1].clone()

    inner = set(model.layers.modules())
    norms = [each for each in model.network.modules() if "norm" in type(each).__name__.lower() and each not in inner]
    with ExitStack() as hooks, model.reading(sites) as seen:
        for module in (*norms, model.network.get_output_embeddings()):
            hooks.enter_context(module.register_forward_hook(note))
        logits = model.next_logits(ids)[0]
    return {site: value[0, -1] for site, value in seen.items()}, calls, logits


def _readout(
    model: Loaded, last: Tensor, calls: dict[nn.Module, tuple[Tensor, Tensor]], logits: Tensor, tokens: tuple[int, int]
) -> tuple[_Frozen, Tensor, float]:
    """The final norm, and the weights and the bias that make its output a logit difference."""
    head = model.network.get_output_embeddings()
    normed, raw = calls.pop(head, (None, logits))
    between = (each for each, (taken, given) in calls.items() if taken.equal(last) and given.equal(normed))  # type: ignore[arg-type]
    if normed is None or (norm := next(between, None)) is None:
        raise NotAdditive(model, "what lies between its last layer and its unembedding is not one norm")
    raw, cap = raw.float(), logit_cap(model)
    factor = 1.0 if cap else float(logits @ raw / (raw @ raw))
    if not _agree(model, cap * (raw / cap).tanh() if cap else factor * raw, logits):
        raise NotAdditive(model, "it changes its logits by more than a factor or a soft cap")
    answer, foil = tokens
    bias = 0 if head.bias is None else float(head.bias[answer]) - float(head.bias[foil])
    return _frozen(model, norm, last), factor * (head.weight[answer].float() - head.weight[foil].float()), factor * bias


def _by_head(model: Loaded, layer: int, side_by_side: Tensor, added: Tensor) -> Tensor:
    """[head, width]: what each adds to the stream. The projection's bias is no head's."""
    parts, tap = model.parts[layer], model.additions[layer]["attention"]
    assert parts.projection
    # A row for each head alone, then one for none and one for all.
    kept = torch.cat([torch.eye(model.heads), torch.zeros(1, model.heads), torch.ones(1, model.heads)])
    masks = kept.repeat_interleave(len(side_by_side) // model.heads, dim=1).to(side_by_side)
    projected = parts.projection(masks * side_by_side)
    bias = projected[-2].float()
    heads = projected[:-2].float() - bias
    if tap.module not in (parts.attention, parts.projection):
        norm = _frozen(model, tap.module, projected[-1])
        heads, bias = norm.linear(heads), norm.linear(bias) + norm.bias
    if not _agree(model, tap.scale * (heads.sum(0) + bias), added):
        raise NotAdditive(model, f"the heads of layer {layer} do not add up to its attention's output")
    scaled: Tensor = tap.scale * heads
    return scaled


def _frozen(model: Loaded, norm: nn.Module, taken: Tensor) -> _Frozen:
    """A LayerNorm or an RMSNorm, with its divisor held at what it is for `taken`."""
    level = torch.full_like(taken, 64)
    zigzag = level * (1 - 2 * (torch.arange(len(taken)) % 2)).to(taken)
    bias, *probed = norm(torch.stack([0 * level, level, zigzag, taken])[None])[0].float()
    of_level, of_zigzag, given = (each - bias for each in probed)
    centres = bool(of_level.norm() < 0.1 * of_zigzag.norm())

    def centred(rows: Tensor) -> Tensor:
        return rows.float() - centres * rows.float().mean(-1, keepdim=True)

    gain = of_zigzag / centred(zigzag)
    undivided = gain * centred(taken)
    gain *= (given @ undivided) / (undivided @ undivided).clamp(min=1e-30)
    if not _agree(model, gain * centred(taken), given):
        raise NotAdditive(model, f"its {type(norm).__name__} is neither a LayerNorm nor an RMSNorm")
    return _Frozen(lambda rows: gain * centred(rows), bias)


def _agree(model: Loaded, ours: Tensor, theirs: Tensor) -> bool:
    rounding = 8 * max(torch.finfo(model.network.dtype).eps, 1e-5)
    return bool((ours - theirs.float()).norm() <= rounding * theirs.float().norm())
