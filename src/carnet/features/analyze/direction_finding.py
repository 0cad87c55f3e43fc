"""Finding a direction between two sets of conversations, and shading a transcript by one."""

import numpy as np
import torch

from carnet.base.errors import CarnetError
from carnet.base.progress import Watcher
from carnet.base.wording import counted
from carnet.features.analyze import probing
from carnet.features.analyze.conversations import PLACES, Conversation, Encoded, encoded
from carnet.features.analyze.direction_sets import Sets, left_out
from carnet.features.analyze.directions import SavedDirection
from carnet.features.analyze.loaded import Loaded, Site, read_texts
from carnet.features.analyze.method import Findings, warnings_that_hold
from carnet.features.analyze.probe_table import TEST
from carnet.features.analyze.probing import CONTROLS, Array, Fitter, Probe
from carnet.features.analyze.requests import DirectionRequest, Shading
from carnet.features.models.fingerprints import as_array
from carnet.views.blocks import Facts, Note, Token, Tokens
from carnet.views.figure import shortened

_FITS = {"means": "Difference of means", "probe": "Probe"}


class MeanDifference:
    """The direction from one set's mean to the other's. A logistic fit along it only turns it into probabilities."""

    def __init__(self, features: Array) -> None:
        self._features = features.astype(np.float64)

    def fit(self, labels: Array) -> Probe:
        difference = self._features[labels].mean(0) - self._features[~labels].mean(0)
        if np.linalg.norm(difference) <= 1e-5 * np.linalg.norm(self._features.mean(0)):  # It is rounding.
            difference *= 0
        along = Fitter((self._features @ difference)[:, None]).fit(labels)
        return Probe(difference * abs(along.weights[0]), along.bias)


def find_direction(model: Loaded, request: DirectionRequest, watch: Watcher, sets: Sets) -> Findings:
    ids, starts = zip(*_each_encoded(model, request, sets), strict=True)
    features = probing.features_of(model, ids, starts, watch)
    labels, units, folds = (np.array(each) for each in (sets["labels"], sets["units"], sets["folds"]))
    rivals = {"length": probing.lengths_of(ids, ["".join(model.texts(each)) for each in ids])}
    if len(conditions := np.unique(sets["conditions"])) > 1:
        rivals["condition"] = np.equal.outer(sets["conditions"], conditions)
    fitter = MeanDifference if request.fit == "means" else Fitter
    fitted = probing.fit_layers(features, labels, units, folds, rivals, request.seed, watch, fitter)

    weights, train = np.array([each.weights for each in fitted.probes]), folds != TEST
    directions = weights / np.linalg.norm(weights, axis=1, keepdims=True).clip(min=1e-300)
    if not directions[fitted.layer].any():
        raise CarnetError(
            f"No layer tells the two sets apart at {PLACES[request.place]} better than a constant does.",
            "Choose a place where they differ, or other sets.",
        )
    projections = np.einsum("ltw,lw->lt", features, directions.astype(np.float32))
    means = np.stack([projections[:, train & (labels == side)].mean(1) for side in (False, True)], 1)
    arrays = {
        "direction": directions[fitted.layer].astype(np.float32),
        "directions": directions.astype(np.float32),
        "mean_projections": means,
        "projections": projections,
        "labels": labels,
        "cases": np.array(sets["cases"]),
        "folds": folds,
        "fingerprints": as_array(sets["fingerprints"]),
    }

    negative, positive = sets["names"]
    area, where = fitted.layers[fitted.layer].auroc, Site("residual", fitted.layer).in_words(model.depth)
    rival = max(fitted.controls, key=lambda name: fitted.controls[name].auroc.value)
    best = fitted.controls[rival].auroc
    held_out = len(set(arrays["cases"][~train]))
    is_grouped = len(set(sets["cases"])) > len(set(sets["units"]))
    unit, groups = ("group", f", in {area.cases:,} groups,") if is_grouped else ("case", "")
    summary = (
        f"On {where}, its AUROC on {held_out:,} held-out cases{groups} is {probing.spelled(area)}. "
        f"The best control, {CONTROLS[rival].lower()}, reaches {probing.spelled(best)}.{left_out(sets['unclear'])}"
    )

    def extent(side: Array) -> str:
        return " and ".join(
            counted(len(set(units[side & (labels == label)])), f"{name} {unit}")
            for label, name in ((True, "positive"), (False, "negative"))
        )

    about: dict[str, str | float] = {
        "Positive set": positive,
        "Negative set": negative,
        "Read at": PLACES[request.place].capitalize(),
        "Fitted on": extent(train),
        "Held out": extent(~train),
        "Gap between the sets' means": float(means[fitted.layer, 1] - means[fitted.layer, 0]),
    }
    doubt = "Its interval reaches the best control's score, so these cases do not show that it does better."
    blocks = [
        *warnings_that_hold({doubt: (area.low or 0) <= max(best.value, 0.5)}),
        *probing.results(fitted, _FITS[request.fit], "auroc"),
        Facts.of(about.items()),
        Note(
            text=f"Neither the direction nor its layer has seen the held-out cases, and each {unit} counts once. "
            "The best layer in the figure would flatter it. That it parts the sets does not show that the model "
            "uses it: test it with an intervention."
        ),
    ]
    title = f"Direction: {shortened(positive, 80)} against {shortened(negative, 80)}"
    return Findings(title, summary, blocks, arrays, fitted.values())


def _each_encoded(model: Loaded, request: DirectionRequest, sets: Sets) -> list[Encoded]:
    found = []
    for case, conversation in zip(sets["cases"], sets["conversations"], strict=True):
        try:
            found.append(encoded(model, conversation, request.place))
        except CarnetError as error:
            raise type(error)(f"Case {case}: {error.cause}", error.next_step) from None
    return found


def shade(
    model: Loaded, request: Shading, watch: Watcher, saved: SavedDirection, conversation: Conversation | None = None
) -> Findings:
    if conversation:
        has_answer = conversation.get("answer", "").strip()
        ids = encoded(model, conversation, "answer-end" if has_answer else "answer-start").ids
    else:
        ids = model.encode(str(request.prompt), chat=request.chat)
    site = Site(saved["stream"], saved["layer"])
    [(_, read)] = read_texts(model, [ids], [site], watch)
    direction = torch.nn.functional.normalize(torch.tensor(saved["vector"], device=model.device), dim=0)
    projections = (read[0] @ direction).cpu().numpy()
    if not np.isfinite(projections).all():
        raise CarnetError("The activations overflow.", "Choose float32 or bfloat16 as the dtype.")
    # The first token's huge norm would leave no range for the others.
    usual = projections[1:] if len(ids) > 1 else projections
    low, high = float(usual.min()), float(usual.max())
    shades, texts = ((projections - low) / (high - low or 1)).clip(0, 1), model.texts(ids)
    tokens = [
        Token(text=text, shade=round(float(shade), 3), hover=f"{value:+.3f}")
        for text, shade, value in zip(texts, shades, projections, strict=True)
    ]
    caption = f"The shade grows with the projection, from {low:+.2f} to {high:+.2f}, the first token aside."
    return Findings(
        f"Projection on {saved['name']}",
        f"{len(ids):,} tokens, on {site.in_words(model.depth)}.",
        [Tokens(caption=caption, tokens=tokens)],
        {"ids": np.array(ids), "projections": projections},
        site._asdict() | {"tokens": texts, "projections": projections.tolist()},
    )
