"""Records as standard scores: how far each lies from its canary's golden values, within limits.

The centre and the scale are frozen with the baseline, so a stable agent's scores are stable too.
The limits keep a heavy tail, or one wild record, from passing for a change.
"""

import numpy as np

from dedrift.analysis.anytime.model import Totals
from dedrift.analysis.table import Golden, Table
from dedrift.signatures.units import unit_of
from dedrift.stats.arrays import Floats, Ints

_LIMIT = 2.5
# Per unit, on the scale where it is averaged: the least scale, and the largest ordinary wobble.
_UNITS = {
    "length": (0.08, 0.025),
    "latency": (0.35, 0.17),
    "distance": (0.06, 0.02),
    "count": (0.25, 0.06),
}
_LEAST_OF_METRIC = 0.03  # as a share of its size
_OF_SPREAD = 0.25  # but for latency, wobble is at most this share of a canary's own spread
_LEAST_WOBBLE = 0.08  # in standard scores
_UNKNOWN_SPREAD = 4  # in least scales, where no canary has two golden values
_BORROWED = 2  # the typical canary's variance counts as this many golden values


class Scorer:
    def __init__(self, golden: Golden) -> None:
        self._layout = layout = golden.layout
        shape = len(layout.canaries), len(layout.signatures)
        units = [unit_of(name) for name in layout.signatures]
        self._scalar = np.array([unit != "rate" for unit in units], bool)
        self._centre, self._scale, wobble = np.zeros(shape), np.ones(shape), np.zeros(shape)
        canary = np.concatenate([table.canary for table in golden.tables])
        values = layout.scaled(np.concatenate([table.values for table in golden.tables]))
        for column in np.flatnonzero(self._scalar):
            kept = ~np.isnan(values[:, column])
            if kept.any():
                fitted = _fit(canary[kept], values[kept, column], shape[0], units[column])
                self._centre[:, column], self._scale[:, column], wobble[:, column] = fitted
        self.wobble: Floats = wobble.ravel()

    def totals(self, table: Table) -> Totals:
        """The cycle, as a batch of one run."""
        values = self._layout.scaled(table.values)
        offsets = values - self._centre[table.canary]
        scale = self._scale[table.canary]
        scores = np.clip(offsets, -_LIMIT * scale, _LIMIT * scale) / scale
        records, value = self._layout.totals(table.canary, values)
        _, score = self._layout.totals(table.canary, scores)
        return Totals(*(part.reshape(1, -1) for part in (records, value, score)))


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
        typical = np.median(squares[freedom > 0] / freedom[freedom > 0])
        spread = size * np.sqrt((squares + _BORROWED * typical) / (freedom + _BORROWED))
    else:
        spread = np.full(canaries, _UNKNOWN_SPREAD) * least
    scale = np.maximum(spread, least)
    wobble = np.full(canaries, _UNITS[unit][1] if unit in _UNITS else np.inf)
    if unit != "latency":
        wobble = np.minimum(wobble, _OF_SPREAD * spread)
    return centre, scale, np.maximum(wobble / scale, _LEAST_WOBBLE)


def _quantile(canary: Ints, values: Floats, count: Ints, share: float) -> Floats:
    """Per canary, the value at or next below that quantile; 0 where it has none."""
    ordered = values[np.lexsort((values, canary))]
    place = np.cumsum(count) - count + (share * (count - 1)).astype(int)
    return np.where(count > 0, ordered[np.minimum(place, len(values) - 1)], 0.0)
