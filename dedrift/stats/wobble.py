"""What is left of the evidence for a change, once whole cycles may move with nothing wrong.

Wobble is an AR(1) process of one of a few kinds. A kind explains some of the change, and so leaves
less evidence. But it must also fit how far neighbouring blocks of cycles lay apart (their Allan
variance), on each side of the change. What counts is the kind that explains most.

Arrays have blocks on the first axis, and kinds come before that.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dedrift.stats.arrays import Bools, Floats, Ints
from dedrift.stats.special import log_sum_exp

_OVERLAP = 0.75  # neighbouring differences share a block, so each counts for less than one
_WILDEST = 5.0  # the most that one difference can cost a kind, so that a blip is not a habit


class Wobble(NamedTuple):
    sigma: float  # the stationary deviation, in the series' unit of wobble
    phi: float
    credit: float  # added to the log evidence that it leaves
    ordinary: bool = True  # if not, it is allowed only where it fits the earlier cycles best


class Blocks(NamedTuple):
    level: Floats
    noise: Floats  # its variance from sampling
    mass: Floats  # its weight in a mean; 0 where there are no answers
    unit: Floats  # of wobble, at the level of its side of the change
    late: Bools


def block_covariance(start: Ints, end: Ints, phi: float) -> Floats:
    """Between the means of an AR(1) process over blocks of cycles, which are equal or apart.

    >>> block_covariance(np.array([0, 1]), np.array([1, 3]), 0.5)
    array([[1.   , 0.375],
           [0.375, 0.75 ]])
    """
    size = end - start
    edge = (1 - phi**size) / (1 - phi) / size
    gap = np.maximum(start[:, None] - end, start - end[:, None])
    within = (1 + phi - 2 * phi * edge) / (1 - phi) / size
    covariance: Floats = np.where(
        gap < 0, within, edge[:, None] * edge * phi ** np.maximum(gap + 1, 1)
    )
    return covariance


def discounted(evidence: Floats, shift: Floats, variance: Floats) -> Floats:
    """The log evidence for a `shift`, if wobble adds this `variance` to that of sampling."""
    left: Floats = evidence / (1 + 2 * evidence * variance / np.maximum(shift * shift, 1e-12))
    return left


def beyond_wobble(
    evidence: Floats, shift: Floats, series: Blocks, start: Ints, end: Ints, kinds: Sequence[Wobble]
) -> tuple[Floats, Floats]:
    """The log evidence that is left, and the deviation of the wobble that fits the early blocks.

    `shift`, like that deviation, is in units of wobble.
    """
    sides = [series.mass * ~series.late, series.mass * series.late]
    early, late = (mass / np.maximum(mass.sum(axis=0), 1e-12) for mass in sides)
    contrasts, jumps = {}, {}
    for phi in {kind.phi for kind in kinds}:
        covariance = block_covariance(start, end, phi)
        contrasts[phi] = ((covariance @ (late - early)) * (late - early)).sum(axis=0)
        own = np.diagonal(covariance)
        jumps[phi] = own[1:] + own[:-1] - 2 * np.diagonal(covariance, 1)
    wobble = np.array([kind.sigma**2 * jumps[kind.phi] for kind in kinds])
    variance = series.noise[1:] + series.noise[:-1] + wobble[:, :, None] * series.unit[1:] ** 2
    squares = np.minimum(np.diff(series.level, axis=0) ** 2 / (2 * variance), _WILDEST)
    costs = _OVERLAP * (squares + np.log(variance) / 2)
    fits = [-(costs * (mass[1:] * mass[:-1] > 0)).sum(axis=1) for mass in sides]

    prior = np.log(np.append(len(kinds), np.ones(len(kinds) - 1)) / (2 * len(kinds) - 1))[:, None]
    misfit = sum(log_sum_exp(fit + prior) - fit for fit in fits)
    explained = np.array([kind.sigma**2 * contrasts[kind.phi] for kind in kinds])
    best = (fits[0] + prior).argmax(axis=0)
    allowed = np.array([(n == best) | kind.ordinary for n, kind in enumerate(kinds)])
    credits = np.array([[kind.credit] for kind in kinds])
    left = discounted(evidence, shift, explained) + misfit + credits
    return np.where(allowed, left, np.inf).min(axis=0), np.array([kind.sigma for kind in kinds])[
        best
    ]


def arcsine(rate: Floats) -> Floats:
    """The scale on which the variance of a rate is one over its trials."""
    level: Floats = 2 * np.arcsin(np.sqrt(np.clip(rate, 0, 1)))
    return level


def probit_slope(level: Floats) -> Floats:
    """How far one probit moves a rate at this level of the arcsine scale, within 0.03."""
    slope: Floats = 0.8 * np.abs(np.sin(level)) ** 0.65
    return slope


def probit_density(rate: Floats) -> Floats:
    """Likewise on the scale of the rate itself."""
    level = arcsine(rate)
    return probit_slope(level) * np.sin(level) / 2
