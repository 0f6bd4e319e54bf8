"""A picture of a stream of any length, and of its episodes."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from dedrift.bursts import BurstDetector, Episode
from dedrift.bursts.output import unit_of
from dedrift.text import printable
from dedrift.times import utc

if TYPE_CHECKING:
    from matplotlib.axes import Axes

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
        self.episodes: list[Episode] = []

    def add(self, ts: float, rate: float, background: float, threshold: float) -> None:
        self._keep((ts, rate, background, threshold))
        while len(self._points) > _MOST_COLUMNS:
            points, self._points = self._points, {}
            self._width *= 2
            for point in points.values():
                self._keep(point)

    def _keep(self, point: _Point) -> None:
        column = int(point[0] / self._width)
        if column not in self._points or point[1] > self._points[column][1]:
            self._points[column] = point

    def save(self, path: Path, title: str) -> None:
        from matplotlib import rc_context
        from matplotlib.figure import Figure

        with rc_context({"date.converter": "concise"}):
            figure = Figure(figsize=(12, 4.5), layout="constrained")
            axes = figure.subplots()
            self._draw_lines(axes)
            self._draw_spans(axes)
            axes.set_title(printable(Path(title).name), parse_math=False)
            figure.legend(loc="outside right upper", frameon=False)
            figure.savefig(path, dpi=120)

    def _draw_lines(self, axes: "Axes") -> None:
        import numpy as np

        seconds, unit = self._unit
        points = np.array(sorted(self._points.values())).reshape(-1, 4)
        times = np.array([utc(ts) for ts in points[:, 0]])
        rate, background, threshold = seconds * points[:, 1:].T
        axes.plot(times, rate, color="tab:blue", linewidth=0.6, label="rate")
        axes.plot(times, background, color="black", linewidth=1, label="background")
        axes.plot(times, threshold, color="tab:orange", linewidth=1, label="threshold")
        usual = float(np.median(threshold)) if len(times) else 0.0
        if usual and rate.max() > _LINEAR_RANGE * usual:
            axes.set_yscale("symlog", linthresh=10 ** np.floor(np.log10(usual)), linscale=0.5)
            axes.yaxis.set_major_formatter("{x:,g}")
        axes.set_ylim(bottom=0)
        axes.margins(x=0.01)
        axes.set(xlabel="UTC", ylabel=f"events {unit}")

    def _draw_spans(self, axes: "Axes") -> None:
        across = axes.get_xaxis_transform()
        for kind, colour in _COLOURS.items():
            of_kind = [episode for episode in self.episodes if episode.kind == kind]
            spans: Any = [(utc(e.start), utc(e.end) - utc(e.start)) for e in of_kind]
            if spans:
                axes.broken_barh(
                    spans, (0, 1), transform=across, color=colour, alpha=0.25, label=kind
                )
