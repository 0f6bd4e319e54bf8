from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from dedrift.stats.stratified import RankTest, quantiles, rank_scores, tail_scores


def rank_test(strata, scoring=rank_scores):
    """`strata` holds a pair of samples for each."""
    rows = [
        (number, value, side == 1)
        for number, samples in enumerate(strata)
        for side, sample in enumerate(samples)
        for value in sample
    ]
    stratum, values, second = map(np.array, zip(*rows, strict=True))
    return RankTest(stratum, values.astype(float), second, len(strata), scoring)


def p_value(strata, upward=True):
    return rank_test(strata).p_value(np.ones(len(strata), bool), upward=upward)


sample = st.lists(st.integers(0, 4), min_size=1, max_size=3)


@given(
    st.lists(st.tuples(sample, sample), min_size=1, max_size=3),
    st.sampled_from([rank_scores, tail_scores]),
)
def test_it_agrees_with_enumeration(strata, scoring):
    draws, observed = [], 0
    for first, second in strata:
        scores = scoring((stats.rankdata(first + second) - 0.5) / len(first + second))
        draws.append([sum(draw) for draw in combinations(scores, len(second))])
        observed += scores[len(first) :].sum()
    totals = np.array([sum(each) for each in product(*draws)])

    test, every = rank_test(strata, scoring), np.ones(len(strata), bool)
    assert test.p_value(every, upward=True) == pytest.approx(np.mean(totals >= observed))
    assert test.p_value(every, upward=False) == pytest.approx(np.mean(totals <= observed))
    assert test.excess.sum() == pytest.approx(observed - totals.mean())
    assert test.variance.sum() == pytest.approx(totals.var())
    extremes = [np.mean(totals == totals.max()), np.mean(totals == totals.min())]
    assert np.exp(test.log_least_p.sum(axis=1)) == pytest.approx(extremes)


@pytest.mark.parametrize(("before", "after"), [(0, 1), (0, 7), (3, 5), (20, 2), (30, 7)])
def test_one_stratum_of_rates_is_fishers_test(before, after):
    strata = [([1] * before + [0] * (30 - before), [1] * after + [0] * (7 - after))]
    table = [[after, 7 - after], [before, 30 - before]]
    for upward, side in ((True, "greater"), (False, "less")):
        assert p_value(strata, upward) == pytest.approx(
            stats.fisher_exact(table, side).pvalue, 1e-4
        )


def test_pairs_are_mcnemars_test():
    strata = [([0], [1])] * 17 + [([1], [0])] * 4 + [([1], [1])] * 50
    assert p_value(strata) == pytest.approx(stats.binomtest(17, 21, alternative="greater").pvalue)


def test_sixteen_distinct_values_are_the_mann_whitney_test():
    values = np.random.default_rng(1).normal(size=16)
    first, second = values[:10], values[10:] + 1
    expected = stats.mannwhitneyu(second, first, alternative="greater", method="exact").pvalue
    assert p_value([(first, second)]) == pytest.approx(expected)


def test_large_strata_keep_their_level_and_their_power():
    rng = np.random.default_rng(2)
    null = [p_value([(rng.normal(size=120), rng.normal(size=40))]) for _ in range(300)]
    assert stats.kstest(null, "uniform").pvalue > 0.01
    assert p_value([(rng.normal(size=3000), rng.normal(0.3, size=1000))]) < 1e-9


def test_quantiles_agree_with_numpy():
    rng = np.random.default_rng(3)
    group, values = rng.choice([0, 1, 3], 40), rng.normal(size=40)
    expected = [np.quantile(values[group == g], 0.9) if g != 2 else 0 for g in range(4)]
    assert quantiles(group, values, 0.9, 4) == pytest.approx(expected)
