"""The window test, against scipy and exact enumeration."""

import numpy as np
import pytest
from scipy import stats

from dedrift.stats.window_test import SHARES, Split, log_e_bound, log_e_value, log_odds, odds_terms
from dedrift.stats.wobble import block_covariance

DESIGNS = [(1, 1), (3, 2), (3, 15), (21, 7), (231, 14), (1400, 900)]


def outcomes(before, window, total):
    late = np.arange(max(total - before, 0), min(total, window) + 1.0)
    return Split(
        np.array(float(total)), np.array(before + window + 0.0), late, np.array(window + 0.0)
    )


def totals(before, window):
    return sorted({*range(min(before + window, 12)), *range(0, before + window + 1, 37)})


@pytest.mark.parametrize(("before", "window"), DESIGNS)
@pytest.mark.parametrize("share", SHARES)
def test_the_mean_is_one_given_any_total(before, window, share):
    for total in totals(before, window):
        split = outcomes(before, window, total)
        logs = stats.hypergeom.logpmf(split.late_events, before + window, total, window)
        logs += log_e_value(split, log_odds(split, share))
        assert np.exp(logs).sum() == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize(("before", "window"), DESIGNS[:-1])
def test_it_is_the_ratio_of_fishers_noncentral_law_to_the_central_one(before, window):
    for total in totals(before, window)[1:]:
        split = outcomes(before, window, total)
        odds, table = log_odds(split, 0.2), (before + window, total, window)
        tilted = stats.nchypergeom_fisher.pmf(split.late_events, *table, float(np.exp(odds)))
        central = stats.hypergeom.pmf(split.late_events, *table)
        assert np.exp(log_e_value(split, odds)) * central == pytest.approx(tilted, abs=1e-7)


@pytest.mark.parametrize(("before", "window"), DESIGNS)
def test_the_bound_is_never_below_the_e_value(before, window):
    for total in totals(before, window):
        split = outcomes(before, window, total)
        odds = log_odds(split, SHARES[:, None])
        assert (log_e_bound(split, odds) >= log_e_value(split, odds) - 1e-6).all()


def test_a_clean_history_earns_nearly_all_that_fishers_test_could():
    split = Split(*np.array([[14.0], [245], [14], [14]]))
    most = -np.log(stats.fisher_exact([[14, 0], [0, 231]], "greater").pvalue)
    assert most - 2 < log_e_value(split, log_odds(split, 0.9)) <= most


def test_the_odds_are_longer_the_steadier_a_canary_is():
    split = Split(np.array([0.0, 10, 100, 500]), *np.array([1000.0, 0, 10]))
    assert (np.diff(log_odds(split, 0.1)) < 0).all()


def test_one_table_has_its_own_odds_ratio():
    rises, falls = odds_terms(Split(*np.array([9.0, 30, 6, 10])))
    assert rises / falls == pytest.approx(stats.fisher_exact([[6, 4], [3, 17]]).statistic)


@pytest.mark.parametrize("phi", [0, 0.6, 0.97])
def test_blocks_covary_as_the_means_of_their_cycles_do(phi):
    start, end = np.array([-9, -2, 0, 4, 5, 5]), np.array([-5, 0, 4, 5, 6, 6])
    cycles = np.arange(-9, 6)
    means = ((start[:, None] <= cycles) & (cycles < end[:, None])) / (end - start)[:, None]
    expected = means @ phi ** np.abs(cycles - cycles[:, None]) @ means.T
    assert block_covariance(start, end, phi) == pytest.approx(expected)
