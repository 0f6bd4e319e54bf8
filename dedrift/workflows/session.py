"""Resuming a watch from the store, and saving what it did."""

import json
from dataclasses import astuple, replace

from dedrift.baseline.reference import Reference
from dedrift.config import Inference
from dedrift.incidents.tracker import Tracker
from dedrift.incidents.verdict import CheckResult, Notice
from dedrift.incidents.watch import check_without_baseline
from dedrift.incidents.watch_anytime import AnytimeWatch
from dedrift.incidents.watch_fixed import FixedWatch
from dedrift.progress import Progress, silent
from dedrift.records.cycle import Cycle
from dedrift.store import Store
from dedrift.workflows.workspace import Workspace

_CHECKED = "newest cycle of a fixed check"
_NOTICES = "notices"
_TOLD_NOTICES = "notices told"
_NOTICES_REMEMBERED = 200


def stored_notices(store: Store) -> list[Notice]:
    """Those that stood at the last check."""
    return [Notice(*fields) for fields in json.loads(store.get(_NOTICES) or "[]")]


class Session:
    """Use it inside one transaction. Nothing reaches the store until `save`."""

    def __init__(self, workspace: Workspace, inference: Inference) -> None:
        self.workspace = workspace
        self.store = store = workspace.store
        self.reference = workspace.reference()
        self.newest = store.cycles.newest()
        incidents = store.incidents
        self.tracker = Tracker(inference, workspace, incidents.active(), incidents.next_number())
        self.tracker.notices = stored_notices(store)
        self.anytime: AnytimeWatch | None = None
        self._stored_grants = len(self.reference.grants) if self.reference else 0
        self._settled: list[Cycle] = []

    def evaluate(self, progress: Progress = silent) -> CheckResult:
        config = self.workspace.config
        if self.reference is None or self.newest is None:
            return check_without_baseline(config, self.tracker, self.newest)
        if self.tracker.inference == "fixed":
            fixed = FixedWatch(config, self.reference, self.tracker)
            fixed.catch_up(self.newest, self.store.cycles.get(self.store.get(_CHECKED) or ""))
            return fixed.result(self.newest)
        return self._bet(self._resume(self.reference), self.newest, progress)

    def _bet(self, watch: AnytimeWatch, newest: Cycle, progress: Progress) -> CheckResult:
        self._settled = self.store.cycles.awaiting()
        watch.resume(newest, self._settled)
        for done, cycle in enumerate(self._settled, 1):
            watch.advance(cycle)
            progress(done, len(self._settled))
        bet_on = any(bet.cycle.id == newest.id for bet in watch.bets)
        return watch.result(newest, bet_on=bet_on or bool(self.store.epochs.bet(newest)))

    def _resume(self, reference: Reference) -> AnytimeWatch:
        workspace, epochs = self.workspace, self.store.epochs
        stored = epochs.current(), epochs.monitor()
        self.anytime = AnytimeWatch(
            workspace.config, reference, self.tracker, workspace.signatures, *stored
        )
        return self.anytime

    def save(self, result: CheckResult, now: float) -> CheckResult:
        """Wealth, ledger, incidents and verdict, for the caller to commit together."""
        if self.reference and self.newest:
            used = [cycle.id for cycle in (*self._settled, self.newest)]
            for grant in self.reference.grants[self._stored_grants :]:
                self.store.baselines.add(replace(grant, by="dedrift", at=now))
                used += grant.cycles
            self.store.cycles.set_state(used, "closed")
            if self.anytime is None:
                self.store.put(_CHECKED, self.newest.id)
        self.store.incidents.save(result.incidents)
        result = replace(result, new_notices=self._save_notices(result.notices))
        if self.anytime is None:
            return result
        self._save_epochs(self.anytime)
        self.store.cycles.settle(self._settled)
        return replace(result, new_epochs=tuple(self.store.epochs.announce()))

    def _save_notices(self, notices: tuple[Notice, ...]) -> tuple[Notice, ...]:
        """Returns the untold ones. One that comes and goes is told once for each baseline."""
        self.store.put(_NOTICES, json.dumps(list(map(astuple, notices))) if notices else "")
        if not (notices and self.reference):
            return ()
        told = json.loads(self.store.get(_TOLD_NOTICES) or "[]")
        keys = {f"{self.reference.last_golden.id} {n.kind} {n.subject}": n for n in notices}
        kept = [key for key in told if key not in keys][-_NOTICES_REMEMBERED:]
        self.store.put(_TOLD_NOTICES, json.dumps([*kept, *keys]))
        return tuple(notice for key, notice in keys.items() if key not in told)

    def declare_epoch(self) -> None:
        """After a change to the baseline: open the next epoch now, so new cycles fall in it."""
        if not (self.reference and self.newest and self.store.epochs.current()):
            return
        watch = self._resume(self.reference)
        watch.declare(self.newest)
        self._save_epochs(watch)
        self.store.incidents.save(self.tracker.incidents)

    def _save_epochs(self, watch: AnytimeWatch) -> None:
        for epoch in watch.opened:
            self.store.epochs.add(epoch)
        self.store.epochs.enter(watch.bets)
        if (state := watch.state()) is not None:
            self.store.epochs.put_monitor(state)
