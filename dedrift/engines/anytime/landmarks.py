"""The cycles whose names are remembered: all recent ones, and ever fewer of the older ones.

A cycle that has stopped being a landmark never becomes one again.
"""

import numpy as np

from dedrift.stats.arrays import Ints

_PER_DOUBLING = 16


def landmarks(now: int) -> Ints:
    """In order, from cycle 0 to `now`. Their number grows with the logarithm of `now`."""
    found = {0}
    for power in range(now.bit_length()):
        gap = 1 << power
        found.update(range(now - now % gap, max(0, now - 2 * _PER_DOUBLING * gap), -gap))
    return np.array(sorted(found))


def widened(first: Ints, last: Ints, now: int) -> tuple[Ints, Ints]:
    """The narrowest intervals between landmarks that hold these, as far as the epoch goes."""
    marks = landmarks(now)
    before = np.searchsorted(marks, np.maximum(first, 0), side="right") - 1
    return marks[before], marks[np.searchsorted(marks, np.minimum(last, now))]
