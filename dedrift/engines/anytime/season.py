"""The daily and weekly seasons of a service's latency, which are taken off before it is tested.

The first week shows what each hour is like. Until then, an hour that is not far from the cycle
before, nor from that hour of another day, is taken for a season. A larger jump is a change.
"""

import math
from dataclasses import dataclass, field

from dedrift.engines.anytime.tuning import MOST_PACE, SEASON_MARGIN, SEASON_PACE

_DAY, _WEEK = 24, 168
_MONDAY_NOON = 108  # hours after the start of 1970, in UTC
_MIDWEEK = 4 * _DAY  # from then on, it is nobody's weekend


def _slot(hour: int) -> int:
    """The hour of the week, where the days of the midweek are one day."""
    place = (hour - _MONDAY_NOON) % _WEEK
    return place % _DAY if place < _MIDWEEK else place


@dataclass
class Season:
    """Levels are in logs, from the golden one."""

    usual: list[float | None] = field(default_factory=lambda: [None] * _WEEK)  # by slot
    last: int | None = None  # the hour of the last cycle
    offset: float = 0.0

    def take_off(self, level: float, hour: int, gate: float, alert: float) -> float:
        """The part of this cycle's level that is seasonal.

        `gate` is the least material factor, and `alert` the change that stands across the suite.
        """
        if alert:  # what was taken for a season may have been the start of this
            self.usual = [
                None if v is None or (v - self.offset) / alert > 0.5 else v for v in self.usual
            ]
        gap, self.last = 1 if self.last is None else abs(hour - self.last), hour
        limit = math.log(gate * SEASON_MARGIN) + min(SEASON_PACE * max(gap - 1, 0), MOST_PACE)
        days = (hour - days * _DAY for days in range(_WEEK // _DAY))
        like = next((each for each in days if self.usual[_slot(each)] is not None), None)
        is_new = self.usual[_slot(hour)] is None
        jumped = is_new and not alert and abs(level - self.offset) >= limit
        if like is not None and not jumped:
            near = [v for step in (-1, 0, 1) if (v := self.usual[_slot(like + step)]) is not None]
            self.offset, limit = min(max(level, min(near)), max(near)), math.log(gate)
        if is_new and not alert and abs(level - self.offset) < limit:
            self.usual[_slot(hour)] = self.offset = level
        return min(self.offset, max(level, 0.0))  # to be as quick as the golden cycles is no fall
