"""An e-process for a step, at an unknown time, in a series that wobbles.

Null: score = level + wobble + noise, where the level is unknown, the noise has a known variance,
and the wobble is one of a few AR(1) processes. A Kalman filter for each gives its likelihood. A
step adds a known pattern to a filter's innovations, so two running sums give its Bayes factor
(Willsky and Jones, 1976). The wealth is the mixture over wobbles, onsets and steps, divided by the
likeliest null.

Arrays have channels on the last axis, wobbles before that, and candidate onsets before that.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dedrift.stats.arrays import Bools, Floats, Ints
from dedrift.stats.special import log_sum_exp


class Wobble(NamedTuple):
    sigma: float  # the stationary deviation, in the channel's unit of wobble
    phi: float
    prior: float


NO_WOBBLE = (Wobble(0.0, 0.0, 1.0),)
WOBBLES = (
    Wobble(0.0, 0.0, 0.79),
    Wobble(0.45, 0.0, 0.04),
    Wobble(1.0, 0.0, 0.04),
    Wobble(1.7, 0.2, 0.02),
    Wobble(4.0, 0.0, 0.01),
    Wobble(0.45, 0.9, 0.03),
    Wobble(1.0, 0.6, 0.02),
    Wobble(1.0, 0.9, 0.03),
    Wobble(1.0, 0.97, 0.01),
    Wobble(3.0, 0.7, 0.01),
)
CANDIDATES = 4  # onsets of a step. One more place, the last, is for a trend since the start.

# The step is normal, with one of these deviations, in deviations of one record, and these chances.
_STEPS = ((0.35, 0.75), (1.5, 0.25))
_ONSET_SCALE = 16
_TREND_PRIOR = 0.08
_TREND_CYCLES = 100  # a trend goes as far as a step in this many
_FLAT = 1e8  # the level's prior variance
_NOTHING = -1e4  # the log of no wealth


class Scores(NamedTuple):
    """One cycle. Where a channel is not `present`, the rest is ignored, but must be finite."""

    present: Bools
    score: Floats
    variance: Floats  # of the sampling noise
    unit: Floats  # of wobble


def log_onset_prior(cycle: int) -> float:
    """The log chance of a step at this cycle, from 0. With the trend's, the chances sum to 1."""
    later = (1 + cycle / _ONSET_SCALE) ** -0.5, (1 + (cycle + 1) / _ONSET_SCALE) ** -0.5
    return math.log((1 - _TREND_PRIOR) * (later[0] - later[1]))


def _observe(moments: Floats, scores: Scores) -> tuple[Floats, Floats, Floats, Floats]:
    """The Kalman update, in place. Returns the innovation, its variance and the two gains."""
    level, wobble, level_var, covariance, wobble_var = moments
    with_level, with_wobble = level_var + covariance, covariance + wobble_var
    variance = with_level + with_wobble + scores.variance
    surprise, precision = scores.score - level - wobble, scores.present / variance
    level_gain, wobble_gain = with_level * precision, with_wobble * precision
    level += level_gain * surprise
    wobble += wobble_gain * surprise
    level_var -= level_gain * with_level
    covariance -= level_gain * with_wobble
    wobble_var -= wobble_gain * with_wobble
    return surprise, variance, level_gain, wobble_gain


class StepFilter:
    """Learns from the `golden` cycles, then takes `open` and `update` once for each later one.

    `whole` gives each channel the one that it is part of, or itself. A part sees too little to tell
    how much it wobbles, so it also goes by what its whole has shown.
    """

    def __init__(self, golden: list[Scores], wobbles: tuple[Wobble, ...], whole: Ints) -> None:
        self._whole, self._is_part = whole, whole != np.arange(len(whole))
        sigma, self._phi, prior = np.array(wobbles, np.float32).T[:, :, None]
        self._spread, self._wobble_prior = sigma**2, np.log(prior)
        shape = len(wobbles), len(golden[0].score)
        # The means of level and wobble, then the level's variance, their covariance, the wobble's.
        self.moments: Floats = np.zeros((5, *shape))
        self.moments[2], self.moments[4] = _FLAT, self._spread * golden[0].unit ** 2
        self.fit: Floats = np.zeros(shape)  # each null's log likelihood, less the greatest
        for scores in golden:
            self._filter(scores)
        self.moments, self.fit = self.moments.astype(np.float32), self.fit.astype(np.float32)
        # What a unit step has added to the two means; its innovations times the real ones; squared.
        self.steps = np.zeros((4, CANDIDATES + 1, *shape), np.float32)
        self.onsets = np.full((CANDIDATES + 1, shape[1]), -1, np.int32)  # -1 is no candidate
        self.log_prior = np.zeros(self.onsets.shape, np.float32)
        self.evidence = np.full_like(self.log_prior, _NOTHING)  # log wealth, but for the prior

    def open(self, cycle: int, present: Bools) -> Bools:
        """Add an onset at the coming cycle, in place of the least likely. Returns those places."""
        worst = np.arange(CANDIDATES)[:, None] == self.evidence[:-1].argmin(axis=0)
        opened: Bools = np.concatenate([worst, self.onsets[-1:] < 0]) & present
        np.copyto(self.onsets, cycle, where=opened)
        np.copyto(self.log_prior, log_onset_prior(cycle), where=opened)
        self.log_prior[-1] = math.log(_TREND_PRIOR)
        self.steps *= (~opened).astype(np.float32)[:, None]
        return opened

    def update(self, cycle: int, scores: Scores) -> Floats:
        """Take in a cycle, and return each channel's log wealth."""
        scores = Scores(scores.present, *(part.astype(np.float32) for part in scores[1:]))
        surprise, precision, level_gain, wobble_gain = self._filter(scores)
        in_level, in_wobble, cross, square = self.steps
        in_wobble *= self._phi
        shape = np.ones(self.onsets.shape, np.float32)
        shape[-1] = (cycle + 1 - self.onsets[-1]) / _TREND_CYCLES
        pattern = shape[:, None] - in_level - in_wobble
        in_level += pattern * level_gain
        in_wobble += pattern * wobble_gain
        cross += pattern * (surprise * precision)
        square += pattern * pattern * precision
        np.copyto(self.evidence, self._evidence(), where=(self.onsets >= 0) & scores.present)
        return log_sum_exp(self.log_prior + self.evidence)

    def _filter(self, scores: Scores) -> tuple[Floats, Floats, Floats, Floats]:
        _, wobble, _, covariance, wobble_var = self.moments
        wobble *= self._phi
        covariance *= self._phi
        wobble_var *= self._phi**2
        wobble_var += (1 - self._phi**2) * self._spread * scores.unit**2
        surprise, variance, *gains = _observe(self.moments, scores)
        precision = scores.present / variance
        self.fit -= 0.5 * (np.log(variance) * scores.present + surprise**2 * precision)
        self.fit -= self.fit.max(axis=0)
        return surprise, precision, gains[0], gains[1]

    def _evidence(self) -> Floats:
        _, _, cross, square = self.steps
        fit = self.fit + self.fit[:, self._whole] * self._is_part
        gain, base = 0.5 * cross * cross, fit - fit.max(axis=0) + self._wobble_prior
        shrinks = [1 / (square + deviation**-2) for deviation, _ in _STEPS]
        exponents = [base + gain * shrink for shrink in shrinks]
        top = exponents[-1].max(axis=1, keepdims=True)
        total = np.zeros_like(self.evidence)
        for (deviation, chance), shrink, exponent in zip(_STEPS, shrinks, exponents, strict=True):
            terms = np.exp(np.maximum(exponent - top, -60)) * np.sqrt(shrink)
            total += terms.sum(axis=1) * (chance / deviation)
        evidence: Floats = top[:, 0] + np.log(total)
        return evidence

    def expected(self, scores: Scores) -> tuple[Floats, Floats]:
        """The coming score and its deviation, under each channel's likeliest wobble."""
        best = self.fit.argmax(axis=0)
        level, wobble, level_var, *_ = self.moments[:, best, np.arange(len(best))]
        variance = level_var + self._spread[best, 0] * scores.unit**2 + scores.variance
        return level + self._phi[best, 0] * wobble, np.sqrt(variance)

    def fit_with_change(self, channels: Ints) -> Floats:
        """What `fit` would be, had the likeliest step or trend been allowed for."""
        candidate = self.evidence[:, channels].argmax(axis=0)
        cross, square = self.steps[2:, candidate, :, channels].transpose(1, 2, 0)
        square = square + _STEPS[-1][0] ** -2
        fit: Floats = self.fit[:, channels] + 0.5 * (cross**2 / square - np.log(square))
        fit -= fit.max(axis=0)
        return fit

    def wobble_variance(self, channels: Ints, unit: Floats) -> Floats:
        """Of the likeliest wobble."""
        variance: Floats = self._spread[self.fit[:, channels].argmax(axis=0), 0] * unit**2
        return variance

    def restart(
        self, channels: Ints, mean: Floats, cycles: Floats, fit: Floats, now: Scores
    ) -> None:
        """Drop all candidates, and go on from `now` and a level that so many cycles averaged."""
        now = Scores(now.present[channels], *(part[channels] for part in now[1:]))
        spread = self._spread * now.unit**2
        lasting = np.minimum(1, (1 + self._phi) / (1 - self._phi) / cycles)
        start = mean, 0, now.variance / cycles + spread * lasting, 0, spread
        moments = np.stack(np.broadcast_arrays(*start))
        _observe(moments, now)
        self.moments[:, :, channels] = moments
        self.fit[:, channels] = fit
        self.onsets[:, channels], self.evidence[:, channels] = -1, _NOTHING

    def skip_ahead(self, unit: Floats) -> None:
        """Let so much time pass that the wobble seen so far says nothing of the next."""
        self.moments[[1, 3]] = 0
        self.moments[4] = self._spread * unit**2

    def state(self) -> dict[str, NDArray[Any]]:
        names = "moments", "fit", "steps", "onsets", "log_prior", "evidence"
        return {name: getattr(self, name) for name in names}
