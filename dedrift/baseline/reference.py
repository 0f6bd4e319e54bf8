"""The baseline through time: which grants are in force at a cycle, and canaries that warm up."""

from collections.abc import Collection, Iterator, Sequence
from itertools import chain, islice, takewhile
from typing import Protocol

import numpy as np

from dedrift.baseline.golden import Baseline, answering, settled
from dedrift.baseline.grant import Grant
from dedrift.baseline.table import Table
from dedrift.records.cycle import Cycle, Position
from dedrift.signatures.frame import CanaryInfo, Frame
from dedrift.text import listed


class History(Protocol):
    def cycle(self, name: str) -> Cycle: ...

    def frame(self, cycle: Cycle) -> Frame: ...

    def before(self, cycle: Cycle) -> Iterator[Cycle]:
        """The earlier cycles, newest first."""
        ...


WARM_UP_CYCLES = 3
_LONGEST_ABSENCE = 48  # cycles without a new canary, after which its warm-up starts again
_TABLES_KEPT = 128

Sighting = tuple[Cycle, CanaryInfo]


class Reference:
    """Moves forward through the cycles. A grant comes into force after its last cycle."""

    def __init__(self, grants: Sequence[Grant], history: History, ignore: Collection[str]) -> None:
        self.history = history
        self.grants = list(grants)
        self.last_golden = history.cycle(grants[0].cycles[-1])
        self._ignore = ignore
        self._ends = [self._span(grant)[1] for grant in grants]
        self._reached = self.last_golden.position
        self._baseline: Baseline | None = None
        self._spans: list[tuple[Position, Position]] = []
        self._tables: dict[str, Table] = {}

    def _span(self, grant: Grant) -> tuple[Position, Position]:
        first, last = (self.history.cycle(grant.cycles[end]).position for end in (0, -1))
        return first, last

    def in_force(self) -> tuple[Grant, ...]:
        pairs = zip(self.grants, self._ends, strict=True)
        return tuple(grant for grant, end in pairs if end <= self._reached)

    def reach(self, cycle: Cycle) -> None:
        """Bring into force the grants that end at or before this cycle."""
        self._reached = max(self._reached, cycle.position)
        if self._baseline and len(self._baseline.grants) != len(self.in_force()):
            self._baseline = None

    @property
    def baseline(self) -> Baseline:
        if self._baseline is None:
            grants = self.in_force()
            cycles = {self.history.cycle(name).position: name for g in grants for name in g.cycles}
            frames = {
                n: self.history.frame(self.history.cycle(n)) for _, n in sorted(cycles.items())
            }
            self._baseline = Baseline(grants, frames, self._ignore)
            self._spans = [self._span(grant) for grant in grants]
            self._tables.clear()
        return self._baseline

    def table(self, cycle: Cycle) -> Table:
        """The cycle, without the cells whose golden cycles do not all come before it."""
        baseline = self.baseline
        if cycle.id not in self._tables:
            if len(self._tables) >= _TABLES_KEPT:
                del self._tables[next(iter(self._tables))]
            earlier = np.array([last < cycle.position for _, last in self._spans])
            self._tables[cycle.id] = baseline.table(cycle.id, self.history.frame(cycle), earlier)
        return self._tables[cycle.id]

    def recent(self, cycle: Cycle, most: int) -> list[Table]:
        """The cycles between the golden ones and this one, but for outages, oldest first."""
        earlier = takewhile(self.follows_baseline, self.history.before(cycle))
        return [self.table(c) for c in islice((c for c in earlier if not c.outage), most)][::-1]

    def follows_baseline(self, cycle: Cycle) -> bool:
        return cycle.position > self.last_golden.position

    def regranted(self, signature: str, canaries: Collection[str], since: Cycle) -> bool:
        """Whether cycles from `since` on were declared golden for all of these canaries."""
        baseline = self.baseline
        if all(last < since.position for _, last in self._spans):
            return False
        owners = zip(baseline.canaries, baseline.owners([signature])[:, 0], strict=True)
        return all(self._spans[n][1] >= since.position for name, n in owners if name in canaries)

    def warm_up(self, cycle: Cycle) -> dict[str, int]:
        """Let new and edited canaries join once they have their cycles. Returns those that wait."""
        waiting: dict[str, int] = {}
        joining: dict[tuple[str, ...], list[str]] = {}
        for canary, sightings in self._sightings(cycle).items():
            ready = _first_steady(sightings)
            if ready:
                joining.setdefault(ready, []).append(canary)
            else:
                waiting[canary] = min(len(sightings), WARM_UP_CYCLES - 1)
        for cycles, canaries in joining.items():
            grant = Grant("join", cycles, dict.fromkeys(canaries), f"{listed(canaries)} warmed up")
            self.grants.append(grant)
            self._ends.append(self._span(grant)[1])
        self.reach(cycle)
        return waiting

    def _sightings(self, cycle: Cycle) -> dict[str, list[Sighting]]:
        """For each canary of this cycle that has no golden data, its cycles with answers."""
        self.reach(cycle)
        baseline, frame = self.baseline, self.history.frame(cycle)
        found: dict[str, list[Sighting]] = {
            info.id: [] for info in frame.canaries if not baseline.knows(info)
        }
        last_seen = dict.fromkeys(found, 0)
        for age, earlier in enumerate(chain([cycle], self.history.before(cycle))):
            last_seen = {c: seen for c, seen in last_seen.items() if age - seen <= _LONGEST_ABSENCE}
            if not last_seen or not self.follows_baseline(earlier):
                break
            frame = self.history.frame(earlier)
            answered = set() if earlier.outage else answering(frame)
            for info in (info for info in frame.canaries if info.id in last_seen):
                if baseline.knows(info):
                    del last_seen[info.id]  # here it was still as the baseline has it
                elif info.id in answered:
                    last_seen[info.id] = age
                    found[info.id].append((earlier, info))
        return {canary: sightings[::-1] for canary, sightings in found.items()}


def _first_steady(sightings: Sequence[Sighting]) -> tuple[str, ...]:
    """The first cycles in a row in which a canary was what it is now."""
    for start in range(len(sightings) - WARM_UP_CYCLES + 1):
        cycles, infos = zip(*sightings[start : start + WARM_UP_CYCLES], strict=True)
        if {info.version for info in infos} == {sightings[-1][1].version} or (
            infos[-1].version and not settled(infos).version
        ):
            return tuple(cycle.id for cycle in cycles)
    return ()
