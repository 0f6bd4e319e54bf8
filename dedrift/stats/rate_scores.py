"""A rate as a score that is nearly normal: the arcsine transform (Anscombe, 1948)."""

import numpy as np

from dedrift.stats.arrays import Floats

_OFFSET = 0.25
_LEAST_VARIANCE = 0.2  # of 1 / trials, where events are so rare that the score hardly ever moves
_WOBBLE = 0.25  # the largest ordinary wobble, on the probit scale


def rate_scores(rate: Floats, trials: Floats, usual: Floats) -> tuple[Floats, Floats, Floats]:
    """The score; and its variance and unit of wobble, given the `usual` rate."""
    score = 2 * np.arcsin(np.sqrt((rate * trials + _OFFSET) / (trials + 2 * _OFFSET)))
    spread = usual * (1 - usual)
    variance = np.minimum(_LEAST_VARIANCE / trials + 2 * spread, 1 / trials)
    slope = 0.8 * (4 * spread) ** 0.31  # of the score against the probit; a fit, good to 0.03
    return score, variance, _WOBBLE * slope
