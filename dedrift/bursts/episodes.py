"""From a gauge's alarms to episodes: when one starts, how far it reaches, and when it is over."""

from dataclasses import dataclass
from typing import Literal

from dedrift.bursts.gauge import NOTHING, Gauge

_QUIET = 3.0  # fast half-lives of ordinary readings, after which a spike is over


@dataclass(frozen=True)
class Episode:
    """A stretch of high rate. Times are in seconds, and rates in events a second."""

    start: float
    end: float
    kind: Literal["burst", "shift"]
    peak_rate: float
    background_rate: float
    ongoing: bool


@dataclass
class Spike:
    """An alarm that is being followed. It is an episode once it is `announced`."""

    start: float
    end: float
    peak: float
    """The largest reading."""
    background: float
    announced: bool = False
    shift: bool = False
    height: float = 0.0
    """The highest fast rate."""
    high_readings: int = 0
    quiet_for: int = 0
    surplus: float = 0.0

    def follow(self, gauge: Gauge, count: float, last: float, bar: float) -> bool:
        """Take in a reading whose `last` event came then, and say whether the spike goes on."""
        halfway = gauge.background + gauge.margin / 2
        self.height = max(self.height, gauge.rate)
        self.peak = max(self.peak, count)
        self.shift |= gauge.shifted
        self.high_readings += count > halfway
        self.quiet_for = 0 if count > halfway else self.quiet_for + 1
        # The rate remembers a burst long after it. The end moves only when the arrivals
        # themselves, summed since the last end, are high.
        deepest = -gauge.margin / gauge.fast_gain / 2
        self.surplus = max(self.surplus + count - max(halfway, bar), deepest)
        if self.surplus > 0 or gauge.shifted or (gauge.creeping and count):
            self.surplus, self.end = 0.0, max(self.end, last)
        quiet = self.quiet_for > _QUIET * gauge.half_life
        if quiet:
            gauge.forget()
        return gauge.ready and (gauge.creeping or gauge.rate > halfway + NOTHING)

    def episode(self, interval: float, ongoing: bool) -> Episode:
        kind: Literal["burst", "shift"] = "shift" if self.shift else "burst"
        rates = self.peak / interval, self.background / interval
        return Episode(self.start, self.end, kind, *rates, ongoing)
