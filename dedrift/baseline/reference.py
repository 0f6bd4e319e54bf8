"""The baseline through time: which grants are in force at a cycle, and canaries that warm up."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import lru_cache
from heapq import heappop, heappush
from itertools import chain, islice, takewhile
from typing import Any, NamedTuple, Protocol

import numpy as np

from dedrift.baseline.golden import Baseline, answering, canaries_of, settled
from dedrift.baseline.grant import Grant
from dedrift.baseline.replays import replayed
from dedrift.baseline.table import Table
from dedrift.records.cycle import Cycle, Position
from dedrift.records.record import Record
from dedrift.signatures.frame import CanaryInfo, Frame
from dedrift.text import listed


class Due(NamedTuple):
    """A canary of the suite."""

    id: str
    critical: bool
    since: Position  # the last cycle that came before it was there
    original: bool  # it was there when the suite was first read, and so perhaps long before


class History(Protocol):
    def cycle(self, name: str) -> Cycle: ...

    def frame(self, cycle: Cycle) -> Frame: ...

    def records(self, cycle: Cycle) -> Sequence[Record]: ...

    def before(self, cycle: Cycle) -> Iterator[Cycle]:
        """The earlier cycles, newest first."""
        ...

    def suite(self) -> Mapping[str, Due]:
        """The canaries of the project's suite file, if it has one of its own."""
        ...


def latest(history: History, cycle: Cycle, most: int | None = None) -> Iterator[Cycle]:
    """This cycle and those before it, newest first."""
    return islice(chain([cycle], history.before(cycle)), most)


WARM_UP_CYCLES = 3
SCREENED_CYCLES = 16  # in which a canary's record must be sound, before its last are golden
_LONGEST_ABSENCE = 48  # cycles without a new canary, after which its warm-up starts again
_TABLE_BYTES = 128 << 20  # kept between uses
_MOST_TABLES = 512

Sighting = tuple[Cycle, CanaryInfo]
Admits = Callable[[str, Sequence[Cycle]], bool]
"""Whether the last of these cycles may become golden for this canary."""


class _Tables(Sequence[Table]):
    """Each cycle is laid out only when it is read, and most checks read few."""

    def __init__(self, reference: "Reference", cycles: Sequence[Cycle]) -> None:
        self._reference, self._cycles = reference, cycles

    def __len__(self) -> int:
        return len(self._cycles)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return _Tables(self._reference, self._cycles[index])
        return self._reference.table(self._cycles[index])


class Reference:
    """Moves forward through the cycles. A grant comes into force after its last cycle."""

    def __init__(self, grants: Sequence[Grant], history: History, ignore: Collection[str]) -> None:
        self.history = history
        self.grants: list[Grant] = []
        self.last_golden = history.cycle(grants[0].cycles[-1])
        self.ignore = ignore
        self._reached = self.last_golden.position
        self._pending: list[tuple[Position, int]] = []  # a heap of ends, with indexes of grants
        self._in_force: dict[int, Grant] = {}
        self._baseline: Baseline | None = None
        self._spans: list[tuple[Position, Position]] = []
        self._tables: dict[str, Table] = {}
        self._table_bytes = 0
        self.replayed = lru_cache(SCREENED_CYCLES)(self._find_replayed)
        for grant in grants:
            self.add(grant)

    def _span(self, grant: Grant) -> tuple[Position, Position]:
        first, last = (self.history.cycle(grant.cycles[end]).position for end in (0, -1))
        return first, last

    def add(self, grant: Grant) -> None:
        heappush(self._pending, (self.history.cycle(grant.cycles[-1]).position, len(self.grants)))
        self.grants.append(grant)
        self.reach(self.last_golden)

    def in_force(self) -> tuple[Grant, ...]:
        return tuple(grant for _, grant in sorted(self._in_force.items()))

    def reach(self, cycle: Cycle) -> None:
        """Bring into force the grants that end at or before this cycle."""
        self._reached = max(self._reached, cycle.position)
        while self._pending and self._pending[0][0] <= self._reached:
            index = heappop(self._pending)[1]
            grant, self._baseline = self.grants[index], None
            if grant.kind != "lapse":
                self._in_force[index] = grant
                continue
            for ended in [n for n in self._joins_within(grant.covers or {}) if n < index]:
                del self._in_force[ended]

    def _joins_within(self, canaries: Collection[str]) -> dict[int, Grant]:
        joins = ((n, grant) for n, grant in self._in_force.items() if grant.kind == "join")
        return {n: g for n, g in joins if all(name in canaries for name in g.covers or ())}

    @property
    def baseline(self) -> Baseline:
        if self._baseline is None:
            grants = self.in_force()
            cycles = {self.history.cycle(name).position: name for g in grants for name in g.cycles}
            frames = {
                n: self.history.frame(self.history.cycle(n)) for _, n in sorted(cycles.items())
            }
            self._baseline = Baseline(grants, frames, self.ignore)
            self._spans = [self._span(grant) for grant in grants]
            self._tables, self._table_bytes = {}, 0
        return self._baseline

    def table(self, cycle: Cycle) -> Table:
        """The cycle, without the cells whose golden cycles do not all come before it."""
        baseline = self.baseline
        if cycle.id not in self._tables:
            while self._table_bytes > _TABLE_BYTES or len(self._tables) >= _MOST_TABLES:
                self._table_bytes -= self._tables.pop(next(iter(self._tables))).values.nbytes
            earlier = np.array([last < cycle.position for _, last in self._spans])
            self._tables[cycle.id] = baseline.table(cycle.id, self.history.frame(cycle), earlier)
            self._table_bytes += self._tables[cycle.id].values.nbytes
        return self._tables[cycle.id]

    def recent(self, cycle: Cycle, most: int) -> Sequence[Table]:
        """The cycles between the golden ones and this one, but for outages, oldest first."""
        earlier = takewhile(self.follows_baseline, self.history.before(cycle))
        return _Tables(self, list(islice((c for c in earlier if not c.outage), most))[::-1])

    def _find_replayed(self, name: str) -> set[str]:
        cycle = self.history.cycle(name)
        golden = dict.fromkeys(name for grant in self.in_force() for name in grant.cycles[-2:])
        return replayed(
            self.history.frame(cycle),
            map(self.history.frame, islice(self.history.before(cycle), SCREENED_CYCLES - 1)),
            (self.history.frame(self.history.cycle(name)) for name in golden),
        )

    def empty(self, cycle: Cycle) -> set[str]:
        """The canaries whose calls did not fail, yet have lost their answers, and have no grade."""
        frame = self.history.frame(cycle)
        if not (names := _without_answers(frame)):
            return names
        golden = (self.history.cycle(table.cycle) for table in self.baseline.golden.tables)
        always = (_without_answers(self.history.frame(each)) for each in golden)
        return names.intersection(self.baseline.canaries).difference(*always)

    def follows_baseline(self, cycle: Cycle) -> bool:
        return cycle.position > self.last_golden.position

    def regranted(self, theme: str, canaries: Collection[str], since: Cycle) -> bool:
        """Whether cycles from `since` on were declared golden for all of these canaries."""
        baseline = self.baseline
        if all(last < since.position for _, last in self._spans):
            return False
        owners = zip(baseline.canaries, baseline.owners([theme])[:, 0], strict=True)
        ends = [self._spans[n][1] for name, n in owners if name in canaries]
        return bool(ends) and min(ends) >= since.position

    def warm_up(self, cycle: Cycle, admits: Admits) -> dict[str, int]:
        """Let new and edited canaries join once they have their cycles. Returns those that wait."""
        self.reach(cycle)
        infos = self.history.frame(cycle).canaries
        strangers = [info.id for info in infos if not self.baseline.knows(info)]
        if not strangers:
            return {}
        lately = self.sightings(cycle, strangers, SCREENED_CYCLES)
        # An earlier check, in the other mode, may have chosen later cycles for a canary.
        pending = (self.grants[index] for _, index in self._pending)
        promised = {name for g in pending if g.kind == "join" for name in g.covers or ()}
        fit = [
            canary
            for canary, seen in lately.items()
            if len(seen) >= WARM_UP_CYCLES and canary not in promised
            if admits(canary, [each for each, _ in seen])
        ]
        joining: dict[tuple[str, ...], list[str]] = {}
        for canary, sightings in self.sightings(cycle, fit).items():
            if ready := next((run for run in _steady(sightings) if admits(canary, run)), None):
                golden = tuple(each.id for each in ready[-WARM_UP_CYCLES:])
                joining.setdefault(golden, []).append(canary)
                del lately[canary]
        if joining:
            self._lapse(cycle)
        for cycles, canaries in joining.items():
            self.add(
                Grant("join", cycles, dict.fromkeys(canaries), f"{listed(canaries)} warmed up")
            )
        return {canary: min(len(seen), WARM_UP_CYCLES - 1) for canary, seen in lately.items()}

    def _lapse(self, cycle: Cycle) -> None:
        """Canaries that joined and have long left go when others come, since ids may rotate."""
        joins = self._joins_within(self.baseline.canaries).values()
        absent = {name for grant in joins for name in grant.covers or ()}
        for each in latest(self.history, cycle, _LONGEST_ABSENCE):
            if not absent:
                return
            absent.difference_update(info.id for info in self.history.frame(each).canaries)
        if gone := [name for g in self._joins_within(absent).values() for name in g.covers or ()]:
            self.add(Grant("lapse", (cycle.id,), dict.fromkeys(gone), f"{listed(gone)} had left"))

    def sightings(
        self, cycle: Cycle, canaries: Sequence[str], most: int = -1, *, answered: bool = True
    ) -> dict[str, list[Sighting]]:
        """For canaries with no golden data, the latest cycles that they answered (or were in)."""
        found: dict[str, list[Sighting]] = {canary: [] for canary in canaries}
        last_seen = dict.fromkeys(found, 0)
        for age, earlier in enumerate(latest(self.history, cycle)):
            last_seen = {c: seen for c, seen in last_seen.items() if age - seen <= _LONGEST_ABSENCE}
            if not last_seen or not self.follows_baseline(earlier):
                break
            frame = self.history.frame(earlier)
            infos = [info for info in frame.canaries if info.id in last_seen]
            counted = answering(frame) if answered and infos else set(last_seen)
            for info in infos:
                if self.baseline.knows(info):
                    del last_seen[info.id]  # here it was still as the baseline has it
                elif info.id in counted and not earlier.outage:
                    last_seen[info.id] = age
                    found[info.id].append((earlier, info))
                    if len(found[info.id]) == most:
                        del last_seen[info.id]
        return {canary: sightings[::-1] for canary, sightings in found.items()}


def _without_answers(frame: Frame) -> set[str]:
    lacking = np.isnan(frame.column("blank")) & np.isnan(frame.column("passed"))
    told = canaries_of(frame, ~lacking)
    return answering(frame) - told if len(told) < len(frame.canaries) else set()


def _steady(sightings: Sequence[Sighting]) -> Iterator[list[Cycle]]:
    """The runs of cycles by whose end a canary was what it is now, the earliest first."""
    for end in range(WARM_UP_CYCLES, len(sightings) + 1):
        infos = [info for _, info in sightings[end - WARM_UP_CYCLES : end]]
        unchanged = {info.version for info in infos} == {sightings[-1][1].version}
        if unchanged or (infos[-1].version and not settled(infos).version):
            yield [cycle for cycle, _ in sightings[max(end - SCREENED_CYCLES, 0) : end]]
