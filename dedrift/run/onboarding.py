"""The first cycles of `monitor`, up to the baseline that it sets by itself."""

import time
from collections.abc import Iterator
from dataclasses import replace

from dedrift.agents.summary import problem
from dedrift.baseline.reference import WARM_UP_CYCLES
from dedrift.check.baseline import freeze
from dedrift.check.held_back import MEND, why_they_fail
from dedrift.notify import pages as notify
from dedrift.project.watched import was_watched
from dedrift.project.workspace import BEGUN_UNASKED, Workspace
from dedrift.records.cycle import Cycle
from dedrift.run.retests import Retests
from dedrift.run.vetting import Vetting, vet
from dedrift.text import listed
from dedrift.verdict.coverage import NO_BASELINE, NO_CYCLE
from dedrift.verdict.result import CheckResult, Reason

_LOST = Reason(
    "no_baseline",
    "This project had a baseline, and its store was lost, so `monitor` does not choose another.",
    "Run `dedrift restore FILE` or, if today's answers are right, `dedrift baseline set --last 3`.",
)
_COLLECTING = NO_BASELINE._replace(next_step="`dedrift monitor` sets it by itself.")
_JUST_SET = NO_CYCLE._replace(next_step="The next one is the first to be watched.")


class Onboarding:
    def __init__(self) -> None:
        self.remarks: list[str] = []  # if the baseline was set
        self.warnings: list[str] = []
        self._waiting: list[Reason] = []  # why there is no baseline, if this run has looked

    def advance(self, workspace: Workspace, retests: Retests) -> None:
        """After a cycle: set the baseline, if there is none and some cycles are fit for it."""
        if workspace.store.baselines.current():
            return
        if was_watched(workspace):
            self._waiting = [_LOST]
        else:
            self._try_to_set(workspace, retests)

    def _try_to_set(self, workspace: Workspace, retests: Retests) -> None:
        store = workspace.store
        workspace.refresh()
        found = retests.settle(lambda: vet(workspace, _judged(workspace), workspace.retests))
        with store.writing():
            store.keep(BEGUN_UNASKED, True)
            if not found.ready:
                self._waiting = _why_not(workspace, found)
            elif not store.baselines.current():
                reason = "the first cycles in which no canary mostly failed"
                frozen = freeze(workspace, found.cycles, reason, "dedrift monitor", time.time())
                self.remarks = [f"The baseline is set: {listed([c.id for c in found.cycles])}."]
                self.warnings = [f"Warning: {warning}" for warning in frozen.warnings]
                notify.tell_of_first_baseline(workspace, [*self.remarks, *self.warnings])

    def explained(self, result: CheckResult) -> CheckResult:
        """The check's own advice is for someone who sets the baseline by hand."""
        reasons = list(result.reasons)
        if self._waiting:
            reasons = [*self._waiting, *(r for r in reasons if r.kind != "no_baseline")]
        instead = {NO_BASELINE: _COLLECTING, NO_CYCLE: _JUST_SET if self.remarks else NO_CYCLE}
        return replace(result, reasons=tuple(instead.get(reason, reason) for reason in reasons))


def _judged(workspace: Workspace) -> Iterator[Cycle]:
    """The history, without the cycles whose judge was down: their failures would not show."""
    store = workspace.store
    return (c for c in store.cycles.history() if not problem(c, store.records.of(c)))


def _why_not(workspace: Workspace, found: Vetting) -> list[Reason]:
    if not found.unfit:
        message = (
            f"There is no baseline yet: {len(found.cycles)} of {WARM_UP_CYCLES} cycles so far."
        )
        return [_COLLECTING._replace(message=message)]
    step = f"It follows by itself after three good cycles. {MEND}"
    causes = why_they_fail(workspace, found.cycles, found.broken or found.unfit)
    if found.broken:
        message = f"The baseline is held back, as most calls fail for {listed(found.broken)}."
        waiting = NO_BASELINE._replace(next_step="Nothing is being watched.")
        return [waiting, Reason("missing", message, step), *causes]  # the second is paged
    message = f"There is no baseline yet: too many calls have failed for {listed(found.unfit)}."
    return [Reason("no_baseline", message, f"That may be chance. {step}"), *causes]
