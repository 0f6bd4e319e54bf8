"""`check`, and its read-only relative `replay`."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from dedrift.check.feed import (
    LOST_FINDINGS,
    feed_doubts,
    follow_lost_findings,
    note_clock,
    note_stall,
)
from dedrift.check.follow_edits import follow_edits
from dedrift.check.regrade import Regrading, regrade
from dedrift.check.session import Session
from dedrift.config import Inference
from dedrift.errors import DedriftError
from dedrift.incidents.tracker import Tracker
from dedrift.notify import pages as notify
from dedrift.notify.breakdown import close_breakdowns, tell_of_breakdown
from dedrift.notify.delivery import deliver
from dedrift.progress import Progress, silent
from dedrift.project.releases import begun_releases
from dedrift.project.watched import mark_as_watched
from dedrift.project.workspace import Workspace, open_workspace
from dedrift.verdict.result import CheckResult
from dedrift.verdict.watch import Watch
from dedrift.verdict.watch_anytime import AnytimeWatch
from dedrift.verdict.watch_fixed import FixedWatch

Explain = Callable[[CheckResult], CheckResult]
"""May reword the result's reasons, before they are saved and paged."""


def check(
    directory: Path,
    inference: Inference | None,
    now: float,
    progress: Progress = silent,
    explain: Explain = lambda result: result,
) -> CheckResult:
    try:
        with open_workspace(directory) as workspace:
            workspace.refresh(progress)
            follow_edits(workspace)
            mode = inference or workspace.config.detection.inference
            regrading = regrade(workspace, mode)  # it may call the judge, so it holds no lock
            with workspace.store.writing():
                result = _check(workspace, mode, regrading, now, progress, explain)
            mark_as_watched(workspace)
            close_breakdowns(workspace)
            return replace(result, undelivered=tuple(deliver(workspace)))
    except Exception as error:
        undelivered = tell_of_breakdown(directory, error)
        if isinstance(error, DedriftError) and undelivered:
            raise DedriftError(" ".join([str(error), *undelivered])) from error
        raise


def _check(
    workspace: Workspace,
    mode: Inference,
    regrading: Regrading,
    now: float,
    progress: Progress,
    explain: Explain,
) -> CheckResult:
    pages, lost = notify.Pages(workspace), workspace.store.load(LOST_FINDINGS)
    workspace.keep_roster()
    session = Session(workspace, mode)
    result = explain(session.evaluate(progress, now=now))
    for incident in result.incidents:
        incident.judge_note = regrading.note(incident) or incident.judge_note
    result = session.save(replace(result, reasons=(*regrading.reasons, *result.reasons)), now)
    note_clock(workspace, now)
    follow_lost_findings(workspace)
    result = replace(result, reasons=(*result.reasons, *feed_doubts(workspace, now)))
    note_stall(workspace.store, result)
    pages.follow(result, lost)
    return result


def replay(
    directory: Path, inference: Inference | None, progress: Progress = silent
) -> Iterator[CheckResult]:
    """It holds no lock, since its reader may be slow: closed cycles never change."""
    with open_workspace(directory) as workspace:
        config, reference = workspace.config, workspace.require_reference()
        tracker = Tracker(inference or config.detection.inference, workspace)
        watch: Watch
        if tracker.inference == "anytime":
            watch = AnytimeWatch(
                config, reference, tracker, workspace.signatures, retests=workspace.retests
            )
        else:
            watch = FixedWatch(config, reference, tracker)
        watch.releases = begun_releases(workspace.store, None)
        cycles = list(filter(reference.follows_baseline, workspace.store.cycles.history()))
        for done, cycle in enumerate(cycles, 1):
            watch.advance(cycle)
            yield watch.result(cycle)
            progress(done, len(cycles))
