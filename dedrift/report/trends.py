"""Signatures cycle by cycle, beside the baseline that was then in force. This is description only.

A cycle is set against the golden means of the canaries that it holds, so a missing canary moves the
baseline along with the value. The band is the wider of one cycle's sampling noise and the
materiality gate.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dedrift.baseline.finding import Channel, Finding
from dedrift.baseline.golden import Baseline
from dedrift.baseline.levels import scope_of
from dedrift.baseline.table import Table
from dedrift.config import MaterialitySettings
from dedrift.engines.materiality import gates_crossed
from dedrift.signatures.registry import entry_of, is_logarithmic, to_plain, to_scale, unit_of
from dedrift.stats.arrays import Bools, Floats

STANDARD_ERRORS = 2.5
_FULL_HEAT_FACTOR = 4.0  # for lengths and latency; for the rest it is 1, or the golden mean
_BORROWED_DEGREES = 2
_NUDGE = 1e-3


@dataclass(frozen=True)
class Series:
    """One value a cycle, on the scale where the signature is averaged. NaN is no data."""

    signature: str
    value: Floats
    golden: Floats  # NaN throughout without a baseline
    margin: Floats  # half the band's width


@dataclass(frozen=True)
class Trends:
    series: dict[Channel, Series]
    canaries: tuple[str, ...]  # by family
    heat: Floats  # canaries x cycles: how far outside its band the most changed signature is

    @property
    def suite(self) -> list[Series]:
        return [series for channel, series in self.series.items() if channel[1:] == (None, None)]


NO_TRENDS = Trends({}, (), np.empty((0, 0)))


class TrendReader:
    """Takes the period's cycles in order. `final` is the newest baseline: it has every canary."""

    def __init__(
        self, final: Baseline, findings: Sequence[Finding], gates: MaterialitySettings
    ) -> None:
        whole = [Finding(s, "suite", None, None, "up", 0, 0, "") for s in final.layout.signatures]
        self._watched = {finding.channel: finding for finding in (*whole, *findings)}
        self._canaries = sorted(final.canaries, key=lambda name: final.canaries[name].family)
        self._gates = gates
        self._totals: list[Floats] = []
        self._heat: list[Floats] = []

    def gauge(self, baseline: Baseline) -> "Trendline":
        return Trendline(baseline, [*self._watched.values()], self._canaries, self._gates)

    def read(self, gauge: "Trendline", cells: Floats) -> None:
        self._totals.append(gauge.totals(cells))
        self._heat.append(gauge.heat(cells))

    def trends(self, *, golden: bool) -> Trends:
        """Without `golden`, the baseline only stood in to name the canaries and signatures."""
        series = {}
        for channel, totals in zip(self._watched, np.array(self._totals).T, strict=True):
            signature = channel[0]
            value, level, noise = means_of(totals, np.array(unit_of(signature) == "rate"))
            level = level if golden else np.full(len(level), np.nan)
            margin = np.maximum(noise, _gate(signature, level, self._gates))
            if not np.isnan(value).all():
                series[channel] = Series(signature, value, level, margin)
        return Trends(series, tuple(self._canaries) if golden else (), np.array(self._heat).T)


class Trendline:
    """Measures cycles against one baseline. Its arrays are canaries x signatures."""

    def __init__(
        self,
        baseline: Baseline,
        findings: Sequence[Finding],
        canaries: Sequence[str],
        gates: MaterialitySettings,
    ) -> None:
        self.baseline = baseline
        layout, names = baseline.layout, baseline.layout.signatures
        columns = [names.index(f.signature) if f.signature in names else None for f in findings]
        self._columns = np.array([column or 0 for column in columns])
        scopes = np.array([scope_of(finding, layout) for finding in findings], dtype=float)
        self._scopes = scopes.T * [column is not None for column in columns]
        rows = {name: row for row, name in enumerate(layout.canaries)}
        self._rows = np.array([rows.get(name, -1) for name in canaries])
        self._means = means = np.nan_to_num(baseline.levels.means)
        self.sizes, self._variance = _golden_spread(baseline)
        self.gates = np.column_stack([_gate(s, means[:, n], gates) for n, s in enumerate(names)])
        self._full = np.column_stack([_full_heat(s, means[:, n]) for n, s in enumerate(names)])
        self.rates = np.array([unit_of(name) == "rate" for name in names])
        self._only_up = np.array([entry_of(name).only == "up" for name in names])

    def cells(self, table: Table) -> Floats:
        """Four sums that add up over canaries: records, values, golden means and variances."""
        layout = self.baseline.layout
        counts, sums = layout.totals(table.canary, layout.scaled(table.values))
        variance = self._variance * counts * (1 + counts / np.maximum(self.sizes, 1))
        cells: Floats = np.array([counts, sums, counts * self._means, variance]) * (self.sizes > 0)
        return cells

    def totals(self, cells: Floats) -> Floats:
        totals: Floats = (cells[:, :, self._columns] * self._scopes).sum(axis=1)
        return totals

    def heat(self, cells: Floats) -> Floats:
        value, level, noise = means_of(cells, self.rates)
        change = np.where(self._only_up, value - level, np.abs(value - level))
        outside = np.clip((change - np.maximum(noise, self.gates)) / self._full, 0, 1)
        heat: Floats = np.append(np.fmax.reduce(outside, axis=1), np.nan)[self._rows]
        return heat


def means_of(totals: Floats, rates: Bools) -> tuple[Floats, Floats, Floats]:
    """From the four sums: the mean, the golden mean, and the noise of their difference."""
    counts = np.where(totals[0] > 0, totals[0], np.nan)
    noise = STANDARD_ERRORS * np.sqrt(totals[3]) + 0.5 * rates  # a continuity correction
    return totals[1] / counts, totals[2] / counts, noise / counts


def _golden_spread(baseline: Baseline) -> tuple[Floats, Floats]:
    """The number of golden values, and their variance: a canary with few borrows the suite's."""
    layout, means = baseline.layout, baseline.levels.means
    totals = [
        layout.totals(table.canary, (layout.scaled(table.values) - means[table.canary]) ** 2)
        for table in baseline.golden.tables
    ]
    sizes, squares = np.sum(totals, axis=0)
    degrees = np.maximum(sizes - 1, 0)
    pooled = squares.sum(axis=0) / np.maximum(degrees.sum(axis=0), 1)
    return sizes, (squares + _BORROWED_DEGREES * pooled) / (degrees + _BORROWED_DEGREES)


def _gate(signature: str, level: Floats, gates: MaterialitySettings) -> Floats:
    """The smallest material rise from each level, on the averaging scale."""
    plain = to_plain(signature, level)
    step = _NUDGE * np.maximum(np.abs(plain), 1)
    rise = step / gates_crossed(signature, plain, plain + step, gates)
    return to_scale(signature, plain + rise) - level


def _full_heat(signature: str, means: Floats) -> Floats:
    if is_logarithmic(signature):
        return np.full(len(means), math.log(_FULL_HEAT_FACTOR))
    return np.maximum(np.abs(means), 1)
