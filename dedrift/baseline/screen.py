"""Whether a canary's cycles are fit to be golden, wherever no person has chosen them.

Six answers cannot tell a canary that passes half of the time from one that is broken. So each gets
Wald's sequential test between a half and a quarter. The evidence carries over from cycle to cycle,
or a broken canary would get in by luck in the end.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from dedrift.baseline.golden import Baseline
from dedrift.baseline.reference import WARM_UP_CYCLES, History
from dedrift.records.cycle import Cycle
from dedrift.signatures.frame import Frame
from dedrift.signatures.trial import failures
from dedrift.stats.arrays import Bools

_PASS, _FAIL = math.log(0.5 / 0.25), math.log(0.5 / 0.75)
_SOUND, _BROKEN = 3.0, -6.0  # log likelihood ratios. The evidence stops at twice these.
_OUTRIGHT, _OUTRIGHT_CALLS = 0.85, 5  # so many calls running, or three cycles, are a break
_MENDED_CALLS, _SPOTLESS_CALLS = 8, 6
_FLAKY, _BEYOND_FLAKY = (
    0.4,
    1.35,
)  # a share of failures; times the root of the calls, 2.75 deviations
_ANSWERING = 0.25  # a canary that refuses more often than this may be meant to


class Calls(NamedTuple):
    made: int = 0
    failed: int = 0

    @property
    def mostly_failed(self) -> bool:
        return self.failed * 2 > self.made

    @property
    def clearly_failed(self) -> bool:
        """All of them, or more than a flaky canary would by chance."""
        beyond = self.failed - _FLAKY * self.made > _BEYOND_FLAKY * math.sqrt(self.made)
        return self.mostly_failed and (beyond or self.failed == self.made)


def total(calls: Iterable[Calls]) -> Calls:
    return Calls(*map(sum, zip(*calls, strict=True)))


class TrackRecord:
    """How one canary has done so far, in its cycles and in their retests."""

    def __init__(self) -> None:
        self._evidence = 0.0
        self._spotless = math.inf  # the calls since its last failure
        self._own = self._again = [Calls()] * WARM_UP_CYCLES
        self._broken_calls = self._broken_cycles = 0  # running
        self._since_break = WARM_UP_CYCLES

    def add(self, own: Calls, again: Calls) -> None:
        for made, failed in (own, again):
            evidence = self._evidence + (made - failed) * _PASS + failed * _FAIL
            self._evidence = min(max(evidence, 2 * _BROKEN), 2 * _SOUND)
            self._spotless = 0 if failed else self._spotless + made
        self._own, self._again = [*self._own[1:], own], [*self._again[1:], again]
        broken = own.failed >= _OUTRIGHT * own.made > 0
        self._broken_calls = broken * (self._broken_calls + own.made)
        self._broken_cycles = broken * (self._broken_cycles + 1)
        outright = self._broken_calls >= _OUTRIGHT_CALLS or self._broken_cycles >= WARM_UP_CYCLES
        self._since_break = 0 if outright else self._since_break + 1

    @property
    def lately(self) -> Calls:
        """In the cycles that would be golden."""
        return total(self._own)

    @property
    def _sound(self) -> bool:
        repaired = self._spotless >= _SPOTLESS_CALLS and not self.lately.failed
        return self._evidence >= _SOUND or repaired

    @property
    def fit(self) -> bool:
        """A canary that has just been mended is sound, but its wrong answers are not golden."""
        again = total(self._again)
        mended = self.lately.mostly_failed and again.made >= _MENDED_CALLS and not again.failed
        return self._sound and self._since_break >= WARM_UP_CYCLES and not mended

    @property
    def broken(self) -> bool:
        return self._evidence <= _BROKEN and total(self._own + self._again).mostly_failed

    @property
    def doubtful(self) -> bool:
        """Whether more answers may settle it."""
        return bool(self._own[-1].made) and not (self._sound or self.broken)


class Screen:
    """With a baseline, a refusal is a failure too, on a canary that used to answer.

    So it is on any other, in a cycle in which many of those refuse, in its family or in all.
    With no baseline, it is a failure in a cycle of which most is refused.
    """

    def __init__(self, history: History, baseline: Baseline | None = None) -> None:
        self._history, self._baseline = history, baseline
        self._failures = cache(self._count_failures)

    def passes(self, canary: str, cycles: Sequence[Cycle]) -> bool:
        record = TrackRecord()
        for cycle in cycles:
            record.add(self.calls(canary, [cycle]), Calls())
        return record.fit and bool(record.lately.made) and not record.lately.mostly_failed

    def calls(self, canary: str, cycles: Iterable[Cycle]) -> Calls:
        counts = self.failures(canary, cycles)
        return Calls(counts["calls"], counts["any"])

    def failures(self, canary: str, cycles: Iterable[Cycle]) -> Counter[str]:
        """Its `calls`, those that failed on each signature, and those that failed on `any`."""
        counts = Counter[str]()
        for cycle in cycles:
            counts.update(self._failures(cycle.id).get(canary, {}))
        return counts

    def _count_failures(self, name: str) -> dict[str, dict[str, int]]:
        frame = self._history.frame(self._history.cycle(name))
        rows = self.failed_calls(frame)
        graded = np.array([not info.ungraded for info in frame.canaries])[frame.canary]
        rows["calls"] = graded | rows["any"]  # an answer that its judge failed on is no pass
        counts = [
            np.bincount(frame.canary[r], minlength=len(frame.canaries)) for r in rows.values()
        ]
        by_canary = zip(frame.canaries, np.transpose(counts).tolist(), strict=True)
        return {info.id: dict(zip(rows, row, strict=True)) for info, row in by_canary}

    def failed_calls(self, frame: Frame) -> dict[str, Bools]:
        """By signature, and on `any`."""
        rows = failures(frame)
        refused = frame.column("refusal") == 1
        unjudged = np.isnan(frame.column("passed"))
        rows["refusal"] = refused & unjudged & self._should_answer(frame, refused)
        rows["any"] = np.any(list(rows.values()), axis=0)
        return rows

    def _should_answer(self, frame: Frame, refused: Bools) -> Bools:
        """By row."""
        if self._baseline is None:
            return np.full(len(refused), 2 * refused.sum() > len(refused))
        used_to = self._used_to_answer(frame)[frame.canary]
        families = np.unique([info.family for info in frame.canaries], return_inverse=True)[1]
        family = families[frame.canary]
        excess = np.bincount(family, used_to * (refused - _ANSWERING))
        should: Bools = used_to | (excess[family] > 0) | (excess.sum() > 0)
        return should

    def _used_to_answer(self, frame: Frame) -> Bools:
        baseline = self._baseline
        if baseline is None or "refusal" not in baseline.layout.signatures:
            return np.zeros(len(frame.canaries), bool)
        refusals = baseline.levels.means[:, baseline.layout.signatures.index("refusal")]
        answering = {baseline.layout.canaries[n] for n in np.flatnonzero(refusals < _ANSWERING)}
        return np.array([info.id in answering for info in frame.canaries])
