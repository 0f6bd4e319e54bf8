"""The evidence in each window: the exact test for yes or no, and a normal one for numbers."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dedrift.engines.anytime import tuning
from dedrift.engines.anytime.lanes import FALL
from dedrift.engines.anytime.model import Scalars
from dedrift.engines.anytime.windows import SUM, TRIALS, View, Windows
from dedrift.stats import window_test
from dedrift.stats.arrays import Bools, Floats
from dedrift.stats.special import log_sum_exp
from dedrift.stats.window_test import SHARES, Split
from dedrift.stats.wobble import arcsine, probit_density, probit_slope

_SHARES = SHARES[:, None]


def _mean_over_shares(log_e_values: Floats) -> Floats:
    return log_sum_exp(log_e_values) - float(np.log(len(SHARES)))


@dataclass(frozen=True)
class Facts(Windows):
    """Windows on rates and traits. A canary weighs as much as the odds that are bet on it."""

    is_rate = True

    @classmethod
    def of(cls, view: View, least: float) -> "Facts":
        """The windows that lie at least so many deviations out. To skip a bet is always allowed."""
        first, late, total = view.split()
        rise = Split(total[SUM], total[TRIALS], late[:, SUM], late[:, TRIALS])
        tested = (view.lanes.log_budget > -np.inf) & view.tested
        found = []
        for side, split in enumerate((rise, rise.reversed())):
            score, variance = view.by_group(np.stack(window_test.excess(split)))
            far = (score > 1e-9) & (score * score >= least**2 * variance) & tested[side]
            window, lane = np.nonzero(far.any(axis=1))
            totals, lately = (split.events, split.trials), (split.late_events, split.late_trials)
            chosen = Split(*(t[:, lane] for t in totals), *(w[window, :, lane].T for w in lately))
            bets = window_test.log_e_bound(chosen, window_test.log_odds(chosen, _SHARES[:, None]))
            evidence = _mean_over_shares(view.by_group(bets, lane))
            group, pair = np.nonzero(far[window, :, lane].T)
            sides = np.full(len(pair), side)
            found.append((sides, first[window[pair]], group, lane[pair], evidence[group, pair]))
        return cls(view, *map(np.concatenate, zip(*found, strict=True)))

    def plain(self, values: Floats) -> Floats:
        return np.where(self.side == FALL, 1 - values, values)

    @staticmethod
    def turned(sums: Floats, falls: Bools | bool) -> Floats:
        return np.stack([sums[TRIALS], np.where(falls, sums[TRIALS] - sums[SUM], sums[SUM])])

    @cached_property
    def _bets(self) -> tuple[Split, Floats]:
        early, late = self.sides
        split = Split(early[SUM] + late[SUM], early[TRIALS] + late[TRIALS], late[SUM], late[TRIALS])
        return split, window_test.log_odds(split, _SHARES)

    @property
    def odds_ratio(self) -> Floats:
        rises, falls = self.total(window_test.odds_terms(self._bets[0]))
        ratio: Floats = rises / np.maximum(falls, 1e-9)
        return ratio

    def exact(self) -> Floats:
        return _mean_over_shares(self.total(window_test.log_e_value(*self._bets)))

    @cached_property
    def weight(self) -> Floats:
        likeliest = self.total(window_test.log_e_bound(*self._bets)).argmax(axis=0)
        window, odds = self.members[0], self._bets[1]
        weight: Floats = odds[likeliest[window], np.arange(len(window))] * self.present
        return weight

    @property
    def answer_noise(self) -> float:
        return 1.0

    @cached_property
    def _quiet_rate(self) -> Floats:
        return self.means(self.weight)[0]

    @property
    def quiet_noise(self) -> Floats:
        return self._quiet_rate * (1 - self._quiet_rate)

    @property
    def noise_scale(self) -> Floats:
        rate = np.clip(self._quiet_rate + self.move, 0, 1)
        scale: Floats = rate * (1 - rate)
        return scale

    def level(self, move: Floats) -> Floats:
        return arcsine(self._quiet_rate + move)

    def unit(self, level: Floats) -> Floats:
        return tuning.RATE_UNIT * np.maximum(probit_slope(level) * self._evenness, 1e-3)

    @cached_property
    def _evenness(self) -> Floats:
        """Wobble moves a mix of steady and flaky canaries less than even ones of the same mean."""
        quiet, late = self.quiet[SUM], self.sides[1][TRIALS] * self.weight
        share = (self.move / np.maximum(1 - self._quiet_rate, 1e-9)).clip(0, 1) / 2
        halfway = quiet + share[self.members[0]] * (1 - quiet)
        trials = np.maximum(self.total(late), 1e-12)
        own = self.total(late * probit_density(halfway)) / trials
        return own / np.maximum(probit_density(self.total(late * halfway) / trials), 1e-9)


@dataclass(frozen=True)
class Measures(Windows):
    """Windows on lengths, latency and the like, as standard scores. Tables are canaries x lanes."""

    is_rate = False

    noises: Floats  # the variance of one answer's score
    scalars: Scalars

    @classmethod
    def of(cls, view: View, scalars: Scalars, least: float) -> "Measures":
        first, late, total = view.split()
        trials, noises = np.maximum(total[TRIALS], 1e-9), _noises(view, scalars.noise)
        pairs = late[:, TRIALS] * (trials - late[:, TRIALS]) / trials
        excess = late[:, SUM] - late[:, TRIALS] * total[SUM] / trials
        score, weight, learned = view.by_group(np.stack([excess, pairs, pairs * noises]))
        variance = np.maximum(
            learned, weight * _least_noise(view.by_group(1.0 * (total[TRIALS] > 0)))
        )
        deviations = score / np.sqrt(np.maximum(variance, 1e-9))
        tested = (view.lanes.log_budget > -np.inf) & view.tested
        far = np.stack([deviations >= least, deviations <= -least]) & tested[:, None]
        side, window, group, lane = np.nonzero(far)
        evidence = deviations[window, group, lane] ** 2 / 2
        return cls(view, side, first[window], group, lane, evidence, noises, scalars)

    def plain(self, values: Floats) -> Floats:
        return np.where(self.side == FALL, -values, values)

    @staticmethod
    def turned(sums: Floats, falls: Bools | bool) -> Floats:
        return np.concatenate([sums[:SUM], np.where(falls, -sums[SUM:], sums[SUM:])])

    def exact(self) -> Floats:
        return self.evidence

    @cached_property
    def weight(self) -> Floats:
        return 1.0 * self.present

    def _typical(self, table: Floats) -> Floats:
        window, canary = self.members
        trials = self.sides[1][TRIALS] * self.present
        return self.total(trials * table[canary, self.lane[window]]) / (self.total(trials) + 1e-12)

    @cached_property
    def quiet_noise(self) -> Floats:
        return np.maximum(self._typical(self.noises), _least_noise(self.total(self.weight)))

    @property
    def answer_noise(self) -> Floats:
        return self.quiet_noise[self.members[0]]

    @property
    def noise_scale(self) -> float:
        return 1.0

    @property
    def value_scale(self) -> Floats:
        return self._typical(self.scalars.scale)

    def level(self, move: Floats) -> Floats:
        return move

    def unit(self, level: Floats) -> Floats:
        return np.maximum(self._typical(self.scalars.wobble), 1e-3)


def _noises(view: View, golden: Floats) -> Floats:
    """From the differences between each canary's neighbouring blocks."""
    trials, sums = view.memory.sums[:, TRIALS], view.memory.sums[:, SUM]
    pairs = trials[1:] * trials[:-1] / np.maximum(trials[1:] + trials[:-1], 1e-9)
    jumps = pairs * np.diff(sums / np.maximum(trials, 1e-9), axis=0) ** 2
    squares = np.minimum(jumps, tuning.LARGEST_JUMP).sum(axis=0) + tuning.PRIOR_JUMPS * golden
    noises: Floats = squares / ((pairs > 0).sum(axis=0) + tuning.PRIOR_JUMPS)
    return noises


def _least_noise(canaries: Floats) -> Floats:
    """A few canaries may have rare, far answers that they have not yet shown."""
    least: Floats = tuning.LEAST_NOISE + (1 - tuning.LEAST_NOISE) / np.sqrt(np.maximum(canaries, 1))
    return least
