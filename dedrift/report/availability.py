"""Failed calls and their causes, outages, and slow cycles."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from dedrift.records.cycle import Cycle
from dedrift.records.record import Record
from dedrift.report.period import Period, Stretch
from dedrift.report.stories import Story
from dedrift.report.trends import Trends
from dedrift.text import shortened

ReadRecords = Callable[[Cycle], Sequence[Record]]

SLOW_FACTOR = 1.4
_MOST_RECORDS_READ = 25_000  # a usual week
_FEWEST_FOR_A_MEDIAN = 3
_CAUSE_CHARS = 160
# Any word with a digit is an id, a count or a time, except for a bare HTTP error status.
_VARIABLE = re.compile(r"(?<![\w.-])(?![45]\d\d(?![\w-]|\.\d| ?ms))[\w.-]*\d[\w.-]*")


@dataclass(frozen=True)
class ErrorCause:
    message: str  # the commonest of those that differ only in ids and numbers
    calls: int
    canaries: tuple[str, ...]
    by_cycle: dict[str, int]


@dataclass(frozen=True)
class Availability:
    calls: int
    failed: int
    causes: tuple[ErrorCause, ...]  # commonest first; in a long period, of the worst cycles only
    outages: tuple[Stretch, ...]
    slow: tuple[tuple[Stretch, float], ...]  # with how many times slower than usual, at worst

    def main_cause(self, cycles: Stretch) -> ErrorCause | None:
        def calls(cause: ErrorCause) -> int:
            return sum(cause.by_cycle.get(cycle.id, 0) for cycle in cycles)

        return max(filter(calls, self.causes), key=calls, default=None)


def availability_of(
    period: Period, records: ReadRecords, trends: Trends, stories: Sequence[Story]
) -> Availability:
    cycles = period.cycles
    return Availability(
        calls=sum(cycle.calls for cycle in cycles),
        failed=sum(cycle.failed for cycle in cycles),
        causes=_causes(cycles, records),
        outages=tuple(period.stretches(cycle.outage for cycle in cycles)),
        slow=tuple(_slow(period, trends, stories)),
    )


def _worst(cycles: Stretch) -> Iterator[Cycle]:
    """The cycles with the most failures, as many as can be read quickly."""
    read = 0
    for cycle in sorted(cycles, key=lambda cycle: (cycle.failed, cycle.position), reverse=True):
        if not cycle.failed or read >= _MOST_RECORDS_READ:
            return
        read += cycle.calls
        yield cycle


def _causes(cycles: Stretch, records: ReadRecords) -> tuple[ErrorCause, ...]:
    groups = defaultdict(list)
    for cycle in _worst(cycles):
        for record in records(cycle):
            if "errors" in record:
                message = _gist(record["errors"][0])
                groups[_VARIABLE.sub("0", message)].append((message, record["canary_id"], cycle.id))
    causes = []
    for failures in groups.values():
        messages, canaries, names = map(Counter, zip(*failures, strict=True))
        commonest = messages.most_common(1)[0][0]
        causes.append(ErrorCause(commonest, len(failures), tuple(sorted(canaries)), dict(names)))
    return tuple(sorted(causes, key=lambda cause: (-cause.calls, cause.message)))


def _gist(error: str) -> str:
    """The start of an error, on one line. A Python traceback names its cause last."""
    if error.startswith("Traceback"):
        error = error.rstrip().rpartition("\n")[2]
    gist = " ".join(error.split())
    return shortened(gist, _CAUSE_CHARS)


def _slow(
    period: Period, trends: Trends, stories: Sequence[Story]
) -> Iterator[tuple[Stretch, float]]:
    """Cycles much slower than the period's median, unless an incident already tells of them."""
    latency = trends.series.get(("latency_ms", None, None))
    if latency is None:
        return
    moves = latency.value - np.nan_to_num(latency.golden)
    if np.isfinite(moves).sum() >= _FEWEST_FOR_A_MEDIAN:
        moves = moves - np.nanmedian(moves)
    elif np.isnan(latency.golden).all():
        return
    flags = (
        move >= math.log(SLOW_FACTOR)
        and not cycle.outage
        and not any(story.explains("latency_ms", cycle) for story in stories)
        for cycle, move in zip(period.cycles, moves.tolist(), strict=True)
    )
    for stretch in period.stretches(flags):
        yield stretch, math.exp(max(moves[period.index[cycle.id]] for cycle in stretch))
