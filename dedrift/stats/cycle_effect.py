"""How far whole cycles move with nothing wrong, learned from series that may hold regressions.

A cycle's mean is a level, plus an AR(1) wobble, plus sampling noise of known variance. Now and then
the level jumps. Summing over where it jumped (Adams and MacKay, Bayesian online changepoint
detection) gives the likelihood of each kind of wobble, so a step is explained as a step, and does
not widen the allowance. Everything is in units of a scale that the caller chooses.
"""

from math import erfc

import numpy as np

from dedrift.stats.arrays import Floats

# Deviation, lag-1 correlation and prior weight. Up to 2 is ordinary, and more needs evidence.
KINDS = np.array(
    [
        (0.0, 0.0, 0.23),
        (0.5, 0.0, 0.05),
        (1.0, 0.0, 0.05),
        (2.0, 0.0, 0.45),
        (3.5, 0.0, 0.02),
        (6.0, 0.3, 3e-4),
        (10.0, 0.3, 5e-5),
        (20.0, 0.3, 1e-5),
        (50.0, 0.3, 1e-6),
        (1.0, 0.9, 0.03),
        (2.0, 0.9, 0.17),
        (5.0, 0.9, 1e-3),
        (9.0, 0.9, 5e-4),
        (16.0, 0.9, 1e-4),
        (30.0, 0.9, 1e-5),
    ]
)
_SIGMA, _PHI, _PRIOR = KINDS.T
_SLIGHT = _SIGMA == 0.5
JUMP_CHANCE = 0.05
_NO_JUMPS = 1e-12
_LEAST_NOISE = 1e-4
_FURTHEST = 1e4  # the filter would lose its precision beyond this
_erfc = np.vectorize(erfc, otypes=[float])


def normal_tail(shift: Floats, variance: Floats) -> Floats:
    """The chance that a centred normal variable exceeds `shift`. The variance may be zero."""
    tail: Floats = _erfc(shift / np.maximum(np.sqrt(2 * variance), 1e-150)) / 2
    return tail


def log_evidence(means: Floats, noise: Floats, steady: int) -> Floats:
    """Per series, the log likelihood of each kind of wobble.

    `means` and their variances `noise` are series x cycles, with NaN means where data is missing.
    The first `steady` cycles share one level. The others have levels of their own. One cycle alone
    can show nothing, and is taken to wobble slightly.
    """
    seen, means = ~np.isnan(means), np.clip(means, -_FURTHEST, _FURTHEST)
    reach = (np.max(np.abs(means), axis=1, where=seen, initial=0) + 4) ** 2
    noise = noise + _LEAST_NOISE
    evidence = _log_likelihood(means[:, :steady], noise[:, :steady], reach, _NO_JUMPS)
    evidence += _log_likelihood(means[:, steady:], noise[:, steady:], reach, JUMP_CHANCE)
    evidence[seen.sum(axis=1) < 2] = np.where(_SLIGHT, 0, -np.inf)
    return evidence


def posterior(evidence: Floats) -> Floats:
    """The probability of each kind of wobble, on the last axis."""
    weight: Floats = _PRIOR * np.exp(evidence - evidence.max(axis=-1, keepdims=True))
    weight /= weight.sum(axis=-1, keepdims=True)
    return weight


def contrast_variance(contrast: Floats) -> Floats:
    """Per kind of wobble, the variance that it gives to a weighted sum of consecutive cycles."""
    by_lag = np.correlate(contrast, contrast, "full")
    lags = np.abs(np.arange(1 - len(contrast), len(contrast)))
    variance: Floats = _SIGMA**2 * (_PHI[:, None] ** lags @ by_lag)
    return variance


def _log_likelihood(means: Floats, noise: Floats, reach: Floats, jump: float) -> Floats:
    """Series x kinds. One Kalman filter runs for each cycle at which the level may have begun."""
    series, cycles = means.shape
    shape = cycles, series, len(KINDS)
    level, wobble, covariance, log_weight = np.zeros((4, *shape))
    level_variance = np.broadcast_to(reach[:, None], shape).copy()
    wobble_variance = np.broadcast_to(_SIGMA**2, shape).copy()
    total = np.zeros(shape[1:])
    for cycle in range(cycles):
        live = slice(cycle + 1)
        log_weight[:cycle] += np.log1p(-jump)
        log_weight[cycle] = total + (np.log(jump) if cycle else 0)

        seen = ~np.isnan(means[:, cycle, None])
        with_level = level_variance[live] + covariance[live]
        with_wobble = wobble_variance[live] + covariance[live]
        variance = np.maximum(with_level + with_wobble, 0) + noise[:, cycle, None]
        precision = seen / variance
        error = np.where(seen, means[:, cycle, None], 0) - level[live] - wobble[live]
        pull = error * precision
        log_weight[live] -= (error * pull + seen * np.log(variance)) / 2

        level[live] += with_level * pull
        level_variance[live] -= with_level**2 * precision
        wobble[live] = _PHI * (wobble[live] + with_wobble * pull)
        covariance[live] = _PHI * (covariance[live] - with_level * with_wobble * precision)
        remaining = wobble_variance[live] - with_wobble**2 * precision
        wobble_variance[live] = _PHI**2 * remaining + (1 - _PHI**2) * _SIGMA**2

        peak = log_weight[live].max(axis=0)
        total = peak + np.log(np.exp(log_weight[live] - peak).sum(axis=0))
    return total
