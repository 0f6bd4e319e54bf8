"""A picture of a stream of any length, kept in bounded memory."""

from pathlib import Path

from dedrift.model.text import printable
from dedrift.model.times import utc
from dedrift.render.bursts import unit_of
from dedrift.stats.bursts import BurstDetector, Episode

_MOST_COLUMNS = 4000
_COLOURS = {"burst": "tab:red", "shift": "tab:purple"}
_LINEAR_RANGE = 10  # past this many times the usual threshold, the rate axis turns logarithmic

_Point = tuple[float, float, float, float]


class Trace:
    """Keeps the highest reading in each column of time, and widens the columns as they fill."""

    def __init__(self, detector: BurstDetector) -> None:
        self._unit = unit_of(detector)
        self._width = detector.interval / 2
        self._points: dict[int, _Point] = {}
        self._spans: dict[tuple[int, str], tuple[float, float]] = {}

    def add(self, ts: float, rate: float, background: float, threshold: float) -> None:
        self._keep((ts, rate, background, threshold))
        while len(self._points) > _MOST_COLUMNS:
            points, spans = self._points, self._spans
            self._width, self._points, self._spans = 2 * self._width, {}, {}
            for point in points.values():
                self._keep(point)
            for (_, kind), (start, end) in spans.items():
                self._keep_span(kind, start, end)

    def mark(self, episode: Episode) -> None:
        self._keep_span(episode.kind, episode.start, episode.end)

    def _keep(self, point: _Point) -> None:
        column = int(point[0] / self._width)
        if column not in self._points or point[1] > self._points[column][1]:
            self._points[column] = point

    def _keep_span(self, kind: str, start: float, end: float) -> None:
        key = int(start / self._width), kind
        self._spans[key] = self._spans.get(key, (start, end))[0], end

    def save(self, path: Path, title: str) -> None:
        import numpy as np
        from matplotlib import dates, ticker
        from matplotlib.figure import Figure

        seconds, unit = self._unit
        points = np.array(sorted(self._points.values())).reshape(-1, 4)
        days = dates.date2num([utc(ts) for ts in points[:, 0]])
        rate, background, threshold = seconds * points[:, 1:].T
        figure = Figure(figsize=(12, 4.5), layout="constrained")
        axes = figure.subplots()
        axes.plot(days, rate, color="tab:blue", linewidth=0.6, label="rate")
        axes.plot(days, background, color="black", linewidth=1, label="background")
        axes.plot(days, threshold, color="tab:orange", linewidth=1, label="threshold")
        for kind, colour in _COLOURS.items():
            spans = [span for (_, of), span in self._spans.items() if of == kind]
            ends = [dates.date2num([utc(start), utc(end)]) for start, end in spans]
            axes.broken_barh(
                [(start, end - start) for start, end in ends],
                (0, 1),
                transform=axes.get_xaxis_transform(),
                color=colour,
                alpha=0.25,
                label=kind if spans else None,
            )
        usual = float(np.median(threshold)) if len(days) else 0.0
        if usual and rate.max() > _LINEAR_RANGE * usual:
            axes.set_yscale("symlog", linthresh=10 ** np.ceil(np.log10(usual)))
            axes.yaxis.set_major_formatter(ticker.StrMethodFormatter("{x:,g}"))
        axes.set_ylim(bottom=0)
        axes.margins(x=0.01)
        locator = dates.AutoDateLocator()
        axes.xaxis.set_major_locator(locator)
        axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
        axes.set(xlabel="UTC", ylabel=f"events {unit}")
        axes.set_title(printable(title), parse_math=False)
        figure.legend(loc="outside right upper", frameon=False)
        figure.savefig(path, dpi=120)
