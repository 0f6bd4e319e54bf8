"""The canaries that an incident affects most, each with a typical call before and after."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import chain, islice, takewhile, zip_longest

import numpy as np

from dedrift.baseline.finding import Finding
from dedrift.baseline.golden import Baseline
from dedrift.baseline.levels import Levels, column_of
from dedrift.baseline.reference import History, Reference
from dedrift.baseline.table import Golden, Layout, Table
from dedrift.incidents.incident import Mark
from dedrift.records.cycle import Cycle
from dedrift.records.record import Record
from dedrift.report.availability import ReadRecords
from dedrift.signatures.registry import entry_of, to_plain, unit_of

MOST_AFFECTED = 3
_SHARE_OF_LARGEST = 0.25  # a canary that moved less is not shown
_CYCLES = 4  # looked at from each end of a change, and before it


@dataclass(frozen=True)
class Side:
    level: float  # the canary's mean, in plain units
    typical: Record


@dataclass(frozen=True)
class Affected:
    canary: str
    signature: str
    before: Side
    after: Side


@dataclass(frozen=True)
class Examples:
    history: History
    records: ReadRecords
    new_reference: Callable[[], Reference | None]  # a reference only moves forward

    def of(self, marks: Sequence[Mark]) -> tuple[Affected, ...]:
        """The marks come most telling first. A later signature counts if it adds a canary."""
        by_signature = defaultdict(list)
        for mark in marks:
            found = mark.finding
            everywhere = found.scope == "suite" and entry_of(found.signature).operational
            if found.aspect == "level" and not everywhere:  # no canary stands out in an outage
                by_signature[found.signature].append(mark)
        rankings: list[list[Affected]] = []
        covered: set[str] = set()
        for alike in by_signature.values():
            fresh = {name for mark in alike for name in mark.canaries} - covered
            if fresh and len(rankings) < MOST_AFFECTED:
                rankings.append(self._most_affected(alike[0], fresh))
                covered |= fresh
        in_turn = filter(None, chain.from_iterable(zip_longest(*rankings)))
        return tuple(islice(in_turn, MOST_AFFECTED))

    def _most_affected(self, mark: Mark, canaries: Collection[str]) -> list[Affected]:
        finding, signature = mark.finding, mark.finding.signature
        baseline = self._baseline_before(finding)
        column = column_of(finding, baseline.layout) if baseline else None
        if baseline is None or column is None:
            return []
        layout, changed = baseline.layout, self._changed(mark, baseline)
        before = baseline.levels.means[:, column]
        after = Levels(Golden(layout, tuple(changed))).means[:, column]
        sign = 1 if finding.direction == "up" else -1
        inside = [name in canaries for name in layout.canaries]
        moves = np.where(inside, np.nan_to_num(sign * (after - before)), 0)
        affected = []
        for row in np.argsort(-moves, kind="stable")[:MOST_AFFECTED].tolist():
            if moves[row] > max(moves.max(), 0) * _SHARE_OF_LARGEST:
                old, new = to_plain(signature, np.array([before[row], after[row]])).tolist()
                # Any one call is 0 or 1 on a rate: show the kind of call that became commoner.
                aim = max(sign, 0) if unit_of(signature) == "rate" else new
                sides = (
                    Side(old, self._typical(layout, baseline.golden.tables, row, column, old)),
                    Side(new, self._typical(layout, changed, row, column, aim)),
                )
                affected.append(Affected(layout.canaries[row], signature, *sides))
        return affected

    def _baseline_before(self, finding: Finding) -> Baseline | None:
        """The golden cycles in force at the onset, or failing that the cycles just before it."""
        onset, reference = self.history.cycle(finding.onset), self.new_reference()
        if reference and reference.follows_baseline(onset) and finding.reference == "golden":
            reference.reach(next(self.history.before(onset)))
            return reference.baseline
        earlier = islice((c for c in self.history.before(onset) if not c.outage), _CYCLES)
        frames = {cycle.id: self.history.frame(cycle) for cycle in reversed(list(earlier))}
        return Baseline.of(frames) if frames else None

    def _changed(self, mark: Mark, baseline: Baseline) -> list[Table]:
        """The latest cycles that show the change. An alert can outlast the change itself."""
        onset, seen = map(self.history.cycle, (mark.finding.onset, mark.seen))

        def since_onset(cycle: Cycle) -> bool:
            return cycle.position >= onset.position

        cycles = [seen, *takewhile(since_onset, self.history.before(seen))][::-1]
        ends = {cycle.id: cycle for cycle in (*cycles[:_CYCLES], *cycles[-_CYCLES:])}
        tables = [baseline.table(name, self.history.frame(cycle)) for name, cycle in ends.items()]
        showing = np.flatnonzero(baseline.levels.shares(mark.finding, tables) > 0.5)
        return [tables[index] for index in showing[-_CYCLES:]] or tables

    def _typical(
        self, layout: Layout, tables: Sequence[Table], canary: int, column: int, aim: float
    ) -> Record:
        """The call nearest to `aim`; among equals, one of middling length in the latest cycle."""
        values = [table.values[table.canary == canary, column] for table in tables]
        gaps = [np.nan_to_num(np.abs(value - aim), nan=np.inf) for value in values]
        best = min(reversed(range(len(tables))), key=lambda n: gaps[n].min(initial=np.inf))
        records = self.records(self.history.cycle(tables[best].cycle))
        calls = [record for record in records if record["canary_id"] == layout.canaries[canary]]
        nearest = [calls[index] for index in np.flatnonzero(gaps[best] == gaps[best].min())]
        nearest.sort(key=lambda record: len(record.get("output", {}).get("text", "")))
        return nearest[len(nearest) // 2]
