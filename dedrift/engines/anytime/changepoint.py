"""`rate_model = "changepoint"`: a step detector for every signature, at every scope.

docs/anytime.md gives the method and the proof.
"""

import numpy as np

from dedrift.engines.anytime.excursions import CYCLES, RECORDS, SCORE, VALUE, Excursions, mean
from dedrift.engines.anytime.landmarks import widened
from dedrift.engines.anytime.mix import Means, Mix
from dedrift.engines.anytime.model import Shift, State, Terms, Totals
from dedrift.engines.anytime.pool import Pool
from dedrift.engines.anytime.weights import weights
from dedrift.signatures.registry import unit_of
from dedrift.stats import binomial_step, rate_scores
from dedrift.stats.arrays import Bools, Floats, Ints
from dedrift.stats.changepoint import CANDIDATES, NO_WOBBLE, WOBBLES, Scores, StepFilter
from dedrift.stats.ebh import e_bh
from dedrift.stats.twosample import Counts

_PRIOR_EVENTS = 2  # a lucky baseline must not make a rate look steadier than it is
_RECENT = 0.15  # the weight of the newest cycle in a rate's recent level
_DISCOUNT = 1.3  # rare events have heavier tails than their scores' variance says
_PLAUSIBLE = 3.0  # an onset within this log likelihood of the best is inside the interval
_REACH = 11.0  # Bai (1997): 95% of onset errors are below this over the squared standard step


class Changepoint:
    def __init__(self, terms: Terms) -> None:
        seen = np.any([totals.records.any(axis=0) for totals in terms.golden], axis=0)
        rigid = np.logical_and.reduce(np.atleast_2d(terms.scalars.rigid) > 0)
        self.pool = pool = Pool.of(terms.layout, seen, rigid).distinct()
        self._mix = Mix(terms, pool)
        runs, size = len(self._mix.known), self._mix.known.size
        budget = terms.share * terms.settings.alpha * weights(pool, self._mix.known)
        with np.errstate(divide="ignore"):
            self.log_threshold: Floats = -np.log(budget)
        is_rate = np.array([unit_of(name) == "rate" for name in terms.layout.signatures])
        self._is_rate = np.tile(is_rate[pool.signature], runs)

        golden = [self._mix.means(totals) for totals in terms.golden]
        self._stretch = np.zeros((4, size))  # all since the process last started, golden included
        self._stretch[RECORDS] = np.sum([means.records for means in golden], axis=0)
        self._stretch[VALUE] = np.sum([means.records * means.value for means in golden], axis=0)
        self._recent = self._stretch[VALUE] / np.maximum(self._stretch[RECORDS], 1)
        scores = [self._scores(means) for means in golden]
        self._stretch = np.sum(list(map(_as_stretch, golden, scores)), axis=0)
        self._filter = StepFilter(scores, WOBBLES if terms.settings.wobble == "auto" else NO_WOBBLE)
        if terms.epoch:
            self._filter.skip_ahead(scores[-1].unit)

        self._excursions = Excursions(pool, self._stretch, terms.materiality)
        self._quiet_fit = np.zeros_like(self._filter.fit)
        self._before = np.zeros((4, CANDIDATES, size))  # the stretch before each candidate
        self._gaussian = np.zeros(size)

    def _scores(self, means: Means) -> Scores:
        present = means.records > 0
        parts = np.stack([means.score, np.where(present, means.noise, 1), self._mix.wobble])
        at = np.flatnonzero(self._is_rate)
        records, alike = np.where(present, means.records, 1)[at], means.alike[at]
        trials, events = self._stretch[[RECORDS, VALUE]][:, at]
        usual = (events + _PRIOR_EVENTS) / (trials + 2 * _PRIOR_EVENTS)
        parts[:, at] = (
            rate_scores.arcsine(means.value[at], records),
            rate_scores.variance(usual, records, alike),
            rate_scores.wobble_unit(usual, self._recent[at], records, alike),
        )
        return Scores(present, *parts)

    def step(self, cycle: int, totals: Totals) -> Bools:
        means = self._mix.means(totals)
        scores = self._scores(means)
        self._recent += _RECENT * scores.present * (means.value - self._recent)
        opened = self._filter.open(cycle, scores.present)
        np.copyto(self._before, self._stretch[:, None], where=opened[:-1])
        self._stretch += _as_stretch(means, scores)
        np.copyto(self._gaussian, self._filter.update(cycle, scores), where=scores.present)

        excursions = self._excursions
        self._follow(scores)
        self._reject(cycle, scores)
        moved = np.flatnonzero(excursions.displaced & scores.present)
        excursions.judge(moved, means.value[moved])
        self._mix.learn(totals, excursions.displaced.reshape(self.log_threshold.shape))
        return excursions.standing.reshape(self.log_threshold.shape).copy()

    def _follow(self, scores: Scores) -> None:
        """End the excursions that are over, as if they had never been."""
        at = np.flatnonzero(self._excursions.displaced & scores.present)
        if at.size:
            variance = self._cycle_variance(at, scores)
            back = self._excursions.follow(at, self._stretch[:, at], scores.score[at], variance)
            if back.size:
                quiet = self._excursions.anchor[:, back]
                self._restart(back, quiet, self._quiet_fit[:, back], scores)

    def _cycle_variance(self, at: Ints, scores: Scores) -> Floats:
        variance = scores.variance[at] + self._filter.wobble_variance(at, scores.unit[at])
        return np.maximum(variance, self._excursions.least_variance(at))

    def _cut(self, at: Ints) -> tuple[Floats, Floats]:
        """These channels' stretches before and after their likeliest steps."""
        before = self._before[:, self._filter.likeliest(at), at]
        return before, self._stretch[:, at] - before

    def _reject(self, cycle: int, scores: Scores) -> None:
        """Weighted e-BH, in the runs where some process reaches its threshold alone."""
        shape, threshold = self.log_threshold.shape, self.log_threshold.ravel()
        margin = np.where(self._returning(scores), -np.inf, self._gaussian - threshold).reshape(
            shape
        )
        # The Gaussian wealth bounds the rest, which are only worked out where they could matter.
        near = (margin >= -np.log(shape[1])) & (margin >= 0).any(axis=1, keepdims=True)
        if not near.any():
            return
        wealth = np.full(shape, -np.inf)
        wealth[near] = self._log_wealth(np.flatnonzero(near))
        alone = (wealth >= self.log_threshold).any(axis=1, keepdims=True)
        rejected = e_bh(wealth, self.log_threshold) & alone
        at = np.flatnonzero(rejected.ravel() & scores.present)
        if at.size:
            self._split(cycle, at, wealth.ravel()[at], scores)

    def _returning(self, scores: Scores) -> Bools:
        """Where the likeliest step leads back to the anchor, which is left to the excursion."""
        returning: Bools = self._excursions.displaced & (self._gaussian > 0)
        at = np.flatnonzero(returning)
        if at.size:
            variance = self._cycle_variance(at, scores)
            returning[at] = self._excursions.at_anchor(at, self._cut(at)[1], variance)
        return returning

    def _log_wealth(self, at: Ints) -> Floats:
        """For a rate, the least of the Gaussian wealth, its discounted form and the exact one."""
        wealth, candidates = self._gaussian[at], self._filter.onsets[:-1, at] >= 0
        is_rate = self._is_rate[at] & candidates.any(axis=0)
        rates, gaussian = at[is_rate], wealth[is_rate]
        log_prior = np.where(candidates[:, is_rate], self._filter.log_prior[:-1, rates], -1e30)
        counts = _counts(self._before[:, :, rates]), _counts(self._stretch[:, rates])
        exact = binomial_step.log_wealth(*counts, log_prior)
        before, _ = self._cut(rates)
        sparse = rate_scores.sparseness(mean(before, VALUE), before[RECORDS] / before[CYCLES])
        wealth[is_rate] = np.min([gaussian, gaussian / (1 + _DISCOUNT * sparse), exact], axis=0)
        return wealth

    def _split(self, cycle: int, at: Ints, wealth: Floats, scores: Scores) -> None:
        """Cut these channels' histories at their likeliest onsets, and go on from there."""
        evidence, onsets = self._filter.evidence[:, at], self._filter.onsets[:, at]
        onset, (before, after) = self._filter.onsets[self._filter.likeliest(at), at], self._cut(at)
        fit = self._filter.fit_with_change(at)
        displaced = self._excursions.displaced[at]
        self._quiet_fit[:, at] = np.where(displaced, self._quiet_fit[:, at], fit)

        step = np.maximum((mean(after, SCORE) - mean(before, SCORE)) ** 2, 1e-6)
        reach = (_REACH * scores.variance[at] / step).astype(int)
        plausible = np.where(evidence >= evidence.max(axis=0) - _PLAUSIBLE, onsets, onset)
        first, last = widened(onset - reach, onset + reach, cycle)
        interval = np.minimum(first, plausible.min(axis=0)), np.maximum(last, plausible.max(axis=0))
        self._excursions.begin(at, before, after, np.stack([onset, *interval]), wealth)
        self._restart(at, after, fit, scores)

    def _restart(self, at: Ints, stretch: Floats, fit: Floats, scores: Scores) -> None:
        self._filter.restart(at, mean(stretch, SCORE), stretch[CYCLES], fit, scores)
        self._stretch[:, at] = stretch
        self._recent[at] = mean(stretch, VALUE)
        self._before[:, :, at] = self._gaussian[at] = 0

    def log_wealth(self) -> Floats:
        """A channel on which an alert stands keeps the wealth with which it was rejected."""
        excursions, running = self._excursions, self._log_wealth(np.arange(self._gaussian.size))
        wealth = np.where(excursions.standing, excursions.log_wealth, running)
        return wealth.reshape(self.log_threshold.shape)

    def change(self, channel: int) -> Shift:
        return self._excursions.change(channel)

    def cycles_in_use(self) -> Ints:
        return np.concatenate([self._filter.onsets, self._excursions.onset])

    def state(self) -> State:
        return {
            "stretch": self._stretch,
            "quiet_fit": self._quiet_fit,
            "recent": self._recent,
            "before": self._before,
            "gaussian": self._gaussian,
            **self._filter.state(),
            **self._mix.state(),
            **self._excursions.state(),
        }


def _as_stretch(means: Means, scores: Scores) -> Floats:
    records = means.records
    return np.stack([scores.present, records, records * means.value, records * scores.score])


def _counts(stretch: Floats) -> Counts:
    return Counts(stretch[VALUE], stretch[RECORDS] - stretch[VALUE])
