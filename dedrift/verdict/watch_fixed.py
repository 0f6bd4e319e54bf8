"""Fixed mode: the battery on one cycle."""

from collections.abc import Sequence
from itertools import islice, takewhile

from dedrift.baseline.finding import Finding
from dedrift.baseline.table import Table
from dedrift.engines.fixed import HISTORY_CYCLES, battery, changed_facts
from dedrift.records.cycle import Cycle
from dedrift.verdict.watch import Watch

CATCH_UP_CYCLES = 16


class FixedWatch(Watch):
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
            self.tracker.end_quiet(cycle)
        self.advance(newest)
        self.tracker.end_quiet(newest)
        self.tracker.forget_passing()

    def advance(self, cycle: Cycle, *, shapes: bool = True) -> None:
        if not self.reference.follows_baseline(cycle):
            return
        self._warm_up(cycle)
        table = self.reference.table(cycle)
        most = max(HISTORY_CYCLES, self.config.project.rolling_window_cycles)
        recent = self.reference.recent(cycle, most)
        self._track(cycle, self._test(recent, table, shapes) if len(table.canary) else [])

    def _test(self, recent: Sequence[Table], table: Table, shapes: bool) -> list[Finding]:
        baseline = self.reference.baseline
        found = battery(baseline.golden, recent, [table], self.config, shapes=shapes).findings
        every = *changed_facts(baseline.golden, [table], self.config), *found
        found = tuple({finding.key: finding for finding in every}.values())
        dated = {(finding.channel, finding.topic) for finding in self.tracker.standing}
        return [
            f if (f.channel, f.topic) in dated else baseline.levels.dated(f, recent) for f in found
        ]
