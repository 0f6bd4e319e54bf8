"""The charts of the HTML report, as SVG that the page's style sheet colours.

A plotting library would take longer to import than the whole report takes to write. Cycles are
evenly spaced, since they may have no time stamps.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import groupby, pairwise
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
from markupsafe import Markup

from dedrift.incidents.incident import Incident
from dedrift.records.cycle import Cycle
from dedrift.render import wording
from dedrift.report.appendix import Trajectory
from dedrift.report.parts import bin_starts, binned
from dedrift.report.result import Report
from dedrift.report.trends import Series
from dedrift.signatures.registry import to_plain, unit_of
from dedrift.stats.arrays import Floats
from dedrift.text import printable, shortened
from dedrift.times import utc

MOST_POINTS = 200
MOST_HEAT_ROWS = 30
_MOST_DOTS = 40
_MOST_THRESHOLDS = 3  # wealth is drawn up to so many, or the threshold would be lost
_TICK_CHARS = 11
_LARGEST = 1e100
_TOP, _RIGHT, _BOTTOM = 6, 20, 20  # margins, in the chart's own units
_ROW, _LETTER, _TICK_WIDTH = 12, 5, 58


def signature(
    report: Report, series: Series, title: str, incident: Incident | None = None
) -> Markup:
    """A signature over time, on its usual range. That of one incident is larger."""
    name, unit = series.signature, unit_of(series.signature)
    floor = -_LARGEST if unit == "metric" else 0
    ceiling = 1 if unit in ("rate", "distance") else _LARGEST
    lines = (
        series.value,
        series.golden - series.margin,
        series.golden,
        series.golden + series.margin,
    )
    value, low, golden, high = (
        np.clip(to_plain(name, binned(line, MOST_POINTS)), floor, ceiling) for line in lines
    )
    chart = _Chart(report, *((280, 144) if incident else (245, 108)))
    chart.scale(np.concatenate([value, low, high]), lambda y: wording.value(name, y))
    chart.band("band", low, high)
    chart.band("golden", golden, golden)
    for stretch in report.availability.outages[-MOST_POINTS:]:
        chart.shade("outage", report.period.index[stretch[0].id], len(stretch))
    chart.line(value)
    chart.events([incident] if incident else report.incidents)
    return chart.finished(f"{title}, cycle by cycle, against the baseline")


def wealth(report: Report, path: Trajectory) -> Markup:
    threshold = binned(path.threshold, MOST_POINTS)
    most = _MOST_THRESHOLDS * np.nanmax(threshold)
    value = np.clip(binned(path.log_wealth, MOST_POINTS), -most, most)
    chart = _Chart(report, 245, 122)
    chart.scale(np.concatenate([value, threshold, [0]]), lambda y: f"{y:,g}")
    chart.band("threshold", threshold, threshold)
    chart.line(value)
    for position in chart.positions(epoch.after for epoch in report.epochs if epoch.number):
        chart.shade("epoch", position + 1, 0)
    return chart.finished(f"Log-wealth of {path.latest.signature}, against its threshold")


def heat(report: Report, wide: bool) -> Markup:
    """Canaries by cycle. Of a large suite, those in incidents, then those that changed most."""
    trends = report.trends
    alerted = {name for incident in report.incidents for name in incident.canaries}
    order = -np.nansum(trends.heat, axis=1), [name not in alerted for name in trends.canaries]
    rows = np.sort(np.lexsort(order)[:MOST_HEAT_ROWS])
    labels = [printable(shortened(trends.canaries[row], 28 if wide else 16)) for row in rows]
    left = 10 + _LETTER * max(map(len, labels))
    chart = _Chart(report, 750 if wide else 260, _TOP + _ROW * len(rows) + _BOTTOM, left)
    shades: dict[str, list[str]] = {}
    for number, cells in enumerate(binned(trends.heat[rows], MOST_POINTS).round(1)):
        y = _TOP + _ROW * number
        chart.level(y + _ROW, labels[number], y + _ROW / 2)
        for point in np.flatnonzero(cells):
            start, end = chart.edges[point : point + 2]
            box = f"M{start:.1f} {y}H{end:.1f}v{_ROW}H{start:.1f}z"
            shades.setdefault(str(cells[point]), []).append(box)
    for shade, boxes in shades.items():
        if shade == "nan":
            chart.path("absent", boxes)
        else:
            chart.path("heat", boxes).set("opacity", shade)
    chart.events(report.incidents)
    return chart.finished("How far each canary was from its baseline, cycle by cycle")


def bars(rates: Floats) -> str:
    """A path of bars from 0 to 100%, in a box of 70 by 20."""
    width = 70 / len(rates)
    tops = ((n * width, 1 + 19 * rate) for n, rate in enumerate(rates.tolist()))
    return "".join(f"M{x:.0f} 20v-{y:.0f}h{width - 1:.0f}V20" for x, y in tops if not math.isnan(y))


class _Chart:
    """An SVG with the period's cycles along its foot. A `kind` is a class of the style sheet."""

    def __init__(self, report: Report, width: int, height: int, left: int = 48) -> None:
        self._report, cycles = report, report.period.cycles
        self._left, self._right, self._foot = left, width - _RIGHT, height - _BOTTOM
        self._step = (self._right - left) / len(cycles)
        self._range = 0.0, 1.0
        starts = [*bin_starts(len(cycles), MOST_POINTS), len(cycles)]
        self.edges = [self._x(position) for position in starts]  # between the points
        self._svg = Element("svg", {"class": "chart", "viewBox": f"0 0 {width} {height}"})
        self.path("axis", [f"M{left} {self._foot}H{self._right}"])
        for position, label in _ticks(cycles, (width - left) // _TICK_WIDTH).items():
            x = self._x(position + 0.5)
            self.path("axis", [f"M{x:.1f} {self._foot}v4"])
            self._label("when", x, self._foot + 10, label)

    def _x(self, position: float) -> float:
        return self._left + self._step * position

    def _y(self, values: Floats) -> list[float]:
        share = (values - self._range[0]) / (self._range[1] - self._range[0])
        heights: list[float] = (self._foot - (self._foot - _TOP) * share).round(1).tolist()
        return heights

    def path(self, kind: str, strokes: Iterable[str]) -> Element:
        return SubElement(self._svg, "path", {"class": kind, "d": "".join(strokes)})

    def _label(self, kind: str, x: float, y: float, text: str) -> None:
        SubElement(self._svg, "text", {"class": kind, "x": f"{x:.1f}", "y": f"{y:.1f}"}).text = text

    def level(self, y: float, label: str, label_y: float) -> None:
        self.path("axis", [f"M{self._left} {y}H{self._right}"])
        self._label("level", self._left - 4, label_y, label)

    def scale(self, values: Floats, spell: Callable[[float], str]) -> None:
        """Make room for these values, and draw a few round levels."""
        low, high = float(np.nanmin(values)), float(np.nanmax(values))
        span = max(high - low, abs(high) / 100) or 1
        self._range = low, high = low - span / 20, high + span / 20
        power = 10.0 ** math.floor(math.log10((high - low) / 4))
        step = next(n * power for n in (1, 2, 5, 10) if n * power >= (high - low) / 4.5)
        levels = step * np.arange(math.ceil(low / step), math.floor(high / step) + 1)
        for level, y in zip(levels.tolist(), self._y(levels), strict=True):
            self.level(y, spell(level), y)

    def band(self, kind: str, low: Floats, high: Floats) -> None:
        """A box for each run of equal points. One that has no height is a line."""
        boxes, point = [], 0
        for (bottom, top), run in groupby(zip(self._y(low), self._y(high), strict=True)):
            start, point = self.edges[point], point + len(list(run))
            if not math.isnan(bottom + top):
                back = f"V{bottom}H{start:.1f}z" if bottom != top else ""
                boxes.append(f"M{start:.1f} {top}H{self.edges[point]:.1f}{back}")
        self.path(kind, boxes)

    def line(self, values: Floats) -> None:
        """Each piece of the line starts with a dot, so that a value with no neighbour shows."""
        strokes, dots, joined = [], [], False
        for (start, end), y in zip(pairwise(self.edges), self._y(values), strict=True):
            if not math.isnan(y):
                point = f"{(start + end) / 2:.1f} {y}"
                strokes.append(("L" if joined else "M") + point)
                if not joined or len(values) <= _MOST_DOTS:
                    dots.append(f"M{point}h0")
            joined = not math.isnan(y)
        self.path("value", strokes)
        self.path("value dots", dots)

    def shade(self, kind: str, position: int, cycles: int) -> None:
        """Over so many cycles from this one on. Over none, it is a line just before it."""
        across = f"h{self._step * cycles:.1f}V{_TOP}z" if cycles else ""
        self.path(kind, [f"M{self._x(position):.1f} {_TOP}V{self._foot}{across}"])

    def events(self, incidents: Iterable[Incident]) -> None:
        for position in self.positions(event.cycle for event in self._report.period.config_events):
            self.shade("config", position, 0)
        onsets = self.positions(incident.onset for incident in incidents)
        self.path("onset", (f"M{self._x(n + 0.5) - 3:.1f} {_TOP - 4}h6l-3 6z" for n in onsets))

    def positions(self, cycles: Iterable[str]) -> list[int]:
        index = self._report.period.index
        return sorted({index[name] for name in cycles if name in index})[-MOST_POINTS:]

    def finished(self, description: str) -> Markup:
        self._svg.attrib |= {"role": "img", "aria-label": printable(description)}
        return Markup(tostring(self._svg, encoding="unicode"))


def _ending(name: str) -> str:
    """Cycle ids tend to differ at the end."""
    return shortened(name[::-1], _TICK_CHARS)[::-1]


def _ticks(cycles: Sequence[Cycle], most: int) -> dict[int, str]:
    """Labels by position: the first cycle of each day, or else times of day, or else ids."""
    times = [utc(cycle.ts) for cycle in cycles if cycle.ts is not None]
    if len(times) < len(cycles):
        labels = {n: _ending(printable(cycle.id)) for n, cycle in enumerate(cycles)}
    elif (times[-1] - times[0]).days >= 2:
        firsts = (n for n, time in enumerate(times) if time.date() != times[n - 1].date())
        labels = {n: f"{times[n]:%b} {times[n].day}" for n in firsts}
    else:
        labels = {n: f"{time:%a %H:%M}" for n, time in enumerate(times)}
    room = len(cycles) / most
    kept: dict[int, str] = {}
    last = -math.inf
    for position, label in labels.items():
        if position - last >= room:
            kept[position], last = label, position
    return kept
