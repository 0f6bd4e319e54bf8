"""Spikes that a stream makes all the time are its habit, and no reason to page."""

_LONG_BUDGET = 0.01
_SHORT_BUDGET = 0.15
_FEWEST_SPIKES = 5
_MOST_SPIKES = 30
_REMEMBERED = 64
_HEADROOM = 1.25


class Habit:
    """Tracks the share of time spent in spikes, over a short and a long memory.

    While either share is past its budget, a spike must top the recent ones to be an episode.
    Time is in readings. Every attribute is JSON-safe.
    """

    def __init__(self, short_half_life: float, long_half_life: float) -> None:
        self.keeps = [0.5 ** (1 / short_half_life), 0.5 ** (1 / long_half_life)]
        self.spent = [0.0, 0.0]
        """Each share, as a multiple of its budget."""
        self.memory = long_half_life
        self.as_of = 0
        self.recent: list[list[float]] = []
        """The time and peak of each recent spike."""
        self.level = 0.0

    def note(self, now: int, length: float, peak: float) -> None:
        """Remember a spike. One is no habit, however long; many are, however short."""
        budgets = (_SHORT_BUDGET, _LONG_BUDGET)
        self.spent = [
            spent + min(max(length * (1 - keep) / budget, 1 / _MOST_SPIKES), 1 / _FEWEST_SPIKES)
            for spent, keep, budget in zip(self._spent(now), self.keeps, budgets, strict=True)
        ]
        self.as_of = now
        spikes = [*self.recent, [now, peak]][-_REMEMBERED:]
        older = [spike for spike in spikes[:-_FEWEST_SPIKES] if now - spike[0] < self.memory]
        self.recent = older + spikes[-_FEWEST_SPIKES:]
        peaks = sorted(peak for _, peak in self.recent)
        self.level = _HEADROOM * peaks[-2] if max(self.spent) > 1 else 0.0

    def bar(self, now: int) -> float:
        """The rate that a spike must exceed: above all but the highest of the recent ones."""
        return self.level if self.level and max(self._spent(now)) > 1 else 0.0

    def _spent(self, now: int) -> list[float]:
        pairs = zip(self.spent, self.keeps, strict=True)
        return [spent * keep ** (now - self.as_of) for spent, keep in pairs]
