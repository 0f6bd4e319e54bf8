"""Choosing the first golden cycles with nobody watching."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from dedrift.baseline.reference import WARM_UP_CYCLES, History
from dedrift.baseline.screen import Screen, TrackRecord, total
from dedrift.records.cycle import Cycle


@dataclass(frozen=True)
class Vetting:
    cycles: tuple[Cycle, ...]  # the earliest run that is fit to be golden, or else the latest
    unfit: tuple[str, ...] = ()  # the canaries that stand in its way
    broken: tuple[str, ...] = ()  # those of them that mostly fail, beyond doubt
    doubtful: tuple[str, ...] = ()  # and those for which more answers may settle it

    @property
    def ready(self) -> bool:
        return len(self.cycles) == WARM_UP_CYCLES and not self.unfit


def vet(
    history: History, cycles: Iterable[Cycle], retests: Callable[[Cycle], Iterable[Cycle]]
) -> Vetting:
    """`cycles` come oldest first, and are read only up to the first run that is fit."""
    records: defaultdict[str, TrackRecord] = defaultdict(TrackRecord)
    found, screen = Vetting(()), Screen(history)
    for cycle in (cycle for cycle in cycles if not cycle.outage):
        extra = list(retests(cycle))
        for name in {*records, *(info.id for info in history.frame(cycle).canaries)}:
            records[name].add(screen.calls(name, [cycle]), screen.calls(name, extra))
        found = _judge((*found.cycles, cycle)[-WARM_UP_CYCLES:], dict(sorted(records.items())))
        if found.ready:
            break
    return found


def _judge(cycles: tuple[Cycle, ...], records: dict[str, TrackRecord]) -> Vetting:
    if len(cycles) < WARM_UP_CYCLES:
        return Vetting(cycles)
    if total(record.lately for record in records.values()).mostly_failed:
        failing = tuple(name for name, record in records.items() if record.lately.mostly_failed)
        return Vetting(
            cycles, failing, failing
        )  # the agent as a whole: nothing need be asked again
    unfit = tuple(name for name, record in records.items() if record.lately.made and not record.fit)
    broken = tuple(name for name in unfit if records[name].broken)
    return Vetting(cycles, unfit, broken, tuple(name for name in unfit if records[name].doubtful))
