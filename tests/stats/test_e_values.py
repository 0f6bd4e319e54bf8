"""The e-processes and e-BH, against enumeration, brute force and scipy."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from dedrift import DedriftError, tilt_from_materiality
from dedrift.stats import frozen_cp, twosample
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
