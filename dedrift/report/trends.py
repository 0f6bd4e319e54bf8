"""Signatures cycle by cycle, beside their usual range. This is description, not a test.

A cycle is set against the golden means of the canaries that it holds, so a missing canary moves the
baseline along with the value. The usual range is the wider of one cycle's sampling noise and the
materiality gate. Charts draw that range, and a blip is a cycle outside it.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from dedrift.baseline.carriers import with_carriers
from dedrift.baseline.finding import Channel, Direction, Finding, Scope
from dedrift.baseline.golden import Baseline
from dedrift.baseline.levels import scope_of
from dedrift.baseline.table import Table
from dedrift.config import MaterialitySettings
from dedrift.engines.materiality import gates_crossed
from dedrift.signatures.registry import entry_of, to_plain, to_scale, unit_of
from dedrift.stats.arrays import Bools, Floats

_STANDARD_ERRORS = 4  # a week has tens of thousands of means, and chance should make none a blip
_FEWEST_CALLS = 3  # that a mean needs to be unusual, and that must move a rate
_CANARY_GATES = 3  # one odd answer can move its canary's mean length or wording by a gate
_CANARY_TAILS = 2  # and so the mean of a few answers is far from normal
_HABIT = 0.2  # what comes and goes in more of the cycles is the agent's habit
_BORROWED_DEGREES = 2
_NUDGE = 1e-3


class Series(NamedTuple):
    """One value a cycle, on the scale where the signature is averaged. NaN is no data."""

    signature: str
    value: Floats
    golden: Floats  # NaN throughout without a baseline
    margin: Floats  # half the usual range
    unusual: int  # the cycles outside it


@dataclass(frozen=True)
class Trends:
    series: dict[Channel, Series]
    canaries: tuple[str, ...]  # by family
    heat: Floats  # canaries x cycles: from 0, well inside the usual range, to 1, well outside it
    unusual: list[Finding]  # each for its `times` cycles in a row, from `onset` to `seen`

    @property
    def suite(self) -> list[Series]:
        return [series for channel, series in self.series.items() if channel[1:] == (None, None)]


NO_TRENDS = Trends({}, (), np.empty((0, 0)), [])


class TrendReader:
    """Takes the period's cycles in order. `final` is the newest baseline: it has every canary."""

    def __init__(
        self, final: Baseline, findings: Sequence[Finding], gates: MaterialitySettings
    ) -> None:
        whole = [Finding(s, "suite", None, None, "up", 0, 0, "") for s in final.layout.signatures]
        self._charted = list({finding.channel: finding for finding in (*whole, *findings)}.values())
        self._canaries = sorted(final.canaries, key=lambda name: final.canaries[name].family)
        self._final, self._gates = final, gates
        self._gauge = _Gauge(final, self._charted, self._canaries, gates)
        self._points: list[Floats] = []
        self._heat: list[Floats] = []
        self._lasting: dict[Channel, Finding] = {}  # what was unusual in the last cycle
        self._runs: dict[tuple[Channel, str], tuple[Finding, list[str]]] = {}  # with their cycles

    def read(self, baseline: Baseline, table: Table, *, tested: bool) -> None:
        """Only a cycle that is `tested` against the baseline can be a blip."""
        if baseline is not self._gauge.baseline:
            self._gauge = _Gauge(baseline, self._charted, self._canaries, self._gates)
        gauge = self._gauge
        reading = gauge.read(table)
        self._points.append(gauge.charted(reading))
        self._heat.append(gauge.heat(reading))
        if not tested:
            return
        before, self._lasting = self._lasting, {}
        for channel, value, golden in gauge.unwelcome(reading):
            finding = before.get(channel) or _finding(channel, golden, value, table.cycle)
            self._lasting[channel] = finding
            self._runs.setdefault((channel, finding.onset), (finding, []))[1].append(table.cycle)

    def trends(self, *, has_baseline: bool) -> Trends:
        """Without a baseline, `final` only stood in to name the canaries and signatures."""
        series = {}
        for finding, points in zip(self._charted, np.array(self._points).T, strict=True):
            value, golden, margin, unusual = points
            golden = golden if has_baseline else np.full(len(golden), np.nan)
            if not np.isnan(value).all():
                count = int(np.nansum(unusual)) if has_baseline else 0
                series[finding.channel] = Series(finding.signature, value, golden, margin, count)
        canaries = tuple(self._canaries) if has_baseline else ()
        return Trends(series, canaries, np.array(self._heat).T, self._rare_runs())

    def _rare_runs(self) -> list[Finding]:
        runs = Counter(channel for channel, _ in self._runs)
        by_onset = defaultdict(list)
        for (channel, onset), (finding, _) in self._runs.items():
            if runs[channel] <= max(_HABIT * len(self._points), 2):
                by_onset[onset].append(finding)
        rare = []
        for onset, findings in by_onset.items():
            for finding in with_carriers(findings, onset, self._final):
                _, cycles = self._runs[finding.channel, onset]
                if not finding.echo:
                    rare.append(replace(finding, seen=cycles[-1], times=len(cycles)))
        return rare


def _finding(channel: Channel, golden: float, value: float, cycle: str) -> Finding:
    signature, family, canary = channel
    direction: Direction = "up" if value > golden else "down"
    old, new = to_plain(signature, np.array([golden, value])).tolist()
    scope: Scope = "suite" if canary is None else "canary"
    return Finding(signature, scope, family, canary, direction, old, new, cycle)


class _Reading(NamedTuple):
    """One cycle. Each array has a column a signature, and the rows of its gauge."""

    value: Floats
    golden: Floats
    margin: Floats
    unusual: Bools


class _Gauge:
    """Measures cycles against one baseline.

    Its rows are the canaries, the suite, and then the scope of each finding that is `charted`.
    """

    def __init__(
        self,
        baseline: Baseline,
        charted: Sequence[Finding],
        canaries: Sequence[str],
        gates: MaterialitySettings,
    ) -> None:
        self.baseline = baseline
        layout, names = baseline.layout, baseline.layout.signatures
        families = [layout.families[number] for number in layout.family_of]
        self._places = [*zip(families, layout.canaries, strict=True), (None, None)]
        rows = {name: row for row, name in enumerate(layout.canaries)}
        self._heat_rows = [rows.get(name, -1) for name in canaries]
        scopes = [scope_of(finding, layout) * (finding.signature in names) for finding in charted]
        self._scopes = np.array([np.ones(len(rows)), *scopes])
        self._columns = [names.index(f.signature) if f.signature in names else 0 for f in charted]
        self._means = means = np.nan_to_num(baseline.levels.means)
        self._sizes, self._variance = _golden_spread(baseline)
        self._gates = np.column_stack([_gate(s, means[:, n], gates) for n, s in enumerate(names)])
        self._rates = np.array([unit_of(name) == "rate" for name in names])
        alone = [True] * len(rows) + [False] + [f.canary is not None for f in charted]
        self._rough = np.outer(alone, ~self._rates)  # one canary's mean of a number
        entries = [entry_of(name) for name in names]
        self._only_up = np.array([entry.only == "up" for entry in entries])
        self._welcome = np.array([{"up": -1, "down": 1, None: 0}[e.worse] for e in entries])

    def read(self, table: Table) -> _Reading:
        layout = self.baseline.layout
        counts, sums = layout.totals(table.canary, layout.scaled(table.values))
        variances = self._variance * counts * (1 + counts / np.maximum(self._sizes, 1))
        each = np.array([counts, sums, counts * self._means, counts * self._gates, variances])
        each *= self._sizes > 0
        calls, total, expected, gates, variance = np.hstack([each, self._scopes @ each])
        calls = np.where(calls > 0, calls, np.nan)
        noise = _STANDARD_ERRORS * np.sqrt(variance) + (_FEWEST_CALLS - 0.5) * self._rates
        rough = np.maximum(_CANARY_TAILS * noise, _CANARY_GATES * gates)
        margin = np.where(self._rough, rough, np.maximum(noise, gates)) / calls
        margin = np.where(self._rates, np.minimum(margin, 1), margin)
        value, golden = total / calls, expected / calls
        unusual = (self._distance(value, golden) > margin) & (calls >= _FEWEST_CALLS)
        return _Reading(value, golden, margin, unusual)

    def _distance(self, value: Floats, golden: Floats) -> Floats:
        return np.where(self._only_up, value - golden, np.abs(value - golden))

    def charted(self, reading: _Reading) -> Floats:
        """The parts of the reading x the findings that are charted."""
        rows = len(self._places) + np.arange(len(self._columns))
        return np.array([part[rows, self._columns] for part in reading])

    def heat(self, reading: _Reading) -> Floats:
        """By canary, for its most changed signature. The edge of the usual range is a half."""
        ranges = self._distance(reading.value, reading.golden) / np.maximum(reading.margin, 1e-300)
        heat = np.fmax.reduce(np.clip(ranges - 0.5, 0, 1), axis=1)
        by_canary: Floats = np.append(heat, np.nan)[self._heat_rows]
        return by_canary

    def unwelcome(self, reading: _Reading) -> Iterator[tuple[Channel, float, float]]:
        """The unusual means of canaries and of the suite, each with its golden mean."""
        improved = np.sign(reading.value - reading.golden) == self._welcome
        cells = np.argwhere((reading.unusual & ~improved)[: len(self._places)])
        for row, column in cells.tolist():
            channel = self.baseline.layout.signatures[column], *self._places[row]
            yield channel, reading.value[row, column], reading.golden[row, column]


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
