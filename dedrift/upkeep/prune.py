"""`prune`, and the retention that `monitor` applies: deleting old answers that nothing needs."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from dedrift.config.monitor import retention_seconds
from dedrift.errors import DedriftError
from dedrift.progress import Progress, silent
from dedrift.project.workspace import STORE_FILE, Workspace, open_workspace
from dedrift.records.cycle import Cycle
from dedrift.upkeep.compact import compact
from dedrift.upkeep.needs import needs_of

_AT_A_TIME = 200  # cycles in a transaction, so that a check never waits long


@dataclass(frozen=True)
class Pruned:
    cycles: int  # that lost their answers, with retests and candidates
    records: int
    signatures_kept: int  # the old cycles that have only their signatures left
    kept: dict[str, int]  # by reason, the old cycles that keep their answers
    freed: int  # bytes; in a dry run, an estimate


class _Cut(NamedTuple):
    cycle: Cycle
    answers: bool  # whether it has any to lose
    frame: bool  # whether that goes too


class _Cuts(NamedTuple):
    cuts: list[_Cut]
    signatures_kept: int
    kept: Counter[str]


def prune(
    directory: Path,
    older_than: str,
    now: float,
    *,
    dry_run: bool = False,
    progress: Progress = silent,
) -> Pruned:
    try:
        before = now - retention_seconds(older_than)
    except ValueError as error:
        raise DedriftError(f"--older-than: {error}.") from error
    with open_workspace(directory) as workspace:
        store, file = workspace.store, directory / STORE_FILE
        with store.reading():
            cuts, signatures_kept, kept = _plan(workspace, before)
            freed = sum(store.records.size(cut.cycle, frame=cut.frame) for cut in cuts)
        if not dry_run:
            size, done = file.stat().st_size, 0
            while batch := _delete_some(workspace, before):
                done += len(batch)
                progress(done, len(cuts))
            if done or store.has_free_pages():  # as after an interruption, or under `monitor`
                compact(store, "The old answers were deleted")
            freed = max(size - file.stat().st_size, 0)
    emptied = [cut.cycle.calls for cut in cuts if cut.answers]
    return Pruned(len(emptied), sum(emptied), signatures_kept, dict(kept), freed)


def apply_retention(workspace: Workspace, now: float) -> int:
    """Returns how many cycles lost their answers. New cycles take the space that is freed."""
    keep = workspace.config.monitor.keep
    cuts = _delete_some(workspace, now - retention_seconds(keep)) if keep else []
    return sum(cut.answers for cut in cuts)


def _delete_some(workspace: Workspace, before: float) -> list[_Cut]:
    """It plans under the lock, since a cycle may have become golden a moment ago."""
    with workspace.store.writing():
        cuts = _plan(workspace, before).cuts[:_AT_A_TIME]
        for cycle, _, frame in cuts:
            if not frame:
                workspace.keep_frame(cycle)
            workspace.store.records.prune(cycle, frame=frame)
    return cuts


def _plan(workspace: Workspace, before: float) -> _Cuts:
    cycles = workspace.store.cycles
    cuts, signatures_kept, kept = [], 0, Counter[str]()
    if old := cycles.prunable(before):
        needs = needs_of(workspace)
    for cycle in old:
        name, answers = cycle.retest_of or cycle.id, not cycles.is_pruned(cycle)
        if answers and name in needs.answers:
            kept[needs.answers[name]] += 1
            continue
        frame = name not in needs.frames and name not in needs.answers
        signatures_kept += not frame
        if answers or frame:
            cuts.append(_Cut(cycle, answers, frame))
    return _Cuts(cuts, signatures_kept, kept)
