"""How often to read a stream, judged from its first time stamps."""

import math
from collections.abc import Iterable, Mapping
from itertools import pairwise
from statistics import median_low

ENOUGH_STAMPS = 16
LEAST_INTERVAL = 5.0
_MINUTE = 60
_DAY = 86400
_ROUND_INTERVALS = (1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1200, 1800, 3600, 7200, 21600)


def _gaps(stamps: Iterable[float]) -> list[float]:
    """The gaps between the distinct time stamps, shortest first."""
    return sorted(later - earlier for earlier, later in pairwise(sorted(set(stamps))))


def is_regular(stamps: Iterable[float]) -> bool:
    """Whether the stamps keep to a beat, as those of counts per interval do."""
    found = _gaps(stamps)
    if len(found) < 3:
        return False
    if found[0] > LEAST_INTERVAL and not any(gap % found[0] for gap in found):
        return True  # with the empty intervals left out
    beat = median_low(found)
    return sum(abs(gap - beat) <= beat / 10 for gap in found) >= len(found) * 2 / 3


def counting_interval(stamps: Iterable[float]) -> float:
    """The interval of counts: a short gap, since long ones are missing rows."""
    found = _gaps(stamps)
    return round(found[len(found) // 4], 6) if found else 1.0


def reading_interval(rows_at: Mapping[float, int], least: float = LEAST_INTERVAL) -> float:
    """A round interval that holds a couple of events, given the rows at each of the first stamps.

    A storm is short however rare the events are, so a minute is the most. A coarse clock, which
    gives many rows one stamp, lifts that limit.
    """
    wanted = 2 * median_low(_gaps(rows_at) or [0.0])
    if median_low(rows_at.values() or [1]) == 1:
        wanted = min(wanted, _MINUTE)
    wanted = max(wanted, least)
    return next((i for i in _ROUND_INTERVALS if i >= wanted), _DAY * math.ceil(wanted / _DAY))
