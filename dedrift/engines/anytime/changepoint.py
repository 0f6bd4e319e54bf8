"""`rate_model = "changepoint"`: steps in every signature, and surges on steady canaries.

docs/anytime.md gives the method and the proof.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from dedrift.baseline.finding import CANARY, SUITE
from dedrift.engines.anytime.blips import Blips
from dedrift.engines.anytime.excursions import CYCLES, RECORDS, SCORE, VALUE, Excursions, mean
from dedrift.engines.anytime.landmarks import widened
from dedrift.engines.anytime.mix import Means, Mix
from dedrift.engines.anytime.model import Shift, State, Terms, Totals, per_channel
from dedrift.engines.anytime.pool import Pool
from dedrift.engines.anytime.published import RATES
from dedrift.engines.anytime.steady import Surges
from dedrift.engines.anytime.weights import step_weights
from dedrift.signatures.registry import entry_of
from dedrift.stats import binomial_step, rate_scores
from dedrift.stats.arrays import Bools, Floats, Ints
from dedrift.stats.changepoint import CANDIDATES, NO_WOBBLE, WOBBLES, Scores, StepFilter
from dedrift.stats.ebh import e_bh
from dedrift.stats.twosample import Counts

_PRIOR_EVENTS = 2  # a lucky baseline must not make a rate look steadier than it is
_RECENT = 0.15  # the weight of the newest cycle in a rate's recent level
_CREDIT = 1.25  # on a rate's Gaussian wealth, which its exact one keeps within the budget
_LEAP = 0.5  # no wobble moves a rate this far
_OUTRIGHT = np.array([0.5, 0.8, np.inf])  # by scope, the share of failures that is grave
_FAMILY_CALLS = 20  # a cycle, for a lone canary to speak for its family
_FIRST_DAY_HOURS = 26
_MOST_CHANNELS = 100_000
_DAILY_SWING = np.log(2.8)  # how far latency may move with the time of day
_PLAUSIBLE = 3.0  # an onset within this log likelihood of the best is inside the interval
_REACH = 11.0  # Bai (1997): 95% of onset errors are below this over the squared standard step
_NEVER = -1e30


def _pool(terms: Terms) -> Pool:
    """Every channel that steps are looked for in."""
    layout = terms.layout
    records, value, _ = np.sum(terms.golden, axis=0)
    rigid = np.logical_and.reduce(np.atleast_2d(terms.scalars.rigid) > 0)
    pool = Pool.of(layout, records.any(axis=0), rigid, terms.late).distinct()
    if len(pool) <= _MOST_CHANNELS:
        return pool
    # One canary's minor rate that never varied is then left to the surges, which need less state.
    minor = [e.unit == "rate" and e.shares == 1 for e in map(entry_of, layout.signatures)]
    varies = pool.total(1.0 * ((value > 0) & (value < records)).any(axis=0)) > 0
    alone = pool.scope[pool.suite] != SUITE
    return pool.only((pool.scope != CANARY) | varies | alone | ~np.array(minor)[pool.signature])


class Changepoint:
    def __init__(self, terms: Terms) -> None:
        self.pool = pool = _pool(terms)
        self._mix = Mix(terms, pool)
        runs, size = len(self._mix.known), self._mix.known.size
        budget = terms.share * terms.settings.alpha * step_weights(pool, self._mix.known)
        with np.errstate(divide="ignore"):
            self.log_threshold: Floats = -np.log(budget)
        self._surges = Surges(terms, np.any([totals.records for totals in terms.golden], axis=0))

        entries = [entry_of(name) for name in terms.layout.signatures]
        of_signature = [
            (e.unit == "rate", e.unit == "latency", e.failure or e.name in RATES, e.worse == "down")
            for e in entries
        ]
        flags = np.tile(np.array(of_signature, bool)[pool.signature].T, runs)
        self._is_rate, self._is_latency, fails, self._bad_is_low = flags
        self._first_day = True

        self._stretch = np.zeros((4, size))  # all since the process last started, golden included
        golden = [self._mix.means(totals) for totals in terms.golden]
        many = np.max([means.records for means in golden], axis=0) >= _FAMILY_CALLS
        scope = np.tile(pool.scope, runs) - (many & np.tile(pool.is_lone, runs))
        self._outright = np.where(fails, _OUTRIGHT[scope], np.inf)
        self._stretch[RECORDS] = np.sum([means.records for means in golden], axis=0)
        self._stretch[VALUE] = np.sum([means.records * means.value for means in golden], axis=0)
        self._recent = mean(self._stretch, VALUE)
        scores = [self._scores(means) for means in golden]
        self._stretch = np.sum(list(map(_as_stretch, golden, scores)), axis=0)
        wobbles = WOBBLES if terms.settings.wobble == "auto" else NO_WOBBLE
        suites = (pool.suite + len(pool) * np.arange(runs)[:, None]).ravel()
        self._filter = StepFilter(scores, wobbles, suites)
        if terms.epoch:
            self._filter.skip_ahead(scores[-1].unit)
        self._blips = Blips(pool, mean(self._stretch, SCORE))
        self._excursions = Excursions(pool, mean(self._stretch, VALUE), terms.materiality)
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

    def step(
        self, cycle: int, totals: Totals, rounds: Sequence[Totals] = (), hours: float | None = None
    ) -> Bools:
        """Rounds have another mix, and share their cycle's wobble, so only surges see them."""
        excursions, shape = self._excursions, self.log_threshold.shape
        self._first_day = (cycle + 3 if hours is None else hours) < _FIRST_DAY_HOURS
        means = self._mix.means(totals)
        scores = self._scores(means)
        self._recent += _RECENT * scores.present * (means.value - self._recent)
        opened = self._filter.open(cycle, scores.present & ~self._blips.waiting)
        tamed = self._blips.tamed(scores, *self._filter.expected(scores), ~excursions.displaced)
        np.copyto(self._before, self._stretch[:, None], where=opened[:-1])
        self._stretch += _as_stretch(means, scores)
        np.copyto(self._gaussian, self._filter.update(cycle, tamed), where=tamed.present)

        self._follow(scores)
        self._reject(cycle, scores)
        moved = np.flatnonzero(excursions.displaced & scores.present)
        excursions.judge(moved, means.value[moved])
        self._mix.learn(totals, excursions.displaced.reshape(shape))
        surging = self._surges.step(cycle, totals, rounds, self._blips.patience)
        return surging | self.pool.any_of_signature(excursions.standing.reshape(shape))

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

    def _fits(self, at: Ints) -> Floats:
        """Per candidate, the squares that a step there takes out of these channels' scores."""
        before = self._before[:, :, at]
        after = self._stretch[:, None, at] - before
        weight = before[CYCLES] * after[CYCLES] / np.maximum(self._stretch[CYCLES, at], 1)
        squares = weight * (mean(after, SCORE) - mean(before, SCORE)) ** 2
        return np.where(self._filter.onsets[:-1, at] >= 0, squares, _NEVER)

    def _cut(self, at: Ints) -> tuple[Floats, Floats]:
        """These channels' stretches before and after their likeliest steps."""
        before = self._before[:, self._fits(at).argmax(axis=0), at]
        return before, self._stretch[:, at] - before

    def _reject(self, cycle: int, scores: Scores) -> None:
        """Weighted e-BH, in the runs where some process reaches its threshold alone."""
        shape, threshold = self.log_threshold.shape, self.log_threshold.ravel()
        # The Gaussian wealth bounds all but a leap's. The rest is worked out only if it matters.
        near = self._gaussian + _CREDIT - threshold >= -np.log(shape[1])
        near |= self._leaps(slice(None)).any(axis=0)
        at = np.flatnonzero(near & scores.present)
        at = at[self._is_news(at, scores)] if at.size else at
        if not at.size:
            return
        wealth = np.full(shape, -np.inf)
        wealth.flat[at] = self._log_wealth(at)
        alone = (wealth >= self.log_threshold).any(axis=1, keepdims=True)
        at = np.flatnonzero(e_bh(wealth, self.log_threshold) & alone) if alone.any() else at[:0]
        if at.size:
            self._split(cycle, at, wealth.ravel()[at], scores)

    def _leaps(self, at: Ints | slice) -> Bools:
        """Per candidate, whether a rate has since moved too far for wobble to be the cause."""
        trials, events = self._before[RECORDS][:, at], self._before[VALUE][:, at]
        since = self._stretch[VALUE, at] - events, self._stretch[RECORDS, at] - trials
        leaps: Bools = np.abs(since[0] * trials - events * since[1]) > _LEAP * trials * since[1]
        leaps &= self._is_rate[at] & (self._filter.onsets[:-1, at] >= 0)
        return leaps

    def _is_news(self, at: Ints, scores: Scores) -> Bools:
        """Whether the likeliest step is lasting or grave, and is not an excursion's end."""
        before, after = self._cut(at)
        old, new = mean(before, VALUE), mean(after, VALUE)
        patience = self._blips.patience[:, self.pool.signature].ravel()[at]
        failing = np.where(self._bad_is_low[at], [1 - old, 1 - new], [old, new])
        grave = (failing[1] > self._outright[at]) & (failing[1] > failing[0])
        # Latency has a daily rhythm, which the filter must see once to know it for wobble.
        first_day = self._is_latency[at] & self._first_day
        first_day &= (np.abs(new - old) < _DAILY_SWING) & ~self._excursions.displaced[at]
        returning = self._excursions.at_anchor(at, after, self._cycle_variance(at, scores))
        step = mean(after, SCORE) - mean(before, SCORE)
        shown = (self._blips.lately()[:, at] - mean(before, SCORE)) * step > step**2 / 3
        leapt = self._is_rate[at] & (np.abs(new - old) > _LEAP / 2)
        lasting = (after[CYCLES] >= patience) & (shown.all(axis=0) | ~leapt)
        news: Bools = (grave | lasting) & ~first_day & ~returning
        return news

    def _log_wealth(self, at: Ints) -> Floats:
        """For a rate, the exact wealth: after a leap, or as far as the Gaussian one agrees."""
        wealth, candidates = self._gaussian[at], self._filter.onsets[:-1, at] >= 0
        is_rate = self._is_rate[at] & candidates.any(axis=0)
        rates = at[is_rate]
        counts = _counts(self._before[:, :, rates]), _counts(self._stretch[:, rates])
        log_prior = np.where(candidates[:, is_rate], self._filter.log_prior[:-1, rates], _NEVER)
        exact = binomial_step.log_wealth(*counts, log_prior)
        leapt = self._leaps(rates)[self._fits(rates).argmax(axis=0), np.arange(len(rates))]
        wealth[is_rate] = np.where(leapt, exact, np.minimum(wealth[is_rate] + _CREDIT, exact))
        return wealth

    def _split(self, cycle: int, at: Ints, wealth: Floats, scores: Scores) -> None:
        """Cut these channels' histories at their likeliest onsets, and go on from there."""
        fits, onsets = self._fits(at) / (2 * scores.variance[at]), self._filter.onsets[:-1, at]
        onset, (before, after) = onsets[fits.argmax(axis=0), np.arange(len(at))], self._cut(at)
        fit = self._filter.fit_with_change(at)
        displaced = self._excursions.displaced[at]
        self._quiet_fit[:, at] = np.where(displaced, self._quiet_fit[:, at], fit)
        step = np.maximum((mean(after, SCORE) - mean(before, SCORE)) ** 2, 1e-6)
        reach = (_REACH * scores.variance[at] / step).astype(int)
        plausible = np.where(fits >= fits.max(axis=0) - _PLAUSIBLE, onsets, onset)
        first, last = widened(onset - reach, onset + reach, cycle)
        interval = np.minimum(first, plausible.min(axis=0)), np.maximum(last, plausible.max(axis=0))
        self._excursions.begin(at, before, after, np.stack([onset, *interval]), wealth)
        self._restart(at, after, fit, scores)

    def _restart(self, at: Ints, stretch: Floats, fit: Floats, scores: Scores) -> None:
        self._filter.restart(at, mean(stretch, SCORE), stretch[CYCLES], fit, scores)
        self._blips.forget(at)
        self._stretch[:, at] = stretch
        self._recent[at] = mean(stretch, VALUE)
        self._before[:, :, at] = self._gaussian[at] = 0

    def log_wealth(self) -> Floats:
        """A channel on which an alert stands keeps the wealth with which it was rejected."""
        excursions, running = self._excursions, self._log_wealth(np.arange(self._gaussian.size))
        wealth = np.where(excursions.standing, excursions.log_wealth, running)
        return wealth.reshape(self.log_threshold.shape)

    def suspects(self) -> Ints:
        return np.flatnonzero(self._surges.suspects)

    def shifts(self) -> Iterator[Shift]:
        """Where a step and a surge say the same, the step's values are the whole group's."""
        found: dict[tuple[int, int, bool], Shift] = {}
        for shift in (*self._excursions.shifts(), *self._surges.shifts()):
            found.setdefault((shift.signature, shift.group, shift.current > shift.baseline), shift)
        return (found[key] for key in sorted(found))

    def cycles_in_use(self) -> Ints:
        onsets = self._filter.onsets, self._excursions.onset, self._surges.cycles_in_use()
        return np.concatenate(onsets, axis=None)

    def state(self) -> State:
        own = per_channel(
            stretch=self._stretch,
            quiet_fit=self._quiet_fit,
            recent=self._recent,
            before=self._before,
            gaussian=self._gaussian,
            **self._filter.state(),
        )
        for part in (self._mix, self._excursions, self._blips, self._surges):
            own |= part.state()
        return own


def _as_stretch(means: Means, scores: Scores) -> Floats:
    records = means.records
    return np.stack([scores.present, records, records * means.value, records * scores.score])


def _counts(stretch: Floats) -> Counts:
    return Counts(stretch[VALUE], stretch[RECORDS] - stretch[VALUE])
