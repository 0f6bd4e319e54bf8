"""A rate as a score that is nearly normal: the arcsine transform (Anscombe, 1948)."""

import numpy as np

from dedrift.stats.arrays import Floats

_OFFSET = 0.25
_LEAST_VARIANCE = 0.5  # of 1 / trials
_WOBBLE = 0.25  # the largest ordinary wobble, on the probit scale
_OVERSHOOT = 2.0  # the recent rate lags behind the true one


def arcsine(rate: Floats, trials: Floats) -> Floats:
    score: Floats = 2 * np.arcsin(np.sqrt((rate * trials + _OFFSET) / (trials + 2 * _OFFSET)))
    return score


def variance(usual: Floats, trials: Floats, alike: Floats) -> Floats:
    """Of the score. `alike` is the share of the binomial variance left by unlike canaries."""
    return _fullness(usual, trials, alike) / trials


def wobble_unit(usual: Floats, recent: Floats, trials: Floats, alike: Floats) -> Floats:
    """How far the largest ordinary wobble moves the score.

    A rare event's rate wobbles further up than down, so the unit grows while the rate is high.
    """
    rare = np.minimum(usual, 1 - usual)
    rise = np.maximum(np.minimum(recent, 1 - recent) - rare, 0)
    rare = np.minimum(rare + _OVERSHOOT * rise * sparseness(usual, trials), 0.5)
    slope = 0.8 * (4 * rare * (1 - rare)) ** 0.325  # of the arcsine against the probit, within 0.03
    unit: Floats = _WOBBLE * slope * np.sqrt(_fullness(rare, trials, alike))
    return unit


def sparseness(usual: Floats, trials: Floats) -> Floats:
    """From 1 where events are rare to nearly 0 at two a cycle: how far from normal the score is."""
    sparse: Floats = np.exp(-(1.7 * trials + 0.5) * np.minimum(usual, 1 - usual))
    return sparse


def _fullness(rate: Floats, trials: Floats, alike: Floats) -> Floats:
    """The score's variance as a share of 1 / trials."""
    share: Floats = (1 - sparseness(rate, trials)) * alike
    return np.maximum(share, _LEAST_VARIANCE)
