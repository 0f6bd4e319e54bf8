"""Failed calls and their causes, outages, and slow cycles."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from dedrift.baseline.reference import History
from dedrift.incidents.incident import Incident
from dedrift.project.workspace import Workspace
from dedrift.records.cycle import Cycle
from dedrift.records.failures import Cause, causes
from dedrift.report.on_record import lasted_into
from dedrift.report.period import Period, Stretch
from dedrift.report.trends import Trends

SLOW_FACTOR = 1.4
_MOST_RECORDS_READ = 25_000  # a usual week
_FEWEST_FOR_A_MEDIAN = 3


@dataclass(frozen=True)
class Availability:
    calls: int
    failed: int
    causes: tuple[Cause, ...]  # commonest first; in a long period, of the worst cycles only
    outages: tuple[Stretch, ...]
    slow: tuple[tuple[Stretch, float], ...]  # with how many times slower than usual, at worst

    def main_cause(self, cycles: Stretch) -> Cause | None:
        def calls(cause: Cause) -> int:
            return sum(cause.by_cycle.get(cycle.id, 0) for cycle in cycles)

        return max(filter(calls, self.causes), key=calls, default=None)


def availability_of(
    period: Period, history: Workspace, trends: Trends, incidents: Sequence[Incident]
) -> Availability:
    cycles = period.cycles
    failing = [
        cycle for cycle in cycles if cycle.failed and not history.store.cycles.is_pruned(cycle)
    ]
    return Availability(
        calls=sum(cycle.calls for cycle in cycles),
        failed=sum(cycle.failed for cycle in cycles),
        causes=causes(record for cycle in _worst(failing) for record in history.records(cycle)),
        outages=tuple(period.stretches(cycle.outage for cycle in cycles)),
        slow=tuple(_slow(period, history, trends, incidents)),
    )


def _worst(cycles: Sequence[Cycle]) -> Iterator[Cycle]:
    """The cycles with the most failures, as many as can be read quickly."""
    read = 0
    for cycle in sorted(cycles, key=lambda cycle: (cycle.failed, cycle.position), reverse=True):
        if not cycle.failed or read >= _MOST_RECORDS_READ:
            return
        read += cycle.calls
        yield cycle


def _slow(
    period: Period, history: History, trends: Trends, incidents: Sequence[Incident]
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
    slower = [i for i in incidents if any(f.signature == "latency_ms" for f in i.findings)]
    flags = (
        move >= math.log(SLOW_FACTOR)
        and not cycle.outage
        and not any(lasted_into(incident, cycle.id, cycle.id, history) for incident in slower)
        for cycle, move in zip(period.cycles, moves.tolist(), strict=True)
    )
    for stretch in period.stretches(flags):
        yield stretch, math.exp(max(moves[period.index[cycle.id]] for cycle in stretch))
