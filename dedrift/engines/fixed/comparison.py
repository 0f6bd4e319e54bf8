"""One aspect of one signature, now against one reference, in every group of canaries."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from dedrift.baseline.finding import CANARY
from dedrift.baseline.groups import Groups
from dedrift.config import MaterialitySettings
from dedrift.engines.fixed.samples import Aspect, Sample
from dedrift.engines.materiality import gates_crossed
from dedrift.signatures.registry import entry_of, to_plain
from dedrift.stats.arrays import Bools, Floats
from dedrift.stats.stratified import RankTest, quantiles, rank_scores, tail_scores

_SPREAD_FACTOR = 1.5
_TAIL = 0.9


class Magnitude(NamedTuple):
    """Per group, in plain units."""

    baseline: Floats
    current: Floats
    material: Bools


class Difference:
    """Each canary is compared with itself, and one that either side lacks is left out of both."""

    def __init__(
        self, signature: str, aspect: Aspect, reference: Sample, current: Sample, groups: Groups
    ) -> None:
        self.signature, self.aspect, self.groups = signature, aspect, groups
        self._levels = reference, current
        self.reference, self.current = reference.view(aspect), current.view(aspect)
        self.weight = self.current.moments.size * (self.reference.moments.size > 0)
        self.records = np.maximum(groups.total(self.weight), 1)
        self.before = self.average(self.reference.moments.mean)
        self.after = self.average(self.current.moments.mean)

    def average(self, per_canary: Floats) -> Floats:
        """Per group, over the mix of canaries that the current side has."""
        return self.groups.total(self.weight * per_canary) / self.records

    @cached_property
    def _test(self) -> RankTest:
        sides = self.reference, self.current
        return RankTest(
            np.concatenate([side.canary for side in sides]),
            np.concatenate([side.values for side in sides]),
            np.repeat([False, True], [len(side.values) for side in sides]),
            self.groups.canaries,
            tail_scores if self.aspect == "tail" else rank_scores,
        )

    @cached_property
    def z(self) -> Floats:
        """Per group, how many standard deviations the ranks rose. It screens, and never decides."""
        variance = self.groups.total(self._test.variance)
        return self.groups.total(self._test.excess) / np.sqrt(np.maximum(variance, 1e-9))

    def can_reach(self, p: float) -> Bools:
        """Upward and downward x groups: the tests whose pooled values allow a p-value that low."""
        least = np.stack([self.groups.total(row) for row in self._test.log_least_p])
        # One canary never speaks for its family or for the suite.
        several = (self.groups.scope == CANARY) | (self.groups.total(np.sign(self.weight)) > 1)
        able: Bools = (least <= np.log(p)) & self.groups.distinct & several
        only = entry_of(self.signature).only
        able[0] &= only != "down"
        able[1] &= only != "up" and self.aspect != "tail"
        return able

    def p_value(self, group: int) -> float:
        """One-sided, in the direction that the ranks moved, with records as the unit."""
        return self._test.p_value(self.groups.members(group), upward=self.z[group] > 0)

    def effect(self, gates: MaterialitySettings) -> Magnitude:
        """What changed. It is material only if it also agrees in direction with the ranks."""
        if self.aspect == "level":
            effect = self._gated(self.before, self.after, gates)
        else:
            centre, now = (self.average(side.moments.mean) for side in self._levels)
            shape = self._spread if self.aspect == "spread" else self._tail
            effect = shape(centre, now, gates)
        agrees = np.sign(effect.current - effect.baseline) == np.sign(self.z)
        return effect._replace(material=effect.material & agrees)

    def _spread(self, centre: Floats, _now: Floats, gates: MaterialitySettings) -> Magnitude:
        """The band of one deviation either way must change by the gate, and by half its width."""
        narrow, wide = np.minimum(self.before, self.after), np.maximum(self.before, self.after)
        material = self._gated(centre, centre + 2 * (wide - narrow), gates).material
        baseline, current = (
            self._plain(centre + deviation) - self._plain(centre)
            for deviation in (self.before, self.after)
        )
        return Magnitude(baseline, current, material & (wide >= _SPREAD_FACTOR * narrow))

    def _tail(self, centre: Floats, now: Floats, gates: MaterialitySettings) -> Magnitude:
        """The percentile must rise by the gate, with no help from a rise in level."""
        before, after = self._percentile(self.reference), self._percentile(self.current)
        alone = self._gated(centre + before, np.minimum(centre, now) + after, gates)
        material = alone.material & (alone.current > alone.baseline)
        material &= after >= _SPREAD_FACTOR * before
        return Magnitude(alone.baseline, self._plain(now + after), material)

    def _percentile(self, side: Sample) -> Floats:
        shared = self.weight[side.canary] > 0
        group = self.groups.of_canary[:, side.canary[shared]]
        values = np.tile(side.values[shared], len(group))
        return quantiles(group.ravel(), values, _TAIL, self.groups.count)

    def _gated(self, before: Floats, after: Floats, gates: MaterialitySettings) -> Magnitude:
        baseline, current = self._plain(before), self._plain(after)
        crossed = gates_crossed(self.signature, baseline, current, gates)
        return Magnitude(baseline, current, crossed >= 1)

    def _plain(self, values: Floats) -> Floats:
        return to_plain(self.signature, values)
