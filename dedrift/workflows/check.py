"""`check`, and its read-only relatives `replay` and `compare`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from dedrift.baseline.golden import Baseline
from dedrift.config import Inference
from dedrift.errors import DedriftError
from dedrift.incidents.compare import compare_cycles
from dedrift.incidents.coverage import USUAL_GAP_CYCLES, overtaken, staleness
from dedrift.incidents.tracker import Tracker
from dedrift.incidents.verdict import CheckResult, Comparison, Reason
from dedrift.incidents.watch import Watch
from dedrift.incidents.watch_anytime import AnytimeWatch
from dedrift.incidents.watch_fixed import FixedWatch
from dedrift.progress import Progress, silent
from dedrift.records.cycle import Cycle
from dedrift.workflows import notify
from dedrift.workflows.session import Session
from dedrift.workflows.workspace import Workspace, open_workspace

BASELINE = "baseline"  # what `compare` calls the golden cycles
CycleNames = str | Sequence[str]  # a cycle, a candidate, or several: in a list, or with commas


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


def compare(directory: Path, before: CycleNames, after: CycleNames) -> Comparison:
    with open_workspace(directory) as workspace, workspace.store.reading():
        current = _cycles(workspace, after)
        if before == BASELINE and not workspace.store.cycles.get(BASELINE):
            baseline = workspace.latest_reference().baseline
        else:
            frames = {cycle.id: workspace.frame(cycle) for cycle in _cycles(workspace, before)}
            baseline = Baseline.of(frames, workspace.config.signatures.ignore)
        golden = [workspace.cycle(table.cycle) for table in baseline.golden.tables]
        if all(cycle.outage for cycle in golden):
            raise DedriftError(
                f"Most calls of {golden[0].id!r} failed: it cannot be the reference."
            )
        if shared := {cycle.id for cycle in golden}.intersection(c.id for c in current):
            raise DedriftError(f"Cycle {min(shared)!r} is on both sides of the comparison.")
        frames = {cycle.id: workspace.frame(cycle) for cycle in current}
        return compare_cycles(baseline, golden[-1], current, frames, workspace.config)


def _cycles(workspace: Workspace, names: CycleNames) -> list[Cycle]:
    if isinstance(names, str):
        whole = workspace.store.cycles.get(names)
        names = [names] if whole else [name.strip() for name in names.split(",")]
    cycles = sorted(map(workspace.cycle, set(names)), key=lambda cycle: cycle.position)
    for cycle in cycles:
        if cycle.state == "running":
            raise DedriftError(f"Cycle {cycle.id!r} is unfinished. Run `dedrift canary run` again.")
    if not cycles:
        raise DedriftError("Name at least one cycle on each side.")
    return cycles
