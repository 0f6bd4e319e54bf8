"""The tail of latency: calls that take over four times their canary's golden median.

A busy afternoon slows every call alike, and is `latency_ms`'s business. So the cycle's own slowness
is taken out first.
"""

from statistics import median  # numpy's imports its masked arrays, which slows every check

import numpy as np

from dedrift.signatures.frame import Frame
from dedrift.signatures.ruler import GoldenRows, Ruler
from dedrift.signatures.signature import Signature
from dedrift.stats.arrays import Floats, Ints

_LATENCY = "latency_ms"
_FACTOR = 4
_LEAST_WAIT_MS = 200  # over the median: less is nothing that a person would notice


class _SlowCalls(Ruler):
    def __init__(self, golden: GoldenRows) -> None:
        canary = np.concatenate([rows for _, rows in golden.cycles])
        latency = np.concatenate([frame.column(_LATENCY) for frame, _ in golden.cycles])
        cycle = np.repeat(np.arange(len(golden.cycles)), [len(rows) for _, rows in golden.cycles])
        order = np.lexsort((latency, canary))
        order = order[(canary[order] >= 0) & ~np.isnan(latency[order])]
        self._canary, self._latency, self._cycle = canary[order], latency[order], cycle[order]
        self._canaries = golden.canaries
        self._all = self._medians(None)

    def _medians(self, without: int | None) -> Floats:
        """Per canary. Of two middle values it is the lower, which cannot flatter a golden row."""
        kept = self._cycle != without
        counts = np.bincount(self._canary[kept], minlength=self._canaries)
        middle = np.cumsum(counts) - counts + (counts - 1) // 2
        return np.append(self._latency[kept], np.nan)[np.where(counts > 0, middle, -1)]

    def read(self, frame: Frame, canary: Ints, own: int | None) -> Floats:
        medians = self._all
        if own is not None:
            medians = self._medians(own)
            several = np.bincount(self._canary, minlength=self._canaries) > 2
            medians = np.where(np.isnan(medians) & several, self._all, medians)
        latency, usual = frame.column(_LATENCY), np.where(canary >= 0, medians[canary], np.nan)
        slowness = latency / np.maximum(usual, 1)
        known = ~np.isnan(slowness)
        load = median(slowness[known].tolist()) if known.any() else 1.0
        limit = _FACTOR * load
        return np.where(known, (slowness > limit) & (latency - usual > _LEAST_WAIT_MS), np.nan)


SLOW_CALL = Signature(
    "slow_call",
    "rate",
    ruler=lambda golden: _SlowCalls(golden) if golden.has(_LATENCY) else None,
    label="the share of calls that are very slow",
    theme=_LATENCY,
    part_of=_LATENCY,
    rank=8,
    worse="up",
    operational=True,
    only="up",
)
