"""The e-processes and e-BH, against enumeration, brute force and scipy."""

from itertools import combinations, product

import numpy as np
import pytest
from dedrift.stats.changepoint import CANDIDATES, WOBBLES, Scores, StepFilter, log_onset_prior
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from dedrift import DedriftError, tilt_from_materiality
from dedrift.stats import binomial_step, changepoint, frozen_cp, rate_scores, twosample
from dedrift.stats.ebh import e_bh
from dedrift.stats.special import log_gamma
from dedrift.stats.twosample import Counts

TILTS = [1.5, 2.0, 3.0]


def counts(successes, trials):
    successes = np.asarray(successes, float)
    return Counts(successes, trials - successes)


def test_log_gamma_agrees_with_scipy():
    x = np.geomspace(1e-3, 1e12, 500)
    assert log_gamma(x) == pytest.approx(special.gammaln(x), rel=1e-13, abs=1e-10)


@given(st.lists(st.tuples(st.floats(0.01, 500), st.floats(0.1, 1)), min_size=1, max_size=6))
def test_e_bh_rejects_the_largest_set_that_pays_for_itself(processes):
    wealth, weight = np.array(processes).T
    threshold = weight.sum() / (0.0513 * weight)
    everyone = range(len(wealth))
    sets = [s for k in everyone for s in combinations(everyone, k + 1)]
    paying = [s for s in sets if all(wealth[i] * len(s) >= threshold[i] for i in s)]
    rejected = e_bh(np.log(wealth), np.log(threshold))
    assert tuple(np.flatnonzero(rejected)) == max(paying, key=len, default=())


def test_twosample_is_the_published_formula():
    s, f, s1, f1, s0, f0 = np.random.default_rng(0).integers(0, 300, (6, 50)).astype(float)
    a1, b1, ap, bp = 1 + s1, 1 + f1, 1 + s0 + s1, 1 + f0 + f1
    beta = special.betaln
    expected = beta(s + a1, f + b1) - beta(a1, b1) - beta(s + ap, f + bp) + beta(ap, bp)
    found = twosample.log_e_value(Counts(s, f), Counts(s1, f1), Counts(s0, f0))
    assert found == pytest.approx(expected, abs=1e-9)


def twosample_null_mean(p, trials):
    golden, later = np.arange(106)[:, None], np.arange(trials + 1)
    log_e = twosample.log_e_value(counts(later, trials), counts(0, 0), counts(golden, 105))
    chances = stats.binom.pmf(golden, 105, p) * stats.binom.pmf(later, trials, p)
    return (chances * np.exp(log_e)).sum()


def test_twosample_has_mean_one_over_its_prior_but_not_at_each_rate():
    assert twosample_null_mean(0.5, 21) == pytest.approx(1.20, abs=0.005)
    assert twosample_null_mean(0.5, 210) == pytest.approx(1.50, abs=0.005)
    nodes, weights = np.polynomial.legendre.leggauss(64)
    means = [twosample_null_mean((node + 1) / 2, 21) for node in nodes]
    assert weights @ means / 2 == pytest.approx(1)


def test_a_cycle_without_trials_is_a_bet_of_exactly_one():
    nothing = counts([0], 0)
    assert twosample.log_e_value(nothing, counts([7], 40), counts([3], 105)) == 0
    assert frozen_cp.log_e_value(nothing, np.array([0.1]), np.array([0.4]), TILTS) == 0


@pytest.mark.parametrize("successes", [0, 1, 30, 105])
def test_clopper_pearson_agrees_with_scipy(successes):
    expected = stats.binomtest(successes, 105).proportion_ci(1 - 0.02 / 28, "exact")
    found = frozen_cp.clopper_pearson(counts(successes, 105), np.array(0.02 / 28))
    assert found == pytest.approx(tuple(expected))


@pytest.mark.parametrize(("low", "high"), [(0.15, 0.47), (0.0, 0.07), (0.9, 1.0)])
def test_frozen_cp_takes_the_least_over_its_interval_and_is_valid_throughout(low, high):
    s, p = np.arange(22), np.linspace(low, high, 4001)[:, None]
    found = np.exp(frozen_cp.log_e_value(counts(s, 21), np.array(low), np.array(high), TILTS))
    grid = [*TILTS, *(1 / tilt for tilt in TILTS)]
    mixture = np.mean([psi**s / (1 - p + psi * p) ** 21 for psi in grid], axis=0)
    assert found == pytest.approx(mixture.min(axis=0), rel=1e-6)
    assert (stats.binom.pmf(s, 21, p) @ found).max() <= 1
    if low == 0.15:
        assert (found < 0.99 * np.minimum(mixture[0], mixture[-1])).any()


def test_tilt_from_materiality():
    assert tilt_from_materiality(0.05, 5) == pytest.approx((0.1 / 0.9) / (0.05 / 0.95))
    with pytest.raises(DedriftError, match="no odds ratio"):
        tilt_from_materiality(0.95, 10)


def exact_wealth(paths, trials):
    """After each cycle but the first, which is golden. Every onset is a candidate."""
    sums = np.cumsum(paths, axis=1).T
    for t in range(1, len(sums)):
        before = counts(sums[:t], trials * np.arange(1, t + 1)[:, None])
        prior = np.array([log_onset_prior(cycle) for cycle in range(t)])[:, None]
        prior -= special.logsumexp([log_onset_prior(cycle) for cycle in range(len(sums) - 1)])
        yield np.exp(binomial_step.log_wealth(before, counts(sums[t], trials * (t + 1)), prior))


@pytest.mark.parametrize(("trials", "cycles"), [(1, 11), (2, 7), (7, 4)])
def test_the_exact_wealth_has_mean_at_most_one_at_every_rate_and_stopping_rule(trials, cycles):
    paths = np.array(list(product(range(trials + 1), repeat=cycles)))
    wealth = list(exact_wealth(paths, trials))
    for p in np.linspace(0, 1, 21):
        chances = stats.binom.pmf(np.arange(trials + 1), trials, p)
        best = wealth[-1].reshape([trials + 1] * cycles)
        for earlier in wealth[-2::-1]:  # backward induction finds the best time to stop
            best = best @ chances
            best = np.maximum(best, earlier.reshape(*best.shape, -1)[..., 0])
        while best.ndim:
            best = best @ chances
        assert best <= 1


def test_the_exact_wealth_is_valid_for_unlike_canaries():
    paths = np.array(list(product(range(3), repeat=6)))
    *_, wealth = exact_wealth(paths, 2)
    for p, q in product(np.linspace(0, 1, 6), repeat=2):
        chances = np.convolve([1 - p, p], [1 - q, q])
        assert chances[paths].prod(axis=1) @ wealth <= 1


def test_the_priors_sum_to_at_most_one():
    onsets = sum(np.exp(log_onset_prior(cycle)) for cycle in range(100_000))
    assert 0.98 < onsets + changepoint._TREND_PRIOR <= 1
    assert sum(wobble.prior for wobble in WOBBLES) == pytest.approx(1)
    assert sum(chance for _, chance in changepoint._STEPS) == 1


def test_the_filters_give_the_ratio_of_gaussian_densities():
    rng = np.random.default_rng(1)
    golden, size, unit = 3, 3 + CANDIDATES + 3, 0.2
    variance = rng.uniform(0.01, 0.05, size)
    x = 5 + rng.normal(0, variance**0.5) + 0.5 * (np.arange(size) > 6)
    seen = np.arange(size) != 5
    cycles = [Scores(*np.atleast_1d(*row, unit)) for row in zip(seen, x, variance, strict=True)]
    process = StepFilter(cycles[:golden], WOBBLES, np.array([0]))
    for number, scores in enumerate(cycles[golden:]):
        process.open(number, scores.present)
        found = process.update(number, scores)

    time = np.arange(size) - golden
    differences = np.diff(np.eye(size)[seen], axis=0)  # which leave the level out

    def density(wobble, change):
        lasting = wobble.phi ** np.abs(time - time[:, None])
        covariance = np.diag(variance) + (unit * wobble.sigma) ** 2 * lasting
        covariance = differences @ (covariance + np.outer(change, change)) @ differences.T
        return stats.multivariate_normal.pdf(differences @ x, cov=covariance)

    shapes = [(np.exp(log_onset_prior(onset)), time >= onset) for onset in process.onsets[:-1, 0]]
    shapes.append((changepoint._TREND_PRIOR, np.maximum(time + 1, 0) / changepoint._TREND_CYCLES))
    mixture = sum(
        wobble.prior * prior * chance * density(wobble, deviation * shape)
        for wobble in WOBBLES
        for prior, shape in shapes
        for deviation, chance in changepoint._STEPS
    )
    null = max(density(wobble, 0 * time) for wobble in WOBBLES)
    assert found[0] == pytest.approx(np.log(mixture / null), abs=1e-3)


@pytest.mark.parametrize(("trials", "rate"), [(1, 0.3), (7, 0.1), (21, 0.02), (126, 0.075)])
def test_a_rates_score_has_about_the_stated_variance(trials, rate):
    successes = np.arange(trials + 1)
    score = rate_scores.arcsine(successes / trials, trials)
    chances = stats.binom.pmf(successes, trials, rate)
    exact = chances @ score**2 - (chances @ score) ** 2
    assert rate_scores.variance(np.array(rate), trials, 1) == pytest.approx(exact, rel=0.25)
