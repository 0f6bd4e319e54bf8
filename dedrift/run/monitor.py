"""`monitor`: from the suite's cycle through its retests to the check."""

import math
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from dedrift.agents.summary import RunSummary
from dedrift.check.check import check
from dedrift.check.follow_edits import follow_edits
from dedrift.check.session import Session
from dedrift.errors import DedriftError
from dedrift.notify.breakdown import tell_of_breakdown
from dedrift.progress import Progress, silent
from dedrift.project.arrival import store_cycle
from dedrift.project.forgotten import forgetter
from dedrift.project.workspace import Workspace
from dedrift.records.cycle import Cycle
from dedrift.run.cost import cap_of
from dedrift.run.cycles import (
    CycleRunner,
    cause_of,
    prepared,
    remembering_outcome,
    running,
)
from dedrift.run.onboarding import Onboarding
from dedrift.run.request import RunRequest
from dedrift.run.retests import Retests
from dedrift.store.database import StoreError
from dedrift.text import counted
from dedrift.times import parse_duration
from dedrift.upkeep.prune import apply_retention
from dedrift.verdict.result import CheckResult
from dedrift.verdict.watch_anytime import AnytimeWatch


@dataclass(frozen=True)
class MonitorResult(CheckResult):
    """The check, with what led up to it."""

    runs: tuple[RunSummary, ...] = ()  # the cycle, and then its retests
    remarks: tuple[str, ...] = ()  # what else was done
    notes: tuple[str, ...] = ()  # warnings, and why the run failed if it did
    baseline_set: bool = False

    @property
    def calls(self) -> int:
        return sum(run.cycle.calls - run.resumed for run in self.runs)


def monitor(directory: Path, request: RunRequest, progress: Progress = silent) -> MonitorResult:
    """The check follows even a run that failed, since it is the check that pages."""
    monitoring, failure = _Monitoring(directory, progress), None
    with ExitStack() as stack:
        try:
            monitoring.run(stack, request)
        except Exception as error:
            failure = error
        result = check(directory, "anytime", time.time(), explain=monitoring.onboarding.explained)
        if not failure:
            monitoring.prune()
    if isinstance(failure, StoreError) and all(r.kind != "run_failed" for r in result.reasons):
        monitoring.notes += tell_of_breakdown(
            directory, failure
        )  # even the failure could not be stored
    if failure and result.verdict == "ok":
        raise failure
    notes = [
        *monitoring.notes,
        *monitoring.onboarding.warnings,
        *([f"Error: {cause_of(failure)}"] if failure else []),
    ]
    return MonitorResult(
        **vars(result),
        runs=tuple(monitoring.runs),
        remarks=(*monitoring.remarks, *monitoring.onboarding.remarks),
        notes=tuple(dict.fromkeys(notes)),
        baseline_set=bool(monitoring.onboarding.remarks),
    )


class _Monitoring:
    def __init__(self, directory: Path, progress: Progress) -> None:
        self._directory, self._progress = directory, progress
        self._start = time.monotonic()
        self._cycles: CycleRunner
        self.onboarding = Onboarding()
        self.runs: list[RunSummary] = []
        self.remarks: list[str] = []
        self.notes: list[str] = []

    def run(self, stack: ExitStack, request: RunRequest) -> None:
        """`stack` keeps the agent and the lock on runs until the check is over."""
        workspace = stack.enter_context(running(self._directory, request))
        self.notes += workspace.opening_notes
        with remembering_outcome(workspace, request):
            _close_interrupted_retests(workspace)
            self._cycles = cycles = stack.enter_context(prepared(workspace, request))
            cap = cap_of(workspace.config, len(cycles.plan.calls))
            summary = self._keep(cycles.run(self._progress))
        retests = Retests(workspace, summary.cycle, cycles.plan.repetitions, cap, self._ask)
        self.onboarding.advance(workspace, retests)
        if summary.problem:
            raise DedriftError(summary.problem)
        retests.pursue(self._bet)
        if retests.capped:
            calls = counted(retests.cap, "call")
            self.remarks.append(f"No further retest was asked, as the cap is {calls}.")

    def prune(self) -> None:
        """It follows the check, whose verdict it must not cost."""
        try:
            if pruned := apply_retention(self._cycles.workspace, time.time()):
                self.remarks.append(f"Pruned {counted(pruned, 'old cycle')}.")
        except Exception as error:
            self.notes.append(f"Warning: old cycles were not pruned. {cause_of(error)}")

    def _bet(self) -> AnytimeWatch | None:
        """In memory, so that the check can bet on the cycle with all of its retests."""
        workspace = self._cycles.workspace
        workspace.refresh()
        follow_edits(workspace)
        with workspace.store.reading():
            session = Session(workspace, "anytime")
            session.evaluate()
        return session.anytime

    def _keep(self, summary: RunSummary) -> RunSummary:
        self.runs.append(summary)
        self.notes += summary.notes
        return summary

    def _ask(self, name: str, canaries: Sequence[str], each: int) -> Cycle | None:
        settings, store = self._cycles.setup.settings, self._cycles.workspace.store
        left = self._start + parse_duration(settings.deadline) - time.monotonic()
        last = self.runs[-1]
        waves = [math.ceil(n / settings.concurrency) for n in (len(canaries) * each, last.planned)]
        if self.runs[0].cycle.partial or last.seconds * waves[0] / waves[1] > left:
            self.remarks.append("Another retest would outlast agent.deadline, and was not asked.")
            return None
        stored_as = forgetter(store).text  # an id may hold a text that was forgotten
        in_suite = {stored_as(each.id): each.id for each in self._cycles.plan.suite.canaries}
        canaries = [in_suite.get(canary, canary) for canary in canaries]
        try:
            summary = self._keep(self._cycles.again(name, canaries, each, left).run(self._progress))
        except Exception as error:  # the cycle itself must still be checked
            self.notes.append(f"Warning: a retest failed. {cause_of(error)}")
            return None
        cycle = summary.cycle
        with store.writing():
            if store.epochs.bet(self.runs[0].cycle):  # by another check, and without this retest
                store.cycles.update(cycle := replace(cycle, partial=True))
        return None if cycle.partial else cycle


def _close_interrupted_retests(workspace: Workspace) -> None:
    """They were paid for, so they are kept. As they are partial, they are no evidence."""
    store = workspace.store
    for cycle in store.cycles.in_state("running"):
        if cycle.retest_of:
            with store.writing():
                records = store.records.of(cycle)
                store_cycle(workspace, replace(cycle, partial=True), records, "closed", time.time())
