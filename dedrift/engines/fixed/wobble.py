"""The p-value of a change when whole cycles, not records, are the unit."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from dedrift.baseline.finding import SUITE
from dedrift.baseline.groups import Groups
from dedrift.baseline.table import Golden, Table
from dedrift.config import MaterialitySettings
from dedrift.engines.fixed.budget import Tests
from dedrift.engines.fixed.comparison import Difference
from dedrift.engines.fixed.samples import Aspect, Moments, Sample, Window
from dedrift.engines.materiality import gates_crossed
from dedrift.signatures.registry import unit_of
from dedrift.stats.arrays import Floats, Ints
from dedrift.stats.cycle_effect import contrast_variance, log_evidence, normal_tail, posterior

HISTORY_CYCLES = 30
_DAY = 24  # cycles, at the usual pace

# Half the largest wobble that is ordinary, on the scale where the signature is averaged.
_SCALES = {"length": 0.015, "latency": 0.08, "distance": 0.015}
_LATENT = 0.125  # for the rest: in probits for a rate, and otherwise in deviations of one record
_STANDARD_ERRORS = 1.0  # but no more than this, or no suite could be large enough to see much
_SLOW_CYCLE = 1.7  # real endpoints have single cycles this much slower
# A swing of latency that came and went is the service's habit, such as a busy afternoon.
_HOME, _WIDEST_HABIT, _HABIT_MARGIN = np.log([1.35, 4.0, 1.1])


class Allowance:
    """Learned from the last golden cycles and the last cycles since, and only where it is asked."""

    def __init__(
        self, golden: Golden, recent: Sequence[Table], groups: Groups, gates: MaterialitySettings
    ) -> None:
        self._layout, self._groups = golden.layout, groups
        # An owner who gates latency below a slow cycle wants to hear of one.
        slow = gates_crossed("latency_ms", np.array(1e6), np.array(1e6 * _SLOW_CYCLE), gates)
        self._excused_latency = np.log(_SLOW_CYCLE) if slow < 1 else 0.0
        self._golden, self._recent = golden.tables[-HISTORY_CYCLES:], recent[-HISTORY_CYCLES:]

    def allow(self, tests: Sequence[Tests], groups: Ints) -> None:
        """Raises these groups' p-values to the cycle-level ones, in tests of one aspect."""
        first, groups = tests[0].comparison, np.array(sorted({SUITE, *groups.tolist()}))
        scale, means, noise = self._series(first.signature, first.aspect, groups)
        kinds = posterior(log_evidence(means, noise, len(self._golden)))
        for each in tests:
            each.p[groups] = np.maximum(each.p[groups], self._p_values(each, groups, scale, kinds))

    def _p_values(self, tests: Tests, groups: Ints, scale: Floats, kinds: Floats) -> Floats:
        """The chance that wobble and sampling together move each group this far.

        A group sees little by itself, so it is also allowed the wobble of the whole suite, and a
        rate that of all the rates together. Neither can narrow its own allowance.
        """
        comparison = tests.comparison
        unit = unit_of(comparison.signature)
        if unit == "rate":
            shift, sampling, scale = (each[groups] for each in _rate_change(comparison))
        else:
            shift, sampling = (each[groups] for each in _scalar_change(comparison))
        wobble = scale[:, None] ** 2 * contrast_variance(tests.reference.contrast)
        own, shared = (
            normal_tail(shift[:, None], sampling[:, None] + each)
            for each in (wobble, wobble[SUITE])
        )
        p: Floats = np.maximum((own * kinds).sum(axis=1), shared @ kinds[SUITE])
        if unit == "rate":
            p = np.maximum(p, shared @ self._of_all_rates)
        if unit == "latency" and comparison.aspect == "level":
            rose = (comparison.after > comparison.before)[groups]
            excused = np.maximum(np.where(rose, *self._habit(comparison)), self._excused_latency)
            p = np.maximum(p, normal_tail(shift - excused, sampling))
        return p

    def _habit(self, comparison: Difference) -> tuple[float, float]:
        """How far above and below the reference the suite went, twice or more, and came back."""
        sample = self._cycles.sample(comparison.signature)
        usual = sample.moments.mean
        cycles = Moments.of(sample.cycle, sample.values - usual[sample.canary], sample.cycles)
        golden = np.arange(sample.cycles)[cycles.size > 0] < len(self._golden)
        levels = cycles.mean[cycles.size > 0]
        if not (self._excused_latency and golden.any()):
            return 0, 0
        home = np.flatnonzero(golden | (np.abs(levels - levels[golden].mean()) < _HOME))
        past = np.sort(levels[: home[-1] + 1])
        past -= comparison.average(comparison.reference.moments.mean - usual)[SUITE]
        swings = np.array([past[-2:][0], -past[:2][-1]]) + _HABIT_MARGIN
        up, down = np.minimum(swings, _WIDEST_HABIT).tolist()
        # Until a day has passed, a faster service may only mean that the baseline was a busy hour.
        return up, _WIDEST_HABIT if 0 < len(self._recent) < _DAY else down

    @cached_property
    def _cycles(self) -> Window:
        return Window([*self._golden, *self._recent], self._layout)

    @cached_property
    def _of_all_rates(self) -> Floats:
        rates = [name for name in self._layout.signatures if unit_of(name) == "rate"]
        series = [self._series(name, "level", np.array([SUITE])) for name in rates]
        scale, means, noise = map(np.concatenate, zip(*series, strict=True))
        varied = scale > 0
        evidence = log_evidence(means[varied], noise[varied], len(self._golden))
        return posterior(evidence.sum(axis=0)) * varied.any()

    def _series(self, signature: str, aspect: Aspect, groups: Ints) -> tuple[Floats, ...]:
        """Per group: the scale of its wobble, and in those units each cycle's mean and variance."""
        sample = self._cycles.sample(signature).view(aspect)
        cells = Moments.of(sample.cell, sample.values, sample.canaries * sample.cycles)
        size, mean = (table.reshape(-1, sample.cycles) for table in (cells.size, cells.mean))
        offsets = size * (mean - sample.moments.mean[:, None])
        noise = size * _record_variance(sample, cells)[:, None]
        records, residuals, variances = (
            self._groups.total(table)[groups] for table in (size, offsets, noise)
        )
        variance = variances.sum(axis=1) / np.maximum(records.sum(axis=1), 1)
        scale = _scale(signature, aspect, variance, np.maximum(records.max(axis=1), 1))
        divisor = np.maximum(records, 1) * np.where(scale > 0, scale, 1)[:, None]
        means = np.where(records > 0, residuals / divisor, np.nan)
        return scale, means, variances / divisor / divisor


def _scalar_change(comparison: Difference) -> tuple[Floats, Floats]:
    """Per group, the size of the change and its sampling variance.

    A few erratic canaries inflate the variance of a mean. The ranks' is used where it is less.
    """
    first, second = comparison.reference.moments, comparison.current.moments
    variance = (first.squares + second.squares) / np.maximum(first.size + second.size - 2, 1)
    shift = np.abs(comparison.after - comparison.before)
    by_ranks = (shift / np.maximum(np.abs(comparison.z), 1)) ** 2
    return shift, np.minimum(_sampling(comparison, variance), by_ranks)


def _rate_change(comparison: Difference) -> tuple[Floats, Floats, Floats]:
    """Likewise, and the scale of wobble.

    A rate's variance depends on the rate. So the change is measured on Anscombe's arcsine scale,
    and all three are stated as they are halfway along it.
    """
    first, second = comparison.reference.moments, comparison.current.moments
    earlier = comparison.groups.total(first.size * (second.size > 0))
    later = comparison.records
    sides = (comparison.before, earlier), (comparison.after, later)
    before, after = (2 * np.arcsin(np.sqrt((rate * n + 3 / 8) / (n + 3 / 4))) for rate, n in sides)
    halfway = np.sin((before + after) / 2) / 2  # the deviation of one record
    pooled = (comparison.before * earlier + comparison.after * later) / (earlier + later)
    restated = halfway**2 / np.maximum(pooled * (1 - pooled), 1e-12)

    size = first.size + second.size
    events = first.size * first.mean + second.size * second.mean
    variance = np.abs(events * (size - events)) / np.maximum(size * (size - 1), 1)
    per_cycle = np.maximum(later / comparison.current.cycles, 1)
    scale = _scale(
        comparison.signature, "level", restated * comparison.average(variance), per_cycle
    )
    return np.abs(after - before) * halfway, restated * _sampling(comparison, variance), scale


def _sampling(comparison: Difference, variance: Floats) -> Floats:
    """Per group, the variance of the change, from each canary's variance of one record."""
    sides = comparison.reference, comparison.current
    inverse = sum(1 / np.maximum(side.moments.size, 1) for side in sides)
    return comparison.average(comparison.weight * variance * inverse) / comparison.records


def _scale(signature: str, aspect: Aspect, variance: Floats, records: Floats) -> Floats:
    """The unit of wobble, given the variance of one record and the records in a cycle."""
    unit = unit_of(signature)
    if aspect == "level" and unit in _SCALES:
        return np.full(len(variance), _SCALES[unit])
    # For a rate, this is within a tenth of the normal density at its probit, from 2% to 98%.
    slope = 0.4 * (4 * variance) ** 0.8 if unit == "rate" else np.sqrt(variance)
    scale: Floats = np.minimum(_LATENT * slope, _STANDARD_ERRORS * np.sqrt(variance / records))
    return scale


def _record_variance(sample: Sample, cells: Moments) -> Floats:
    """Per canary, from within cycles and between neighbours, so that a step adds little to it."""
    filled = np.flatnonzero(cells.size)
    canary, count = filled // sample.cycles, cells.size[filled]
    steps = np.diff(cells.mean[filled]) ** 2 / (1 / count[1:] + 1 / count[:-1])
    between = np.bincount(canary[1:], steps * (canary[1:] == canary[:-1]), sample.canaries)
    within = cells.squares.reshape(-1, sample.cycles).sum(axis=1)
    variance: Floats = (within + between) / np.maximum(sample.moments.size - 1, 1)
    return variance
