"""`check`, and its read-only relative `replay`."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

from dedrift.config import Inference
from dedrift.incidents.coverage import USUAL_GAP_CYCLES, failed_run, overtaken, staleness
from dedrift.incidents.tracker import Tracker
from dedrift.incidents.verdict import CheckResult, Reason
from dedrift.incidents.watch import Watch
from dedrift.incidents.watch_anytime import AnytimeWatch
from dedrift.incidents.watch_fixed import FixedWatch
from dedrift.progress import Progress, silent
from dedrift.workflows import notify
from dedrift.workflows.session import Session
from dedrift.workflows.workspace import Workspace, open_workspace


def check(
    directory: Path, inference: Inference | None, now: float, progress: Progress = silent
) -> CheckResult:
    with open_workspace(directory) as workspace:
        workspace.refresh(progress)
        with workspace.store.writing():
            session = Session(workspace, inference or workspace.config.detection.inference)
            result = session.save(session.evaluate(progress), now)
            result = replace(result, reasons=(*result.reasons, *stale_feed(workspace, now)))
            notify.enqueue(workspace, result)
        return replace(result, undelivered=tuple(notify.deliver(workspace)))


def stale_feed(workspace: Workspace, now: float) -> list[Reason]:
    """Why the newest cycle may not speak for the agent as it is now."""
    if failure := workspace.store.failed_run():
        return [failed_run(*failure)]
    cycles = workspace.store.cycles
    last = cycles.last_stored()
    if last is None:
        return []
    recent = list(islice(cycles.backwards(), USUAL_GAP_CYCLES))
    stale = staleness(recent, now - last.stored_at, workspace.config.detection.stale_after)
    return stale or (overtaken(recent[0], cycles.arrivals_since(recent[0])) if recent else [])


def replay(
    directory: Path, inference: Inference | None, progress: Progress = silent
) -> Iterator[CheckResult]:
    """It holds no lock, since its reader may be slow: closed cycles never change."""
    with open_workspace(directory) as workspace:
        config, reference = workspace.config, workspace.require_reference()
        tracker = Tracker(inference or config.detection.inference, workspace, (), 1)
        watch: Watch
        if tracker.inference == "anytime":
            watch = AnytimeWatch(config, reference, tracker, workspace.signatures)
        else:
            watch = FixedWatch(config, reference, tracker)
        cycles = list(filter(reference.follows_baseline, workspace.store.cycles.history()))
        for done, cycle in enumerate(cycles, 1):
            watch.advance(cycle)
            yield watch.result(cycle)
            progress(done, len(cycles))
