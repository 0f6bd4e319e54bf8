"""Resuming a watch from the store, and saving what it did."""

import math
import time
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from dedrift.baseline.reference import Reference
from dedrift.check.held_back import with_sound_advice
from dedrift.config import Inference
from dedrift.incidents.incident import Action
from dedrift.incidents.tracker import Tracker
from dedrift.progress import Progress, silent
from dedrift.project.releases import begun_releases
from dedrift.project.workspace import Workspace
from dedrift.records.cycle import Cycle, Position
from dedrift.store import Store
from dedrift.store.meta import MetaKey
from dedrift.verdict.coverage import NO_BASELINE
from dedrift.verdict.result import CheckResult, Notice, Reason
from dedrift.verdict.watch import Watch, conclude
from dedrift.verdict.watch_anytime import AnytimeWatch
from dedrift.verdict.watch_fixed import CATCH_UP_CYCLES, FixedWatch


class _LastCheck(NamedTuple):
    inference: Inference
    state: list[Any]  # the cycles and the baseline that it saw
    reasons: list[Reason]


NOTICES = MetaKey[list[Notice]]("notices", list[Notice], [])  # those that stood at the last check
_TOLD_NOTICES = MetaKey[list[str]]("notices told", list[str], [])
_CHECKED = MetaKey("newest cycle of a fixed check", str, "")
_RULED = MetaKey("newest cycle of any check", str, "")
_LAST_CHECK = MetaKey[_LastCheck | None]("last check", _LastCheck | None, None)
_NOTICES_REMEMBERED = 200
_Watch = TypeVar("_Watch", bound=Watch)


def last_check(store: Store) -> tuple[Inference, list[Reason] | None] | None:
    """Its mode, and its reasons unless a cycle or a decision has come since."""
    last = store.load(_LAST_CHECK)
    return last and (last.inference, last.reasons if last.state == _state(store) else None)


def _state(store: Store) -> list[object]:
    cycles = store.cycles.newest(), store.cycles.last_stored()
    return [*([cycle.id, cycle.stored_at] for cycle in cycles if cycle), store.baselines.revision()]


class Session:
    """Use it inside one transaction. Nothing reaches the store until `save`.

    `after` is a session that was evaluated and not saved. This one goes on with its incidents.
    """

    def __init__(
        self, workspace: Workspace, inference: Inference, after: "Session | None" = None
    ) -> None:
        self.workspace = workspace
        self.store = store = workspace.store
        self.reference = workspace.reference()
        self.newest = store.cycles.newest()
        self.tracker: Tracker = Tracker(
            inference,
            workspace,
            after.tracker.active if after else store.incidents.active(),
            after.tracker.next_number if after else store.incidents.next_number(),
            after.tracker.remembered if after else store.incidents.lately_ended,
        )
        self.tracker.ruled = after.tracker.ruled if after else self._ruled()
        self.anytime: AnytimeWatch | None = None
        self.skipped = False  # whether `evaluate` left out cycles that await a bet
        self._stored_grants = len(self.reference.grants) if self.reference else 0
        self._settled: list[Cycle] = []

    def _ruled(self) -> Position:
        """Up to where critical canaries have been judged. A first check looks a little way back."""
        cycles = self.store.cycles
        if ruled := cycles.get(self.store.load(_RULED)):
            return ruled.position
        known = (
            cycles.get(self.store.load(_CHECKED)),
            cycles.last_settled() if self.store.epochs.current() else None,
            self.reference.last_golden if self.reference else None,
            next(islice(cycles.backwards(), CATCH_UP_CYCLES, None), None),
        )
        return max((cycle.position for cycle in known if cycle), default=(-math.inf, 0))

    def evaluate(
        self, progress: Progress = silent, most: int | None = None, now: float | None = None
    ) -> CheckResult:
        """With `most`, anytime mode bets on only the newest so many cycles: never save that."""
        self.tracker.lapse(time.time() if now is None else now)
        config = self.workspace.config
        if self.reference is None or self.newest is None:
            result = conclude(config, self.tracker, self.newest, [NO_BASELINE])
            return with_sound_advice(self.workspace, result)
        if self.tracker.inference == "fixed":
            fixed = self._informed(FixedWatch(config, self.reference, self.tracker))
            fixed.catch_up(self.newest, self.store.cycles.get(self.store.load(_CHECKED)))
            return fixed.result(self.newest)
        self._settled = self.store.cycles.awaiting(-1 if most is None else most + 1)
        if most is not None and len(self._settled) > most:
            self._settled, self.skipped = self._settled[1:], True
        return self._bet(self._resume(self.reference), self.newest, progress)

    def _bet(self, watch: AnytimeWatch, newest: Cycle, progress: Progress) -> CheckResult:
        watch.resume(newest, self._settled)
        for done, cycle in enumerate(self._settled, 1):
            watch.advance(cycle)
            progress(done, len(self._settled))
        bet_on = any(bet.cycle.id == newest.id for bet in watch.bets)
        return watch.result(newest, bet_on=bet_on or bool(self.store.epochs.bet(newest)))

    def _resume(self, reference: Reference) -> AnytimeWatch:
        workspace, epochs = self.workspace, self.store.epochs
        stored = epochs.current(), epochs.monitor(), workspace.retests
        self.anytime = AnytimeWatch(
            workspace.config, reference, self.tracker, workspace.signatures, *stored
        )
        return self._informed(self.anytime)

    def _informed(self, watch: _Watch) -> _Watch:
        watch.notices, watch.releases = self.store.load(NOTICES), begun_releases(self.store)
        return watch

    def save(self, result: CheckResult, now: float) -> CheckResult:
        """Wealth, ledger, incidents and verdict, for the caller to commit together."""
        if self.reference and self.newest:
            used = [cycle.id for cycle in (*self._settled, self.newest)]
            for grant in self.reference.grants[self._stored_grants :]:
                self.store.baselines.add(replace(grant, by=grant.by or "dedrift", at=now))
                used += grant.cycles
            self.store.cycles.set_state(used, "closed")
            if self.anytime is None:
                self.store.keep(_CHECKED, self.newest.id)
        self.store.incidents.save(result.incidents)
        for incident in (each for each in result.incidents if each.state == "accepted"):
            if waiver := incident.waiver:
                by = waiver.by or "whoever edited the project"
                self.store.incidents.record(Action(incident.number, "accept", waiver.why, by, now))
        self.store.keep(_RULED, self.newest.id if self.newest else "")
        reasons = list(result.reasons)
        self.store.keep(_LAST_CHECK, _LastCheck(result.inference, _state(self.store), reasons))
        result = replace(result, new_notices=self._save_notices(result.notices))
        if self.anytime is None:
            return result
        self._save_epochs(self.anytime)
        self.store.cycles.settle(self._settled)
        return replace(result, new_epochs=tuple(self.store.epochs.announce()))

    def _save_notices(self, notices: tuple[Notice, ...]) -> tuple[Notice, ...]:
        """Returns the untold ones. One that comes and goes is told once for each baseline."""
        self.store.keep(NOTICES, list(notices))
        if not (notices and self.reference):
            return ()
        told = self.store.load(_TOLD_NOTICES)
        keys = {f"{self.reference.last_golden.id} {n.kind} {n.subject}": n for n in notices}
        kept = [key for key in told if key not in keys][-_NOTICES_REMEMBERED:]
        self.store.keep(_TOLD_NOTICES, [*kept, *keys])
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
