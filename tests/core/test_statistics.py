import numpy
import pytest
from scipy import stats
from statsmodels.stats.inter_rater import cohens_kappa as reference_kappa

from carnet.features.comparisons.statistics import cohens_kappa, mean_of

DRAWS = 1500
# Two standard errors of the simulation below the stated 95%.
LEAST_COVERAGE = 0.95 - 2 * (0.95 * 0.05 / DRAWS) ** 0.5


def coverage(samples, truth, least=0):
    distinct, counts = numpy.unique(numpy.sort(samples), axis=0, return_counts=True)
    means = [mean_of(sample.tolist(), least=least) for sample in distinct]
    return sum(count for mean, count in zip(means, counts, strict=True) if mean.low <= truth <= mean.high) / DRAWS


@pytest.mark.parametrize(("passed", "cases"), [(0, 1), (1, 1), (0, 10), (2, 40), (17, 40), (40, 40), (51_234, 100_000)])
def test_the_interval_of_a_rate_is_scipys_exact_one(passed, cases):
    mean = mean_of([1.0] * passed + [0.0] * (cases - passed))

    assert mean.value == passed / cases
    assert (mean.low, mean.high) == pytest.approx(stats.binomtest(passed, cases).proportion_ci(), abs=1e-8)


def test_kappa_agrees_with_statsmodels_and_is_undefined_for_a_single_label():
    table = [[20, 5, 1], [10, 15, 0], [2, 3, 9]]
    pairs = [(str(row), str(column)) for row in range(3) for column in range(3) for _ in range(table[row][column])]

    assert cohens_kappa(pairs) == pytest.approx(reference_kappa(numpy.array(table)).kappa)
    assert cohens_kappa([("held", "held")] * 5) is None


def test_with_many_cases_a_paired_difference_has_the_t_interval():
    differences = numpy.random.default_rng(0).choice([-1, -0.5, 0, 0.5, 1], 5000, p=[0.1, 0.1, 0.4, 0.2, 0.2])

    mean = mean_of(differences.tolist(), least=-1)

    assert (mean.low, mean.high) == pytest.approx(stats.ttest_1samp(differences, 0).confidence_interval(), abs=5e-4)


def test_cases_that_all_tie_do_not_give_an_interval_of_no_width():
    mean = mean_of([0.0] * 20, least=-1)

    assert (mean.low, mean.high) == pytest.approx((-0.168, 0.168), abs=1e-3)


@pytest.mark.parametrize("cases", [3, 10, 40])
@pytest.mark.parametrize("rate", [0.01, 0.1, 0.5, 0.97])
@pytest.mark.parametrize(("repeats", "likeness"), [(1, 1), (5, 0.2), (5, 20)])
def test_the_interval_of_a_rate_covers_however_alike_the_repeats_of_a_case_are(cases, rate, repeats, likeness):
    random = numpy.random.default_rng(1)
    chances = random.beta(rate * likeness, (1 - rate) * likeness, (DRAWS, cases))

    assert coverage(random.binomial(repeats, chances) / repeats, rate) >= LEAST_COVERAGE


@pytest.mark.parametrize("cases", [3, 10, 40, 200])
@pytest.mark.parametrize(
    ("worse", "better"), [(0.01, 0), (0.09, 0), (0.05, 0.05), (0.3, 0.02), (0.5, 0.5), (0.97, 0.01)]
)
def test_the_interval_of_a_paired_difference_covers(cases, worse, better):
    differences = numpy.random.default_rng(2).choice(
        [-1.0, 1, 0], (DRAWS, cases), p=[worse, better, 1 - worse - better]
    )

    assert coverage(differences, better - worse, least=-1) >= LEAST_COVERAGE


@pytest.mark.parametrize("cases", [5, 30])
def test_a_difference_covers_when_a_few_cases_hold_the_whole_effect_in_all_their_repeats(cases):
    random = numpy.random.default_rng(3)
    is_fragile = random.random((DRAWS, cases)) < 0.08
    before, after = random.binomial(4, 0.95, (DRAWS, cases)), random.binomial(4, numpy.where(is_fragile, 0, 0.95))

    assert coverage((after - before) / 4, -0.08 * 0.95, least=-1) >= LEAST_COVERAGE


def test_intervals_are_not_merely_wide():
    samples = numpy.random.default_rng(4).choice([-1.0, 1, 0], (DRAWS, 200), p=[0.3, 0.1, 0.6])

    assert coverage(samples, -0.2, least=-1) < 0.975
