"""The cycles that a report covers, and stretches of them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, pairwise

from dedrift.incidents.attribution import config_events
from dedrift.records.cycle import ConfigEvent, Cycle
from dedrift.verdict.coverage import allowed_silence

Stretch = tuple[Cycle, ...]
"""Cycles in a row, oldest first."""


@dataclass(frozen=True)
class Period:
    cycles: Stretch
    before: Stretch  # a few earlier cycles, which show what was new in the first
    after_pruning: frozenset[str] = frozenset()  # the cycles that follow a pruned stretch

    @cached_property
    def index(self) -> dict[str, int]:
        return {cycle.id: number for number, cycle in enumerate(self.cycles)}

    def stretches(self, flags: Iterable[object]) -> list[Stretch]:
        """The runs of cycles whose flag is true."""
        runs = groupby(zip(self.cycles, flags, strict=True), lambda pair: bool(pair[1]))
        return [tuple(cycle for cycle, _ in run) for flagged, run in runs if flagged]

    @cached_property
    def config_events(self) -> tuple[ConfigEvent, ...]:
        events = config_events((*self.before, *self.cycles))
        return tuple(event for event in events if event.cycle in self.index)

    def silences(self) -> dict[str, float]:
        """The seconds without data before a cycle, where a check would have called it stale."""
        gaps = _gaps((*self.before, *self.cycles))
        gaps = {name: gap for name, gap in gaps.items() if name not in self.after_pruning}
        allowed = allowed_silence(list(gaps.values()))
        return {name: gap for name, gap in gaps.items() if gap > allowed and name in self.index}


def _gaps(cycles: Sequence[Cycle]) -> dict[str, float]:
    times = [(cycle.id, cycle.ts) for cycle in cycles if cycle.ts is not None]
    return {name: ts - earlier for (_, earlier), (name, ts) in pairwise(times)}
