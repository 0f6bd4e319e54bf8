"""Records as standard scores: how far each lies from its canary's golden values, within limits.

The centre and the scale are frozen with the baseline, so a stable agent's scores are stable too.
The limits keep a heavy tail, or one wild record, from passing for a change.
"""

import zlib
from statistics import median

import numpy as np

from dedrift.baseline.table import Golden, Layout, Table
from dedrift.config import AnytimeSettings
from dedrift.engines.anytime.model import Scalars, Totals
from dedrift.signatures.registry import unit_of
from dedrift.signatures.traits.tally import Tally
from dedrift.stats.arrays import Floats, Ints

LIMIT = 2.5
# Per unit, on the scale where it is averaged: the least scale, and the largest ordinary wobble.
_UNITS = {
    "length": (0.08, 0.02),
    "latency": (0.6, 0.15),
    "distance": (0.06, 0.01),
    "count": (0.25, 0.06),
}
_LEAST_OF_METRIC = 0.03  # as a share of its size
_METRIC_WOBBLE = 0.25  # as a share of a canary's own spread
_MOST_WOBBLE = 0.6  # likewise, of all but latency: a fixed answer does not wobble
_LEAST_WOBBLE = 0.08  # in standard scores
_UNKNOWN_SPREAD = 4  # in least scales, where no canary has two golden values
_BORROWED = 2  # the typical canary's variance counts as this many golden values
_SURELY_FIXED = 10  # equal golden values
_COPIES = 0.7  # a correlation between repetitions
_CHANCE_KINSHIP = 0.25  # less correlation than this between repetitions is taken for chance


class Scorer:
    def __init__(self, golden: Golden, settings: AnytimeSettings) -> None:
        self._layout = layout = golden.layout
        shape = len(layout.canaries), len(layout.signatures)
        self._centre, self._scale = np.zeros(shape), np.ones(shape)
        wobble = np.zeros(shape)
        self._kinship: Floats = np.zeros(shape[1])
        canary = np.concatenate([table.canary for table in golden.tables])
        cycle = np.repeat(np.arange(len(golden.tables)), [len(t.canary) for t in golden.tables])
        values = layout.scaled(np.concatenate([table.values for table in golden.tables]))
        for column, unit in enumerate(map(unit_of, layout.signatures)):
            kept = ~np.isnan(values[:, column])
            if unit != "rate" and kept.any():
                own, whose = values[kept, column], canary[kept]
                centre, scale, wobble[:, column] = _fit(whose, own, shape[0], unit)
                self._centre[:, column], self._scale[:, column] = centre, scale
                scores = _standard(own, centre[whose], scale[whose])
                self._kinship[column] = _kinship(scores, whose, cycle[kept])
        # Rare events cannot show their own kinship, but answers of one length are copies.
        names = layout.signatures
        copies = self._kinship[names.index("output_chars")] if "output_chars" in names else 0.0
        self._copies = copies >= _COPIES
        self._drawn = np.array([unit_of(name) == "rate" and name != "had_error" for name in names])
        self._drawn &= self._copies and settings.rate_model == "changepoint"  # the others count all
        # A scale from few values may be far too small, which drives the scores to their limits.
        known = np.maximum(self._independent(layout.totals(canary, values)[0]), 1)
        noise = 1 + (LIMIT**2 - 1) / known**1.5
        self.scalars = Scalars(
            *(a.ravel() for a in (wobble, noise, _rigid(layout, canary, values), self._scale))
        )

    def level(self, table: Table, column: int) -> float | None:
        """How far the cycle's typical value lies from its canary's golden one."""
        values = self._layout.scaled(table.values)[:, column] - self._centre[table.canary, column]
        known = values[~np.isnan(values)].tolist()
        return median(known) if known else None

    def totals(self, table: Table, offsets: Floats | float = 0.0) -> Totals:
        """The cycle, as a batch of one run. `offsets` are taken off each signature's values."""
        values = self._layout.scaled(table.values) - offsets
        scores = _standard(values, self._centre[table.canary], self._scale[table.canary])
        records, value = self._layout.totals(table.canary, values)
        _, score = self._layout.totals(table.canary, scores)
        worth = self._independent(records) / np.maximum(records, 1)
        sums = np.array([records, value, score]) * worth
        if self._drawn.any():
            own = np.array([records, value])[..., self._drawn]
            sums[:2, :, self._drawn] = _of_one(own, own[0], self._lots(table)[:, None])
        records, value, score = sums.reshape(3, 1, -1)
        return Totals(records, value, score, lambda: self._traits(table))

    def _lots(self, table: Table) -> Floats:
        """Per canary, which of its answers is drawn. They depend on the cycle's name alone."""
        seed = zlib.crc32(ascii(table.cycle).encode())
        return np.random.default_rng(seed).random(len(self._layout.canaries))

    def _traits(self, table: Table) -> Tally:
        tally = table.traits
        if not self._copies:
            return tally
        answers = np.bincount(table.canary, minlength=len(self._layout.canaries))[tally.canary]
        return tally._replace(count=_of_one(tally.count, answers, self._lots(table)[tally.canary]))

    def _independent(self, records: Floats) -> Floats:
        """How many independent records these repetitions are worth (Kish's design effect)."""
        worth: Floats = records / (1 + self._kinship * np.maximum(records - 1, 0))
        return worth


def _of_one(counts: Floats | Ints, answers: Floats | Ints, lots: Floats) -> Ints:
    """Of answers that are copies, one is drawn. A vote would depend on how many there are."""
    return (counts > lots * answers).astype(int)


def _rigid(layout: Layout, canary: Ints, values: Floats) -> Floats:
    """The lengths of fixed answers, which would only dilute a change in the free ones."""
    counts, sums = layout.totals(canary, values)
    away = np.abs(values - (sums / np.maximum(counts, 1))[canary])
    fixed = (counts >= _SURELY_FIXED) & (layout.totals(canary, away)[1] < 1e-6)
    is_length = np.array([unit_of(name) == "length" for name in layout.signatures])
    rigid: Floats = 1.0 * (fixed & is_length & (((counts > 0) & ~fixed).sum(axis=0) > 1))
    return rigid


def _standard(values: Floats, centre: Floats, scale: Floats) -> Floats:
    scores: Floats = np.clip(values - centre, -LIMIT * scale, LIMIT * scale) / scale
    return scores


def _fit(canary: Ints, values: Floats, canaries: int, unit: str) -> tuple[Floats, Floats, Floats]:
    """Each canary's centre, scale and unit of wobble."""
    count = np.bincount(canary, minlength=canaries)
    centre = _quantile(canary, values, count, 0.5)
    away = np.abs(values - centre[canary])
    away = np.minimum(away, 2 * _quantile(canary, away, count, 0.9)[canary])
    size = max(float(np.abs(centre).max()), float(away.max())) or 1.0  # squares must not overflow
    squares, freedom = np.bincount(canary, (away / size) ** 2, canaries), np.maximum(count - 1, 0)
    least = _UNITS[unit][0] if unit in _UNITS else _LEAST_OF_METRIC * np.abs(centre) + 1e-9 * size
    if freedom.any():
        typical = median((squares[freedom > 0] / freedom[freedom > 0]).tolist())
        spread = size * np.sqrt((squares + _BORROWED * typical) / (freedom + _BORROWED))
    else:
        spread = np.full(canaries, _UNKNOWN_SPREAD) * least
    scale = np.maximum(spread, least)
    wobble = _UNITS[unit][1] if unit in _UNITS else _METRIC_WOBBLE * spread
    if unit != "latency":
        wobble = np.minimum(wobble, _MOST_WOBBLE * spread)
    return centre, scale, np.maximum(wobble / scale, _LEAST_WOBBLE)


def _quantile(canary: Ints, values: Floats, count: Ints, share: float) -> Floats:
    """Per canary, the value at or next below that quantile; 0 where it has none."""
    ordered = values[np.lexsort((values, canary))]
    place = np.cumsum(count) - count + (share * (count - 1)).astype(int)
    return np.where(count > 0, ordered[np.minimum(place, len(values) - 1)], 0.0)


def _kinship(scores: Floats, canary: Ints, cycle: Ints) -> float:
    """The correlation of a canary's repetitions in a cycle. Behind a cache, it is 1."""
    scores = _centred(scores, canary)[0]
    within, within_freedom = _centred(scores, cycle * (canary.max() + 1) + canary)
    # What all canaries share in a cycle is wobble, which the null allows for already.
    overall, freedom = _centred(scores, cycle)[0], _centred(scores, canary)[1]
    if not within_freedom or overall @ overall < 1e-9:
        return 0.0
    share = 1 - float(within @ within / within_freedom / (overall @ overall / freedom))
    return share if share > _CHANCE_KINSHIP else 0.0


def _centred(values: Floats, group: Ints) -> tuple[Floats, int]:
    """Less their groups' means, and the degrees of freedom left."""
    _, index, count = np.unique(group, return_inverse=True, return_counts=True)
    return values - (np.bincount(index, values) / count)[index], len(values) - len(count)
