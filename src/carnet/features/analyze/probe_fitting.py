"""Fitting a linear probe, and the scores of its predictions with their intervals."""

from collections.abc import Sequence
from math import sqrt
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from carnet.features.comparisons.card import Mean
from carnet.features.comparisons.statistics import mean_of

Array = NDArray[Any]
_Z = 1.959964


class Probe(NamedTuple):
    """For activations as they are, with the standardisation folded in."""

    weights: Array
    bias: float

    def predict(self, features: Array) -> Array:
        return np.asarray(0.5 + 0.5 * np.tanh((features @ self.weights + self.bias) / 2))


class Fitter:
    """Logistic regression with an L2 penalty, on features that are standardised by these rows alone."""

    def __init__(self, features: Array) -> None:
        features = features.astype(np.float64)
        self._mean, spread = features.mean(0), features.std(0)
        self._spread = np.where(spread > 1e-6 * np.abs(self._mean) + 1e-12, spread, np.inf)
        self._standard = (features - self._mean) / self._spread

    def fit(self, labels: Array) -> Probe:
        from sklearn.linear_model import LogisticRegression

        fitted = LogisticRegression(C=0.1, max_iter=1_000).fit(self._standard, labels)
        weights = fitted.coef_[0] / self._spread
        return Probe(weights, float(fitted.intercept_[0] - self._mean @ weights))


class Scores(NamedTuple):
    accuracy: Mean
    auroc: Mean
    brier: Mean


def score(predictions: Sequence[Array], labels: Array, units: Array) -> Scores:
    """Averaged over several sets of predictions. Every unit counts once, however many rows it has."""
    from sklearn.metrics import roc_auc_score

    _, unit_of, sizes = np.unique(units, return_inverse=True, return_counts=True)

    def over_units(values: Array) -> Mean:
        mean = mean_of((np.bincount(unit_of, values.mean(0)) / sizes).clip(0, 1).tolist())
        assert mean
        return mean

    predicted = np.asarray(predictions)
    area = float(np.mean([roc_auc_score(labels, each, sample_weight=1 / sizes[unit_of]) for each in predicted]))
    low, high = auroc_interval(area, len(set(unit_of[labels])), len(set(unit_of[~labels])))
    auroc = Mean(value=area, low=low, high=high, cases=len(sizes))
    return Scores(over_units((predicted > 0.5) == labels), auroc, over_units((predicted - labels) ** 2))


def auroc_interval(area: float, positives: int, negatives: int) -> tuple[float, float]:
    """Newcombe's score interval: the true areas from which this one lies within 1.96 standard errors.

    The error is Hanley and McNeil's, with the two classes' sizes averaged. Unlike a bootstrap's or DeLong's interval,
    this one does not shrink to a point when the classes separate perfectly.
    """
    others = (positives + negatives) / 2 - 1

    def end(outside: float) -> float:
        inside = area
        for _ in range(50):
            true = (inside + outside) / 2
            variance = true * (1 - true) * (1 + others * ((1 - true) / (2 - true) + true / (1 + true)))
            is_near = abs(true - area) <= _Z * sqrt(variance / (positives * negatives))
            inside, outside = (true, outside) if is_near else (inside, true)
        return inside

    return end(0.0), end(1.0)
