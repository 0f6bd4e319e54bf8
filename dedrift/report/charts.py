"""The charts of the HTML report. Cycles are evenly spaced, since they may have no time stamps."""

import io
import math
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from xml.etree import ElementTree

import matplotlib as mpl
import matplotlib.style
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from dedrift.incidents.incident import Incident
from dedrift.records.cycle import Cycle
from dedrift.render import wording
from dedrift.report.parts import bin_starts, binned
from dedrift.report.result import Report, Trajectory
from dedrift.report.trends import Series
from dedrift.signatures.registry import to_plain, unit_of
from dedrift.stats.arrays import Floats
from dedrift.text import printable, shortened
from dedrift.times import utc

# Drawn in these colours, then bound to the page's CSS variables of the same names.
COLOURS = {
    "muted": "#59636e",
    "rule": "#d9dee4",
    "value": "#0b62d6",
    "golden": "#1a7f37",
    "drift": "#cf222e",
    "config": "#8250df",
    "outage": "#b26a00",
}
_VARIABLES = {colour: f"var(--{name})" for name, colour in COLOURS.items()}
_STYLE = {
    "svg.fonttype": "none",  # text stays text
    "svg.hashsalt": "dedrift",  # ids come from content, not chance
    "text.parse_math": False,
    "font.size": 8.5,
    "axes.edgecolor": COLOURS["rule"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "grid.color": COLOURS["rule"],
    "grid.linewidth": 0.5,
    "text.color": COLOURS["muted"],
    "xtick.color": COLOURS["rule"],
    "xtick.labelcolor": COLOURS["muted"],
    "ytick.labelcolor": COLOURS["muted"],
    "ytick.left": False,
    "ytick.major.pad": 1,
    "lines.linewidth": 1.4,
}


@contextmanager
def drawing() -> Iterator[None]:
    """Our style, whatever the user's matplotlibrc says."""
    with mpl.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def inline(figure: Figure, name: str, description: str) -> Markup:
    """`name` is unique on the page, and keeps this figure's ids apart from the others'."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format="svg", transparent=True, metadata={"Date": None})
    root = ElementTree.fromstring(buffer.getvalue())
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
        element[:] = [e for e in element if not e.tag.endswith(("}metadata", "}style"))]
        element.attrib = dict(_attributes(element, name))
    root.attrib = {"viewBox": root.attrib["viewBox"], "role": "img", "aria-label": description}
    return Markup(ElementTree.tostring(root, encoding="unicode"))


def _attributes(element: ElementTree.Element, name: str) -> Iterator[tuple[str, str]]:
    for qualified, value in element.attrib.items():
        key = qualified.rpartition("}")[2]
        if key == "style":
            value = re.sub("#[0-9a-f]{6}", lambda found: _VARIABLES.get(found[0], found[0]), value)
            value = re.sub("font-family: [^;]*;? ?", "", value)
        elif key in ("href", "clip-path"):
            value = value.replace("#", f"#{name}-")
        elif key == "id":
            value = f"{name}-{value}"
        elif key == "d":
            value = " ".join(re.sub(r"(\.\d\d)\d+", r"\1", value).split())
        if key != "id" or element.tag != "g":
            yield key, value


MOST_POINTS = 200
MOST_HEAT_ROWS = 30
_MOST_DOTS = 40
_HEAT = to_rgb("#f0483e")  # a picture cannot follow the theme, so this suits both
_NO_DATA = (0.5, 0.5, 0.5, 0.45)
_LINEAR_WEALTH = 10
_TICK_CHARS = 11


class Charts:
    """Use it inside `svg.drawing`."""

    def __init__(self, report: Report) -> None:
        self._report = report
        self._cycles = cycles = report.period.cycles
        self._x = binned(np.arange(len(cycles), dtype=float), MOST_POINTS)
        self._incidents = [case.story.incident for case in report.cases]
        self._names = (f"chart{number}" for number in count(1))

    def signature(self, series: Series, title: str, incident: Incident | None = None) -> Markup:
        """A signature over time, on the baseline's band. That of one incident is larger."""
        axes = self._axes(3.9, 2.0) if incident else self._axes(3.4, 1.5)
        name = series.signature
        value, golden, margin = (
            binned(values, MOST_POINTS) for values in (series.value, series.golden, series.margin)
        )
        floor = -np.inf if unit_of(name) == "metric" else 0
        ceiling = 1 if unit_of(name) in ("rate", "distance") else np.inf
        low, middle, high = (
            np.repeat(np.clip(to_plain(name, golden + side * margin), floor, ceiling), 2)
            for side in (-1, 0, 1)
        )
        axes.fill_between(self._steps(), low, high, color=COLOURS["golden"], alpha=0.16, lw=0)
        axes.plot(self._steps(), middle, color=COLOURS["golden"], lw=0.8)
        self._line(axes, to_plain(name, value))
        axes.yaxis.set_major_locator(MaxNLocator(5 if incident else 4, steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_formatter(lambda y, _: wording.value(name, y + 0.0))
        self._mark_outages(axes)
        self._mark_events(axes, [incident] if incident else self._incidents)
        return self._finish(axes, f"{title}, cycle by cycle, against the baseline")

    def wealth(self, path: Trajectory, title: str) -> Markup:
        axes = self._axes(3.4, 1.7)
        threshold = np.repeat(binned(path.threshold, MOST_POINTS), 2)
        axes.axhline(0, color=COLOURS["muted"], lw=0.5)
        axes.plot(self._steps(), threshold, color=COLOURS["drift"], lw=1, ls=(0, (4, 2)))
        self._line(axes, binned(path.log_wealth, MOST_POINTS))
        if np.nanmax(np.abs(path.log_wealth)) > 10 * _LINEAR_WEALTH:  # or the threshold is lost
            axes.set_yscale("symlog", linthresh=_LINEAR_WEALTH)
            axes.minorticks_off()
        else:
            axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_formatter(lambda y, _: f"{y + 0.0:,g}")
        starts = [epoch.after for epoch in self._report.epochs if epoch.number]
        self._rules(axes, starts, 0.5, "muted", ":")
        return self._finish(axes, f"Log-wealth of {title}, against its threshold")

    def heat(self, wide: bool) -> Markup:
        """Canaries by cycle. Of a large suite, those in incidents, then those that changed most."""
        trends = self._report.trends
        alerted = {name for incident in self._incidents for name in incident.canaries}
        order = -np.nansum(trends.heat, axis=1), [name not in alerted for name in trends.canaries]
        rows = np.sort(np.lexsort(order)[:MOST_HEAT_ROWS])
        labels = [printable(shortened(trends.canaries[row], 28 if wide else 16)) for row in rows]
        left = 0.15 + 0.068 * max(map(len, labels))
        axes = self._axes(10.4 if wide else 3.6, 0.4 + 0.165 * len(rows), left)
        heat = binned(trends.heat[rows], MOST_POINTS)
        picture = np.dstack([*(np.full(heat.shape, part) for part in _HEAT), np.nan_to_num(heat)])
        picture[np.isnan(heat)] = _NO_DATA
        extent = -0.5, len(self._cycles) - 0.5, len(rows) - 0.5, -0.5
        axes.imshow(picture, aspect="auto", interpolation="none", extent=extent)
        axes.hlines(np.arange(len(rows)) - 0.5, *extent[:2], color=COLOURS["rule"], lw=0.5)
        axes.set_yticks(range(len(rows)), labels)
        axes.grid(False)
        self._mark_events(axes, self._incidents)
        return self._finish(axes, "How far each canary was from its baseline, cycle by cycle")

    def _axes(self, width: float, height: float, left: float = 0.62) -> Axes:
        """Sizes are in inches. Fixed margins draw several times faster than a layout engine."""
        bottom, top, right = 0.28, 0.08, 0.26
        box = left / width, bottom / height, 1 - (left + right) / width, 1 - (bottom + top) / height
        axes = Figure(figsize=(width, height)).add_axes(box)
        axes.grid(axis="y")
        axes.set_axisbelow(True)
        ticks = _ticks(self._cycles, int((width - left) / 0.8))
        axes.set_xticks(list(ticks), list(ticks.values()))
        return axes

    def _steps(self) -> Floats:
        """The left and the right edge of every point."""
        edges = [*bin_starts(len(self._cycles), MOST_POINTS), len(self._cycles)]
        steps: Floats = np.repeat(edges, 2)[1:-1] - 0.5
        return steps

    def _line(self, axes: Axes, values: Floats) -> None:
        """A value with no neighbour would be invisible as a line, so it always gets a dot."""
        present = np.pad(np.isfinite(values), 1)
        dots = (~present[:-2] & ~present[2:]) | (len(values) <= _MOST_DOTS)
        dots[-1] = True
        axes.plot(self._x, values, "o-", color=COLOURS["value"], ms=2.2, markevery=dots.tolist())

    def _mark_outages(self, axes: Axes) -> None:
        index = self._report.period.index
        for stretch in self._report.availability.outages[-MOST_POINTS:]:
            ends = index[stretch[0].id] - 0.5, index[stretch[-1].id] + 0.5
            axes.axvspan(*ends, color=COLOURS["outage"], alpha=0.25, lw=0.5)

    def _mark_events(self, axes: Axes, incidents: Iterable[Incident]) -> None:
        self._rules(axes, (e.cycle for e in self._report.config_events), -0.5, "config", "--")
        for x in self._places(incident.onset for incident in incidents):
            top = axes.get_xaxis_transform()
            axes.plot(x, 1, "v", color=COLOURS["drift"], ms=5, transform=top, clip_on=False)

    def _places(self, cycles: Iterable[str]) -> list[int]:
        index = self._report.period.index
        return sorted({index[name] for name in cycles if name in index})[-MOST_POINTS:]

    def _rules(self, axes: Axes, at: Iterable[str], shift: float, colour: str, style: str) -> None:
        for x in self._places(at):
            axes.axvline(x + shift, color=COLOURS[colour], lw=1, ls=style, clip_on=False)

    def _finish(self, axes: Axes, description: str) -> Markup:
        axes.set_xlim(-0.5, len(self._cycles) - 0.5)
        assert isinstance(axes.figure, Figure)
        return inline(axes.figure, next(self._names), printable(description))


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
