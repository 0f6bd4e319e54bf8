"""Spikes that a stream makes all the time are its habit, and no reason to page."""

from itertools import pairwise

_LONG_BUDGET = 0.01
_SHORT_BUDGET = 0.15
_FEWEST_SPIKES = 5
_MOST_SPIKES = 30
_REMEMBERED = 64
_HEADROOM = 1.25
_FEWEST_STORMS = 3
_GAP = 3.0
_ONE_SIZE = 1.5  # the largest over the least, leaving out a fifth at each end


class Habit:
    """Tracks the share of time spent in spikes, over a short and a long memory.

    While either share is past its budget, a spike must top the recent ones to be an episode.
    Only spikes of all sizes make a habit: a storm that keeps coming back is reported each time.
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
        self.passed = 0

    def note(self, now: int, length: float, peak: float, threshold: float) -> None:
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
        usual = _continuum(sorted(peak for _, peak in self.recent), threshold)
        self.level = _HEADROOM * usual[-2] if usual and max(self.spent) > 1 else 0.0

    def bar(self, now: int) -> float:
        """The rate that a spike must exceed: above all but the highest of the recent ones."""
        return self.level if self.level and max(self._spent(now)) > 1 else 0.0

    def _spent(self, now: int) -> list[float]:
        pairs = zip(self.spent, self.keeps, strict=True)
        return [spent * keep ** (now - self.as_of) for spent, keep in pairs]


def _continuum(peaks: list[float], threshold: float) -> list[float]:
    """The peaks below any group of storms that stands clear of them, unless all are of one size."""
    for index, (lower, peak) in enumerate(pairwise([threshold, *peaks[: 1 - _FEWEST_STORMS]])):
        if peak > _GAP * max(lower, threshold):
            peaks = peaks[:index]
            break
    odd = (len(peaks) - 1) // 5
    varied = len(peaks) >= _FEWEST_SPIKES and peaks[-1 - odd] > _ONE_SIZE * peaks[odd]
    return peaks if varied else []
