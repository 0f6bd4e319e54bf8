"""Fixed mode: the battery on one cycle."""

from collections.abc import Sequence
from itertools import islice, takewhile

import numpy as np

from dedrift.baseline.finding import Finding
from dedrift.baseline.levels import change_of, scope_of
from dedrift.baseline.table import Table
from dedrift.engines.fixed import HISTORY_CYCLES, battery, changed_facts
from dedrift.engines.materiality import gates_crossed
from dedrift.incidents.incident import Mark, key_of
from dedrift.incidents.warm_up import warm_up
from dedrift.incidents.watch import Watch
from dedrift.records.cycle import Cycle
from dedrift.signatures.registry import unit_of

CATCH_UP_CYCLES = 16
# The share of its change that a cycle must show for a finding to stand without being raised again.
# One that was raised only once may be chance, and needs more.
_STILL_THERE = 1 / 3
_THERE_AGAIN = 1 / 2
_GONE = 3.0  # the log likelihood ratio at which a rate is back


class FixedWatch(Watch):
    _cycle = ""

    def catch_up(self, newest: Cycle, checked: Cycle | None) -> None:
        """Test the newest cycle, knowing what began in the last few that no check has `checked`.

        A change is plainest in its first cycle, before the rolling window has filled with it.
        """
        unseen = takewhile(
            lambda cycle: not checked or cycle.position > checked.position,
            islice(self.history.before(newest), CATCH_UP_CYCLES),
        )
        for cycle in reversed(list(unseen)):
            self.advance(cycle, shapes=False)  # only a level can outlast its cycle
            self.tracker.resolve_quiet(cycle)
        self.advance(newest)
        self.tracker.resolve_quiet(newest)
        self.tracker.forget_passing()

    def advance(self, cycle: Cycle, *, shapes: bool = True) -> None:
        if not self.reference.follows_baseline(cycle):
            return
        self._cycle = cycle.id
        warm_up(self.reference, self.tracker, cycle)
        self._drop_regranted()
        table = self.reference.table(cycle)
        most = max(HISTORY_CYCLES, self.config.project.rolling_window_cycles)
        recent = self.reference.recent(cycle, most)
        self._track(cycle, table, self._test(recent, table, shapes) if len(table.canary) else [])

    def _test(self, recent: Sequence[Table], table: Table, shapes: bool) -> list[Finding]:
        baseline = self.reference.baseline
        found = battery(baseline.golden, recent, [table], self.config, shapes=shapes).findings
        every = *changed_facts(baseline.golden, [table], self.config), *found
        found = tuple({key_of(finding): finding for finding in every}.values())
        dated = {(mark.finding.channel, mark.finding.topic) for mark in self.tracker.standing}
        return [
            f if (f.channel, f.topic) in dated else baseline.levels.dated(f, recent) for f in found
        ]

    def _outlasts(self, mark: Mark, share: float) -> bool:
        """A change that is still there must not resolve because one test fell short."""
        finding = mark.finding
        if mark.seen == self._cycle or finding.aspect != "level":
            return False
        values = np.array(finding.baseline), np.array(finding.current)
        material = gates_crossed(finding.signature, *values, self.config.materiality) >= 1
        if not material or (mark.times == 1 and mark.calm is None and share <= _THERE_AGAIN):
            return False
        if unit_of(finding.signature) != "rate":
            return share > _STILL_THERE
        # A small change in a rate is absent from some cycles by chance, so Page's test decides.
        table = self.reference.table(self.history.cycle(self._cycle))
        calls = scope_of(finding, self.reference.baseline.layout)[table.canary].sum()
        noise = max(finding.current * (1 - finding.current), 1e-9)
        clarity = float(calls * change_of(finding) ** 2 / noise)
        mark.calm = max(0.0, (mark.calm or 0.0) + clarity * (_STILL_THERE - share))
        return mark.calm < _GONE
