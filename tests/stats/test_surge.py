"""The surge e-value, against scipy and exact enumeration."""

from itertools import product

import numpy as np
import pytest
from scipy import stats

from dedrift.baseline.groups import Groups
from dedrift.baseline.table import Layout
from dedrift.engines.anytime.look import STEADY, SURGES, Look, rows
from dedrift.engines.anytime.steady import LOOK_SHARES
from dedrift.stats.changepoint import log_onset_prior
from dedrift.stats.surge import Tally, log_e_value


@pytest.mark.parametrize(("before", "window"), [(3, 2), (21, 14), (231, 14), (1400, 112)])
@pytest.mark.parametrize("surged", SURGES)
def test_the_mean_is_at_most_one_given_any_total(before, window, surged):
    for total in range(min(before + window, 130)):
        late = np.arange(max(total - before, 0), min(total, window) + 1.0)
        sides = Tally(total - late, np.array(float(before))), Tally(late, np.array(float(window)))
        e = np.exp(log_e_value(*sides, np.array(STEADY), np.array(surged)))
        assert stats.hypergeom.pmf(late, before + window, total, window) @ e <= 1 + 1e-7


def test_a_clean_history_earns_nearly_all_that_fishers_test_could():
    sides = Tally(np.array(0.0), np.array(231.0)), Tally(np.array(14.0), np.array(14.0))
    most = -np.log(stats.fisher_exact([[14, 0], [0, 231]], "greater").pvalue)
    assert most - 1 < log_e_value(*sides, np.array(STEADY), np.array(0.9)) <= most


def test_a_look_has_mean_at_most_one_for_unlike_canaries_at_every_scope():
    """Two canaries, two answers a cycle, and every history of four cycles."""
    counts = np.array(list(product(range(3), repeat=8)), float).T.reshape(4, 2, -1)
    history = rows(counts, np.full_like(counts, 2))
    groups = Groups(Layout(("a", "b"), ("f",), np.zeros(2, int), ("refusal",)))
    look = Look(groups, history[:, 3], history[:, :3], np.array([2, 3]))
    for rates in product([0.001, 0.05, 0.4, 0.95], repeat=2):
        chances = stats.binom.pmf(counts, 2, np.array(rates)[:, None]).prod(axis=(0, 1))
        assert (np.exp(look.log_e_value) @ chances <= 1 + 1e-7).all()


def test_the_looks_share_one_budget():
    assert sum(LOOK_SHARES) * sum(np.exp(log_onset_prior(n)) for n in range(100_000)) <= 1
