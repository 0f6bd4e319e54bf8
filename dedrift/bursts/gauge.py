"""What every structure has: a fast rate, a background, and a margin between the two."""

import math
from abc import ABC, abstractmethod

NOTHING = 1e-200  # a decaying rate never quite reaches zero


class Gauge(ABC):
    """Takes one count per reading. Time is in readings, and rates are in events per reading.

    Every attribute is JSON-safe, so `vars(gauge)` is its whole state.
    """

    longest: float
    """The most readings for which a burst can hold the alarm."""

    def __init__(self, half_life: float, ratio: float, z: float) -> None:
        self.half_life = half_life
        self.z = z
        self.fast_gain: float = 1 - 0.5 ** (1 / half_life)
        self.slow_gain: float = 1 - 0.5 ** (1 / (half_life * ratio))
        self.rate = 0.0
        self.background = 0.0
        self.variance = 0.0
        """Of the rate around the background."""
        self.margin = 0.0
        """How far above the background the next reading's rate must be to alarm."""
        self.ready = False
        """False while the gauge calibrates, and cannot alarm."""
        self.shifted = False
        """Whether the last reading's alarm has outlasted any burst."""
        self.creeping = False
        """Whether the alarm is for rare events that keep coming, too thinly to lift the rate."""
        self.opening: list[float] = []

    @abstractmethod
    def read(self, count: float) -> bool:
        """Take the next reading, and say whether it alarms."""

    @abstractmethod
    def rest(self, readings: int) -> None:
        """Pass any number of empty readings at once. The rate must be down to the background."""

    def forget(self) -> None:  # noqa: B027 (the published gauges never forget)
        """Drop a burst that is over from the rate, so that the next one is told apart from it."""

    def room(self) -> float:
        """The count above which the next reading alarms."""
        if not self.ready:
            return math.inf
        return self.rate + (self.background + self.margin - self.rate) / self.fast_gain
