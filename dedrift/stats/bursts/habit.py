"""Spikes that a stream makes all the time are its habit, and no reason to page."""

_BUDGET = 0.01
_FEWEST_SPIKES = 5
_REMEMBERED = 16
_HEADROOM = 1.25


class Habit:
    """Tracks the share of time spent in spikes. Past 1%, a spike must top the recent ones to count.

    Time is in readings. Every attribute is JSON-safe.
    """

    def __init__(self, half_life: float) -> None:
        self.keep = 0.5 ** (1 / half_life)
        self.share = 0.0
        self.as_of = 0
        self.peaks: list[float] = []

    def note(self, now: int, length: float, peak: float) -> None:
        """Remember a spike. However long it was, one spike is no habit."""
        added = min(length * (1 - self.keep), _BUDGET / _FEWEST_SPIKES)
        self.share, self.as_of = self._share(now) + added, now
        self.peaks = [*self.peaks, peak][-_REMEMBERED:]

    def bar(self, now: int) -> float:
        """The rate that a spike must exceed: above all but the highest of the recent ones."""
        return _HEADROOM * sorted(self.peaks)[-2] if self._share(now) > _BUDGET else 0.0

    def _share(self, now: int) -> float:
        return float(self.share * self.keep ** (now - self.as_of))
