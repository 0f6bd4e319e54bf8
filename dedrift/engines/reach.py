"""How large a fall in a rate each engine would have found, at least nine times in ten.

A fall is spread over the suite: each good answer goes bad with the same chance. Simulating the
engines takes too long for a routine check, so their power is worked out here. For the surges that
is the mean and variance of their own evidence. For steps, in both engines, it is a normal
approximation whose constants were fitted by simulation. docs/fixed.md has how well both hold.
"""

from dataclasses import dataclass
from math import comb, log
from statistics import median  # numpy's imports its masked arrays, which slows every check

import numpy as np

from dedrift.engines.anytime.look import FLAKY, FOLD, STEADY, SURGES
from dedrift.engines.anytime.steady import LOOK_SHARES, WINDOWS
from dedrift.engines.anytime.weights import SURGE_SHARE
from dedrift.stats import surge
from dedrift.stats.arrays import Bools, Floats
from dedrift.stats.changepoint import log_onset_prior
from dedrift.stats.special import log_gamma
from dedrift.stats.surge import Tally

_FALLS = np.geomspace(0.005, 1, 100)  # the chances tried
_SURE = 1.7  # deviations to spare: more than nine in ten need, since the rates are only estimated
# The failure rates that a canary may have, and quantiles of its count of bad cycles.
_KINDS = np.array([0.0005, 0.002, 0.005, 0.01, 0.02, 0.04, 0.08, 0.16, 0.3, 0.5, 0.75, 0.98])
_QUANTILES = np.array([-1.53, -0.89, -0.49, -0.16, 0.16, 0.49, 0.89, 1.53])
_SUITE_SHARE = 0.5  # of a rate's budget for surges, on its bad side
_LEAP = 0.58  # a fall that anytime mode takes for no wobble, with something to spare


@dataclass(frozen=True)
class Habits:
    """One rate's record, with an entry for each canary that is watched on it."""

    bad: Floats  # in the golden and the latest cycles
    answers: Floats
    each: Floats  # answers in a cycle
    wobble: float  # the variance of a cycle's mean, beyond that of sampling
    golden: int  # cycles
    watched: int  # cycles since, up to the newest

    @property
    def good(self) -> float:
        return float(np.average(1 - self.bad / self.answers, weights=self.each))

    def variance(self, falls: Floats) -> Floats:
        """Of one answer about its own canary's rate, after each fall."""
        right = self.answers - self.bad
        both = right * (right - 1) / np.maximum(self.answers * (self.answers - 1), 1)
        both = np.where(self.answers > 1, both, self.good**2)
        twice = min(float(np.average(both, weights=self.each)), self.good)
        variance: Floats = self.good * (1 - falls) - twice * (1 - falls) ** 2
        return np.maximum(variance, 0)


def anytime_fall(habits: Habits, cycles: int, budget: float, gate: float) -> float | None:
    """For a fall that began so many cycles ago. `budget` is the rate's part of alpha."""
    size, before = habits.each.sum(), habits.golden + habits.watched - cycles
    halfway = habits.variance(_FALLS / 2)
    noise = np.sqrt((halfway / size + habits.wobble) * (1 / cycles + 1 / before))
    # The filter must tell a step from the wobble that it allows for, which history narrows.
    allowed = 0.1 * (4 * halfway) ** 0.8 * max(13 * before**-0.4, 1.9)
    deviations = np.sqrt(2 * (-log(budget) - log_onset_prior(habits.watched))) + _SURE + 0.5
    stepped = np.minimum(np.hypot(allowed, deviations * noise), np.maximum(_LEAP, 6 * noise))
    found = (habits.good * _FALLS >= stepped) | _surged(habits, cycles, budget)
    return _least(habits, found, gate + _spare(habits, cycles))


def fixed_fall(habits: Habits, level: float, window: int, gate: float) -> float | None:
    """For a fall in the newest cycle. `level` is `fdr_q`, and `window` the rolling window."""
    size, past = habits.each.sum(), habits.golden + habits.watched - 1
    reference = max(min(window, past), habits.golden)
    pooled = habits.variance(_FALLS / 8) / size
    allowed = pooled * (0.1 + 3 / (1 + past / 8)) + 1.5 * habits.wobble
    needed = np.sqrt(2 * log(8 / level) * (pooled + allowed) * (1 + 1 / reference))
    sampling = (habits.variance(_FALLS) + habits.variance(0 * _FALLS) / reference) / size
    spare = _SURE * np.sqrt(sampling + habits.wobble * (1 + 1 / reference))
    return _least(habits, habits.good * _FALLS >= needed + spare, gate + spare)


def too_thin(habits: Habits, cycles: int, before: int, level: float) -> Bools:
    """The canaries that could fail outright for these cycles, and not stand out by themselves."""
    new, old = habits.each * cycles, habits.each * before
    bad = old * habits.bad / habits.answers
    # The chance that so many of its failures would all fall on its newest answers.
    terms = log_gamma(np.stack([bad + new, old, bad, old + new]) + 1)
    thin: Bools = terms[0] + terms[1] - terms[2] - terms[3] > log(level)
    return thin


def _spare(habits: Habits, cycles: int) -> Floats:
    """By how much the fall that is seen may surely come short of the true one."""
    spare: Floats = _SURE * np.sqrt(habits.good * _FALLS / habits.each.sum() / cycles)
    return spare


def _least(habits: Habits, found: Bools, material: Floats) -> float | None:
    """The smallest fall from which on every one is found, as a share of all answers."""
    found = found & (habits.good * _FALLS >= material)
    if not found[-1]:
        return None
    return habits.good * float(_FALLS[np.flatnonzero(~found).max(initial=-1) + 1])


def _surged(habits: Habits, cycles: int, budget: float) -> Bools:
    """For each fall, whether the suite's evidence of a surge would surely pass its threshold."""
    each, before = float(median(habits.each.tolist())), habits.golden + habits.watched - cycles

    def per_cycle(rate: Floats) -> Floats:
        chance: Floats = 1 - (1 - rate) ** each
        return chance

    # Kinds x quantiles, by the square root, which makes a count nearly normal.
    root = np.sqrt(before * per_cycle(_KINDS)[:, None] + 1 / 8) + _QUANTILES / 2
    old = np.minimum(np.floor(np.maximum(root, 0) ** 2 + 1 / 4), before)[..., None]
    new = np.arange(cycles + 1.0)
    old, every = np.broadcast_arrays(old, new)
    evidence = surge.log_e_value(
        Tally(old, np.full(old.shape, float(before))),
        Tally(every, np.full(old.shape, float(cycles))),
        per_cycle(np.array(STEADY)),
        per_cycle(SURGES)[:, None, None, None],
    ) * (old + every > 0)
    chance = per_cycle(1 - (1 - _KINDS) * (1 - _FALLS[:, None]))[..., None]
    ways = np.array([comb(cycles, bad) for bad in range(cycles + 1)])
    law = ways * chance**new * (1 - chance) ** (cycles - new)
    mean, square = (np.einsum("fkn,skn->fsk", law, (evidence**n).mean(axis=2)) for n in (1, 2))
    canaries = _kinds(habits)
    surely = mean @ canaries - _SURE * np.sqrt(np.maximum(square - mean**2, 0) @ canaries)
    weight = budget * SURGE_SHARE * LOOK_SHARES[0] * _SUITE_SHARE / len(WINDOWS) / len(SURGES)
    found: Bools = surely.max(axis=1) >= -log(weight) - log_onset_prior(habits.watched)
    steady = _KINDS * before * each <= np.maximum(FLAKY * before * each, 1)
    usual = (canaries * _KINDS)[steady].sum() / max(canaries[steady].sum(), 1e-9)
    manifold = habits.good * _FALLS >= (FOLD + 2) * usual + _spare(habits, cycles)
    surged: Bools = np.logical_or.accumulate(found) & manifold
    return surged


def _kinds(habits: Habits) -> Floats:
    """How many canaries have each failure rate, by expectation-maximisation from an even start."""
    pairs, counts = np.unique(np.stack([habits.bad, habits.answers]), axis=1, return_counts=True)
    bad, answers = pairs[..., None]
    fit = bad * np.log(_KINDS) + (answers - bad) * np.log1p(-_KINDS)
    likelihood, canaries = np.exp(fit - fit.max(axis=1, keepdims=True)), np.ones(len(_KINDS))
    for _ in range(20):
        joint = likelihood * (canaries + 1e-9)
        canaries = counts @ (joint / joint.sum(axis=1, keepdims=True))
    return canaries
