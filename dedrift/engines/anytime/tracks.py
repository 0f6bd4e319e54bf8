"""The signatures of the baseline, as the engine remembers and tests them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from dedrift.baseline.finding import CANARY, SCOPES
from dedrift.baseline.groups import Groups
from dedrift.engines.anytime import tuning
from dedrift.engines.anytime.evidence import Facts, Measures
from dedrift.engines.anytime.lanes import Lane, Lanes
from dedrift.engines.anytime.memory import FINE, Memory
from dedrift.engines.anytime.model import Scalars, State, Terms, Totals
from dedrift.engines.anytime.rules import Rules
from dedrift.engines.anytime.saved import places
from dedrift.engines.anytime.windows import TRIALS, VALUE, View, Windows
from dedrift.signatures.registry import entry_of
from dedrift.stats.arrays import Bools, Floats, Ints

_LONG_AGO = 100  # cycles between the golden ones and a later epoch, for their wobble

Held = dict[Lane, list[int]]
"""By topic, the canaries on which an alert about a trait stands."""


class Track(Protocol):
    rules: Rules

    @property
    def memory(self) -> Memory: ...

    def add(self, cycle: int, totals: Totals) -> None: ...

    def newest(self, lane: Lane, canaries: Ints, falls: bool) -> Floats:
        """The newest cycle's sums, turned."""

    def forget(self, lane: Lane, canaries: Ints, since: int) -> None: ...

    def past(self, retests: Sequence[Totals], held: Held) -> tuple[Memory, Lanes, Bools]:
        """The lanes that are worth a test now, and the canaries that count in each scope."""

    def windows(self, view: View) -> Windows: ...

    def holds(self, lane: Lane) -> bool: ...

    def wordiness(self, retests: Sequence[Totals]) -> Floats: ...

    def state(self) -> State: ...

    def restore(self, state: State, canaries: Ints) -> None:
        """`canaries` has the new place of each saved one."""


def golden_blocks(cycles: Sequence[Floats], blocks: int) -> Floats:
    """Each cell's own golden cycles, the newest last, since canaries join at different times."""
    sums = np.zeros((blocks, *cycles[0].shape), np.float32)
    place = np.full(cycles[0].shape[1:], blocks - 1)
    for cycle in reversed(cycles):
        sums += (np.arange(blocks)[:, None, None, None] == place) * cycle
        place = np.maximum(place - (cycle[TRIALS] > 0), 0)
    return sums


def gap_of(terms: Terms) -> int:
    return _LONG_AGO * (terms.epoch > 0)


class _Signatures(ABC):
    """`budget` is per signature, and `kind` says which of them these are."""

    rules: Rules
    kind: type[Windows]

    def __init__(self, terms: Terms, groups: Groups, budget: Floats) -> None:
        names, runs = terms.layout.signatures, len(terms.golden[0].records)
        self._shape = runs, groups.canaries, len(names)
        is_rate = np.array([entry_of(name).unit == "rate" for name in names], bool)
        self._columns = np.flatnonzero(is_rate == self.kind.is_rate)
        lanes = [Lane(names[c], "", run, c) for run in range(runs) for c in self._columns.tolist()]
        self._index = {lane: place for place, lane in enumerate(lanes)}
        self.lanes = Lanes(lanes, np.tile(budget[self._columns], runs), groups)
        golden = golden_blocks(list(map(self._sums, terms.golden)), FINE.golden)
        self._known = golden[:, TRIALS].any(axis=0)
        self.memory = Memory.of(FINE, golden, len(terms.golden), gap_of(terms))
        self._counts = np.ones((len(SCOPES), *self._known.shape), bool)

    def _by_lane(self, per_cell: Floats) -> Floats:
        cells = np.broadcast_to(per_cell.reshape(-1, *self._shape[1:]), self._shape)
        return cells[:, :, self._columns].swapaxes(0, 1).reshape(self._shape[1], -1)

    @abstractmethod
    def _sums(self, totals: Totals) -> Floats:
        """(trials, sum, value) x canaries x lanes."""

    def add(self, cycle: int, totals: Totals) -> None:
        self.memory.add(cycle, self._sums(totals) * self._known)

    def wordiness(self, retests: Sequence[Totals]) -> Floats:
        return np.zeros(0)

    def holds(self, lane: Lane) -> bool:
        return lane in self._index

    def newest(self, lane: Lane, canaries: Ints, falls: bool) -> Floats:
        sums = self.memory.sums[-1][:, canaries, self._index[lane]]
        return self.kind.turned(sums.astype(float), falls)

    def forget(self, lane: Lane, canaries: Ints, since: int) -> None:
        first = np.searchsorted(self.memory.end, since, side="right")
        self.memory.sums[first:, :, canaries, self._index[lane]] = 0

    def past(self, retests: Sequence[Totals], held: Held) -> tuple[Memory, Lanes, Bools]:
        memory = self.memory
        for totals in retests:
            memory = memory.with_retest(self._sums(totals) * self._known)
        return memory, self.lanes, self._counts.copy()

    def state(self) -> State:
        names = [lane.signature for lane in self.lanes.all]
        return {"names": names, **{n: getattr(self.memory, n) for n in ("start", "end", "sums")}}

    def restore(self, state: State, canaries: Ints) -> None:
        """A canary that has joined since has its golden blocks, and nothing after them."""
        lanes = places(state["names"], [lane.signature for lane in self.lanes.all])
        golden, old = self.memory.sums, state["sums"]
        if old.shape[2:] != golden.shape[2:] or any(
            (each != np.arange(len(each))).any() for each in (canaries, lanes)
        ):
            saved = old[:, :, canaries >= 0][..., lanes >= 0]
            old = np.zeros((len(saved), *golden.shape[1:]), golden.dtype)
            old[:, :, canaries[canaries >= 0, None], lanes[lanes >= 0]] = saved
        old[: len(golden)] = golden
        self.memory = Memory(FINE, state["start"], state["end"], old)


class RateTrack(_Signatures):
    kind = Facts

    def __init__(self, terms: Terms, groups: Groups, budget: Floats) -> None:
        super().__init__(terms, groups, budget)
        wobbles = tuning.RATE_WOBBLES[terms.settings.wobble]
        self.rules = Rules(terms.materiality, wobbles)

    def _sums(self, totals: Totals) -> Floats:
        return np.array([self._by_lane(totals.records), self._by_lane(totals.value)], "f4")

    def windows(self, view: View) -> Windows:
        alone = self._shape[0] == 1
        return Facts.of(view, tuning.WORTH_A_RETEST if alone else tuning.WORTH_A_BET)


class NumberTrack(_Signatures):
    kind = Measures

    def __init__(self, terms: Terms, groups: Groups, budget: Floats) -> None:
        super().__init__(terms, groups, budget)
        self._scalars = Scalars(*map(self._by_lane, terms.scalars))
        self._counts[:CANARY] = self._scalars.rigid == 0
        wobbles = tuning.NUMBER_WOBBLES[terms.settings.wobble]
        self.rules = Rules(terms.materiality, wobbles)

    def _sums(self, totals: Totals) -> Floats:
        sums = np.array(
            [self._by_lane(part) for part in (totals.records, totals.score, totals.value)]
        )
        sums[VALUE] = sums[VALUE].clip(-1e33, 1e33)
        return sums.astype("f4")

    def windows(self, view: View) -> Windows:
        return Measures.of(view, self._scalars, tuning.WORTH_A_BET)
