"""Time stamps in, episodes out: the streaming class around a gauge."""

import math
from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import asdict
from typing import Any

from dedrift.bursts import guarded, published
from dedrift.bursts.episodes import Episode, Spike
from dedrift.bursts.gauge import NOTHING, Gauge
from dedrift.bursts.habit import Habit
from dedrift.errors import DedriftError

SCALES = ("guarded", *published.THRESHOLDS)
LARGEST_COUNT = 1e18
_STATE_VERSION = 1
_HABIT_HALF_LIFE = 3.5 * 86400
_LATE_SECONDS = 60.0
_SAME_STAMP = 0.1  # of an interval: counts this close together are parts of one reading
_RARE = 3.0  # events a reading, below which a missing row is more likely a zero than an outage
_CLEAN = 0.2  # events a reading, below which no storm is a habit
_SAVED = ("late", "readings", "_open", "_count", "_last")


class BurstDetector:
    """Watches one stream in constant memory, and reports each episode as it starts and ends.

    >>> detector = BurstDetector()
    >>> [news for second in range(600) for news in detector.add(second)]
    []
    >>> detector = BurstDetector.restore(detector.state())
    >>> [(episode.start, episode.ongoing) for episode in detector.add(600, count=200)]
    [(600, True)]

    Events are summed into a reading every `interval` seconds. With `per_interval`, each call brings
    a whole interval's count instead. `half_life` is the fast rate's, in seconds, and the
    background's is `ratio` times as long. `threshold` is in deviations.
    """

    def __init__(
        self,
        interval: float = 5.0,
        *,
        per_interval: bool = False,
        scale: str = "guarded",
        half_life: float | None = None,
        ratio: float | None = None,
        threshold: float | None = None,
    ) -> None:
        if scale not in SCALES:
            raise DedriftError(f"There is no scale {scale!r}. Choose from {', '.join(SCALES)}.")
        is_guarded = scale == "guarded"
        usual = guarded if is_guarded else published
        self.interval = _within("interval", interval, 1e-6, 1e9)
        self.per_interval = per_interval
        self.scale = scale
        half_life = usual.HALF_LIFE * interval if half_life is None else half_life
        self.half_life = _within("half-life", half_life, interval / 2, interval * 1e4)
        self.ratio = _within("ratio", usual.RATIO if ratio is None else ratio, 2, 1e5)
        z = published.THRESHOLDS.get(scale, guarded.THRESHOLD) if threshold is None else threshold
        self.threshold = _within("threshold", z, 1, 1e3)
        shape = (half_life / interval, self.ratio, z)
        self.gauge: Gauge = (
            guarded.GuardedGauge(*shape) if is_guarded else published.PublishedGauge(*shape, scale)
        )
        self.on_reading: Callable[[float, float, float, float], None] | None = None
        """Called with each reading's time, rate, background and alarm level, for plots."""
        self.late = 0
        """Calls left out for being over a minute, and over two intervals, behind."""
        self.readings = 0
        """Readings that could have alarmed."""
        slow = half_life * self.ratio
        self._habit = Habit(slow / interval, max(_HABIT_HALF_LIFE, 2 * slow) / interval)
        self._open: float | None = None  # when the reading that is being summed began
        self._count = 0.0
        self._last = 0.0
        self._spike: Spike | None = None
        self._since, self._until = math.inf, -math.inf  # the stamps that belong to that reading
        self._room = math.inf  # the count past which it starts an episode

    def add(self, ts: float, count: float = 1.0) -> tuple[Episode, ...]:
        """Take `count` events at `ts`, and return the episodes that start or end with them.

        A count of 0 lets time pass, so that an episode can end during a silence.
        """
        if not 0.0 <= count <= LARGEST_COUNT:
            raise DedriftError(f"A count must be from 0 to {LARGEST_COUNT:g}, not {count}.")
        news: tuple[Episode, ...] = ()
        if not self._since <= ts < self._until:
            if not math.isfinite(ts):
                raise DedriftError(f"A time stamp must be a finite number, not {ts}.")
            if self._open is not None and ts < self._since:
                return self._add_late(ts, count)
            news = self._move_to(ts)
        self._count += count
        self._last = ts
        if self._count > self._room:
            news += self._announce()
        return news

    def finish(self) -> tuple[Episode, ...]:
        """At the end of the stream, close the last reading. An `episode` may still be going on."""
        if self._open is None:
            return ()
        news = self._read(self._count, self._open)
        self._open, self._count = None, 0.0
        self._prepare()
        return news

    @property
    def episode(self) -> Episode | None:
        """The episode that is going on."""
        spike = self._spike
        return spike.episode(self.interval, ongoing=True) if spike and spike.announced else None

    @property
    def habitual(self) -> int:
        """Spikes that were no episodes, as the stream makes their like all the time."""
        return self._habit.passed

    def state(self) -> dict[str, Any]:
        """All that the detector knows, as JSON-safe data for `restore`."""
        options = ("interval", "per_interval", "scale", "half_life", "ratio", "threshold")
        return {
            "version": _STATE_VERSION,
            "options": {name: getattr(self, name) for name in options},
            "stream": {name.lstrip("_"): getattr(self, name) for name in _SAVED},
            "gauge": deepcopy(vars(self.gauge)),
            "habit": deepcopy(vars(self._habit)),
            "spike": self._spike and asdict(self._spike),
        }

    @classmethod
    def restore(cls, state: Mapping[str, Any]) -> "BurstDetector":
        """A detector that goes on exactly where the one that gave `state` stood."""
        try:
            if state["version"] != _STATE_VERSION:
                raise DedriftError("This detector state is of another version. Start afresh.")
            detector = cls(**state["options"])
            for name in _SAVED:
                setattr(detector, name, state["stream"][name.lstrip("_")])
            for part, saved in (detector.gauge, state["gauge"]), (detector._habit, state["habit"]):
                vars(part).update({n: deepcopy(saved[n]) for n in vars(part) if n in saved})
            detector._spike = state["spike"] and Spike(**state["spike"])
            detector._prepare()
        except (KeyError, TypeError) as error:
            raise DedriftError(f"This is not a state that `state()` gave: {error!r}.") from error
        return detector

    def _prepare(self) -> None:
        """Work out which stamps belong to the open reading, and what count starts an episode."""
        if self._open is None:
            self._since, self._until = math.inf, -math.inf
            return
        before, after = (_SAME_STAMP, _SAME_STAMP) if self.per_interval else (0, 1)
        self._since = self._open - before * self.interval
        self._until = self._open + after * self.interval
        gauge = self.gauge
        self._room = math.inf if self._spike and self._spike.announced else gauge.room()
        if bar := self._habit.bar(self.readings):
            self._room = max(self._room, gauge.rate + (bar - gauge.rate) / gauge.fast_gain)

    def _add_late(self, ts: float, count: float) -> tuple[Episode, ...]:
        if ts < self._since - max(_LATE_SECONDS, 2 * self.interval):
            if self.per_interval or count:
                self.late += 1
            return ()
        if not self.per_interval:
            return self.add(self._last, count)
        # Added to the open reading, another interval's count would look like a doubling.
        waiting, self._count = self._count, count
        news = self._announce() if count > self._room else ()
        news += self._read(count, self._last)
        self._count = waiting
        self._prepare()
        return news

    def _move_to(self, ts: float) -> tuple[Episode, ...]:
        news: tuple[Episode, ...] = ()
        opened = ts
        if self._open is not None:
            slack = 0.5 if self.per_interval else 0.0  # a count goes to the nearest beat
            steps = int((ts - self._open) / self.interval + slack) or 1
            news = self._read(self._count, self._open)
            if steps > 1:
                news += self._pass_silence(self._open, steps - 1)
            if not self.per_interval:
                opened = min(ts, self._open + steps * self.interval)
        self._open, self._count = opened, 0.0
        self._prepare()
        return news

    def _pass_silence(self, since: float, readings: int) -> tuple[Episode, ...]:
        """Read zeros until the rate has died down, and pass the rest in one step."""
        gauge = self.gauge
        usual = gauge.background if gauge.ready else max(gauge.opening, default=gauge.rate)
        if self.per_interval and usual > _RARE and readings < gauge.longest:
            return ()
        news: tuple[Episode, ...] = ()
        for done in range(readings):
            calm = gauge.ready and gauge.rate <= gauge.background + NOTHING
            if calm and not self._spike and done > 8 * gauge.half_life:
                gauge.rest(readings - done)
                self.readings += readings - done
                self._report(since + readings * self.interval)
                break
            news += self._read(0.0, since + (done + 1) * self.interval)
        return news

    def _announce(self) -> tuple[Episode, ...]:
        spike = self._spike = self._spike or self._new_spike(self._count)
        if not spike.shift:  # what came before was the stream's habit
            spike.start = spike.end = self._last
        spike.announced, self._room = True, math.inf
        return (spike.episode(self.interval, ongoing=True),)

    def _new_spike(self, count: float) -> Spike:
        return Spike(self._last, self._last, count, self.gauge.background)

    def _read(self, count: float, at: float) -> tuple[Episode, ...]:
        gauge = self.gauge
        self.readings += gauge.ready
        alarm = gauge.read(count)
        if self.on_reading:
            self._report(at)
        if self._spike or alarm:
            return self._follow(self._spike or self._new_spike(count), count)
        return ()

    def _report(self, at: float) -> None:
        gauge = self.gauge
        if self.on_reading and gauge.ready:
            level = max(gauge.background + gauge.margin, self._habit.bar(self.readings))
            rates = (rate / self.interval for rate in (gauge.rate, gauge.background, level))
            self.on_reading(at, *rates)

    def _follow(self, spike: Spike, count: float) -> tuple[Episode, ...]:
        self._spike = spike
        bar = self._habit.bar(self.readings)
        goes_on = spike.follow(self.gauge, count, self._last, bar)
        due = spike.shift or (self.gauge.creeping and not bar)
        news = self._announce() if due and not spike.announced else ()
        if goes_on:
            return news
        self._spike = None
        if self.scale == "guarded" and not spike.shift and spike.background >= _CLEAN:
            threshold = self.gauge.background + self.gauge.margin
            self._habit.passed += not spike.announced
            self._habit.note(self.readings, spike.high_readings, spike.height, threshold)
        return (*news, spike.episode(self.interval, ongoing=False)) if spike.announced else ()


def _within(name: str, value: float, least: float, most: float) -> float:
    if not least <= value <= most:
        raise DedriftError(f"The {name} must be from {least:g} to {most:g}, not {value:g}.")
    return value
