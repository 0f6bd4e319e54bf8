"""A bet on tilted odds, which must win against every rate in a frozen confidence interval.

Clopper and Pearson (1934), The use of confidence or fiducial limits illustrated in the case of the
binomial.
"""

from collections.abc import Sequence

import numpy as np

from dedrift.errors import DedriftError
from dedrift.stats.arrays import Floats
from dedrift.stats.special import log_sum_exp
from dedrift.stats.twosample import Counts

_HALVINGS = 26  # the error in the minimum is the square of the error in its place


def tilt_from_materiality(p: float, points: float) -> float:
    """The odds ratio of moving the rate `p` by so many percentage points.

    >>> round(tilt_from_materiality(0.2, 30), 6)
    4.0
    """
    moved = p + points / 100
    if not (0 < p < 1 and 0 < moved < 1):
        raise DedriftError(
            f"A rate of {p:g} moved by {points:g} points has no odds ratio. Give a rate that lies"
            " strictly between 0 and 1, before and after the move."
        )
    return moved * (1 - p) / (p * (1 - moved))


def clopper_pearson(counts: Counts, gamma: Floats) -> tuple[Floats, Floats]:
    """The interval that misses the rate with a chance of at most `gamma`."""
    from scipy.special import betaincinv

    def lower(hits: Floats, misses: Floats) -> Floats:
        return np.where(hits > 0, betaincinv(np.maximum(hits, 1), misses + 1, gamma / 2), 0.0)

    return lower(counts.successes, counts.failures), 1 - lower(counts.failures, counts.successes)


def log_e_value(cycle: Counts, low: Floats, high: Floats, tilts: Sequence[float]) -> Floats:
    """The least, over the interval, of the mean likelihood ratio of the tilts and their inverses.

    Each ratio is convex in the rate, so their mean is: bisection on its slope finds the minimum.
    """
    trials = cycle.successes + cycle.failures
    grid = sorted({*tilts, *(1 / tilt for tilt in tilts)})
    psi = np.array(grid).reshape(-1, *[1] * trials.ndim)
    gain = cycle.successes * np.log(psi)

    def log_ratios(p: Floats) -> Floats:
        ratios: Floats = gain - trials * np.log1p((psi - 1) * p)
        return ratios

    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        ratios = log_ratios(middle)
        descent = np.exp(ratios - ratios.max(axis=0)) * (psi - 1) / (1 + (psi - 1) * middle)
        falling = descent.sum(axis=0) > 0
        low, high = np.where(falling, middle, low), np.where(falling, high, middle)
    least = np.minimum(log_sum_exp(log_ratios(low)), log_sum_exp(log_ratios(high)))
    return np.where(trials > 0, least - np.log(len(grid)), 0.0)
