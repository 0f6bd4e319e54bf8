from itertools import pairwise, product

import numpy as np
import pytest
from scipy import stats

from dedrift.stats import cycle_effect
from dedrift.stats.cycle_effect import KINDS, contrast_variance, log_evidence, posterior

SIGMA, PHI, PRIOR = KINDS.T


def wobble_covariance(cycles, sigma, phi):
    return sigma**2 * phi ** np.abs(np.subtract.outer(cycles, cycles))


def test_the_posterior_agrees_with_a_sum_over_every_set_of_jumps():
    means = np.array([0.3, -1.2, 0.8, 2.0, np.nan, 9.0, 7.5, 8.1])
    noise = np.linspace(0.5, 1.5, 8)

    def segment(start, stop, sigma, phi):
        seen = [cycle for cycle in range(start, stop) if cycle != 4]
        covariance = wobble_covariance(seen, sigma, phi) + np.diag(noise[seen]) + (9 + 4) ** 2
        return stats.multivariate_normal(cov=covariance).pdf(means[seen]) if seen else 1

    expected = np.zeros(len(KINDS))
    for jumps in product([False, True], repeat=4):
        edges = [0, 3, *(4 + np.flatnonzero(jumps)), 8]
        chance = np.where(jumps, cycle_effect.JUMP_CHANCE, 1 - cycle_effect.JUMP_CHANCE).prod()
        for kind, (sigma, phi, prior) in enumerate(KINDS):
            parts = [segment(start, stop, sigma, phi) for start, stop in pairwise(edges)]
            expected[kind] += prior * chance * np.prod(parts)
    found = posterior(log_evidence(means[None], noise[None], steady=3))[0]
    assert found == pytest.approx(expected / expected.sum(), abs=1e-4)


def test_a_step_is_not_learned_as_wobble_but_scatter_is():
    rng = np.random.default_rng(0)
    quiet = rng.normal(0, 0.3, 35)
    step, spell, scatter = np.arange(35) >= 20, np.arange(35) // 10 == 1, rng.normal(0, 7, 35)
    means = np.stack([quiet + 20 * step, quiet + 20 * spell, quiet + scatter])
    deviation = posterior(log_evidence(means, np.full(means.shape, 0.09), steady=5)) @ SIGMA
    assert (deviation[:2] < 0.5).all()
    assert deviation[2] == pytest.approx(7, abs=2)


def test_contrast_variance_is_the_quadratic_form():
    contrast = np.array([-0.5, -0.5, 0, 0, 1])
    expected = [contrast @ wobble_covariance(range(5), s, p) @ contrast for s, p, _ in KINDS]
    assert contrast_variance(contrast) == pytest.approx(expected)
