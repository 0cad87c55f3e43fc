"""The arithmetic of a result. Each function takes one value for each case, since the case is the unit."""

from collections import Counter
from collections.abc import Sequence
from math import exp, fsum, lgamma, log, log1p, sqrt

from carnet.features.comparisons.card import Mean

_TAIL = 0.025


def mean_of(values: Sequence[float], *, least: float = 0) -> Mean | None:
    """The mean of values that cannot lie outside `least` to 1, with a 95% interval.

    Each end is a quantile of the mean under random (flat Dirichlet) weights, after one imagined case is added at that
    end of the scale. For passes and fails this is exactly the Clopper–Pearson interval. The imagined case is what
    keeps it honest when the cases are few or all alike, where a t or a bootstrap interval shrinks to a point.
    """
    if not values:
        return None
    low = -_upper_bound([-value for value in values], most=-least)
    return Mean(value=fsum(values) / len(values), low=low + 0.0, high=_upper_bound(values, most=1), cases=len(values))


def numeric_mean(values: Sequence[float], ends: tuple[float, float] | None = None) -> Mean | None:
    """The mean of numbers, with a 95% interval: that of `mean_of` between a scale's `ends`, and else Student's t."""
    if not values:
        return None
    count = len(values)
    mean = fsum(values) / count
    if ends:
        least, most = ends
        low = -_upper_bound([-value for value in values], most=-least)
        return Mean(value=mean, low=low + 0.0, high=_upper_bound(values, most=most), cases=count)
    if count == 1:
        return Mean(value=mean, low=None, high=None, cases=1)
    error = sqrt(fsum((value - mean) ** 2 for value in values) / (count - 1) / count)
    margin = t_quantile(1 - _TAIL, count - 1) * error
    return Mean(value=mean, low=mean - margin, high=mean + margin, cases=count)


def t_quantile(probability: float, freedom: float) -> float:
    """Of Student's t, above the median."""
    share = _beta_quantile(2 * probability - 1, 0.5, freedom / 2)
    return sqrt(freedom * share / (1 - share))


def widened(mean: Mean | None, lowest: Sequence[float], highest: Sequence[float], *, least: float = 0) -> Mean | None:
    """With an interval that also covers those of the lowest and the highest values that the cases could have."""
    if mean is None:
        return None
    below, above = mean_of(lowest, least=least), mean_of(highest, least=least)
    low = min(least if one is None or one.low is None else one.low for one in (mean, below))
    high = max(1 if one is None or one.high is None else one.high for one in (mean, above))
    return mean.model_copy(update={"low": float(low), "high": float(high)})


def _upper_bound(values: Sequence[float], most: float) -> float:
    """The weighted mean is taken as the beta distribution with its range, mean and variance."""
    floor, count = min(values), len(values) + 1
    if floor == most:
        return most
    scaled = [1.0, *((value - floor) / (most - floor) for value in values)]
    mean = fsum(scaled) / count
    variance = fsum((value - mean) ** 2 for value in scaled) / count / (count + 1)
    size = mean * (1 - mean) / variance - 1
    return floor + (most - floor) * _beta_quantile(1 - _TAIL, mean * size, (1 - mean) * size)


def cohens_kappa(pairs: Sequence[tuple[str, str]]) -> float | None:
    """None where chance alone would give full agreement."""
    first, second = Counter(pair[0] for pair in pairs), Counter(pair[1] for pair in pairs)
    by_chance, total = sum(first[label] * second[label] for label in first), len(pairs)
    alike = sum(one == other for one, other in pairs)
    return None if by_chance == total**2 else (alike * total - by_chance) / (total**2 - by_chance)


def _beta_quantile(probability: float, a: float, b: float) -> float:
    low, high = 0.0, 1.0
    for _ in range(44):
        middle = (low + high) / 2
        low, high = (middle, high) if _beta_cdf(middle, a, b) < probability else (low, middle)
    return (low + high) / 2


def _beta_cdf(x: float, a: float, b: float) -> float:
    """By its continued fraction, which converges quickly left of the mean."""
    if x > (a + 1) / (a + b + 2):
        return 1 - _beta_cdf(1 - x, b, a)
    fraction, above, below = 1.0, 1.0, 0.0
    for step in range(1, 100_000):
        m = step // 2
        term = x * (-(a + m) * (a + b + m) if step % 2 else m * (b - m)) / ((a + step - 1) * (a + step))
        above, below = 1 + term / above, 1 / (1 + term * below)
        fraction *= above * below
        if abs(above * below - 1) < 1e-14:
            break
    return exp(lgamma(a + b) - lgamma(a) - lgamma(b) + a * log(x) + b * log1p(-x)) / (a * fraction)
