"""The length of a canary's answers, where all of its golden ones are one free text.

A cache that spans the golden cycles hides how much the length varies, and its next entry would seem
a lasting change. So such a canary moves with the suite, unless it is far from that.
"""

from statistics import median

import numpy as np

from dedrift.signatures.frame import Frame
from dedrift.signatures.ruler import GoldenRows, Ruler
from dedrift.signatures.semantic import one_free_text
from dedrift.stats.arrays import Floats, Ints

_RESAMPLED = 1.3  # the factor by which a fresh sample may differ
_ENOUGH_CANARIES = 5  # to tell how the suite has moved


class _CachedLength(Ruler):
    def __init__(self, name: str, golden: GoldenRows) -> None:
        self._name, self._cached = name, golden.shared(one_free_text)
        canary = np.concatenate([rows for _, rows in golden.cycles])
        lengths = np.concatenate([frame.column(name) for frame, _ in golden.cycles])
        rows = (canary >= 0) & (lengths > 0)
        counts = np.bincount(canary[rows], minlength=golden.canaries)
        sums = np.bincount(canary[rows], lengths[rows], golden.canaries)
        self._usual = sums / np.where(counts > 0, counts, np.nan)

    def read(self, frame: Frame, canary: Ints, own: int | None) -> Floats:
        lengths = frame.column(self._name)
        usual = np.where((canary >= 0) & self._cached[canary], self._usual[canary], np.nan)
        factors = lengths / usual
        known = factors > 0
        enough = len(set(canary[known].tolist())) >= _ENOUGH_CANARIES
        common = median(factors[known].tolist()) if enough else 1.0
        near = (factors < common * _RESAMPLED) & (factors > common / _RESAMPLED)
        return np.where(near & (own is None), usual * common, lengths)


def cached_length(name: str, golden: GoldenRows) -> Ruler | None:
    applies = golden.has(name) and golden.shared(one_free_text).any()
    return _CachedLength(name, golden) if applies else None
