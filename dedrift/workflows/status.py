"""Looking at a project: where it stands, and its signature values."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from dedrift.baseline.summary import Grouping, SignatureRow, summarise
from dedrift.incidents.coverage import NO_BASELINE
from dedrift.progress import Progress, silent
from dedrift.render.overview import Status
from dedrift.workflows.check import stale_feed
from dedrift.workflows.workspace import open_workspace


def status(directory: Path, now: float) -> Status:
    with open_workspace(directory) as workspace, workspace.store.reading():
        store, reference = workspace.store, workspace.reference()
        cycles, records = store.cycles.totals()
        awaiting = filter(reference.follows_baseline, store.cycles.awaiting()) if reference else ()
        return Status(
            name=workspace.config.project.name,
            cycles=cycles,
            records=records,
            newest=store.cycles.newest(),
            aside=tuple(store.cycles.aside()),
            baseline=reference.grants[0] if reference else None,
            epoch=store.epochs.current(),
            awaiting=len(list(awaiting)),
            incidents=tuple(store.incidents.active()),
            undelivered=len(store.outbox.waiting()),
            reasons=(*([] if reference else [NO_BASELINE]), *stale_feed(workspace, now)),
        )


def signatures(
    directory: Path, by: Grouping, last: int | None = None, progress: Progress = silent
) -> Iterator[SignatureRow]:
    with open_workspace(directory) as workspace:
        cycles = list(islice(workspace.store.cycles.backwards(), last))[::-1]
        reference = workspace.reference()
        if reference and cycles:
            reference.reach(cycles[-1])
        baseline = reference.baseline if reference else None
        for done, cycle in enumerate(cycles, 1):
            yield from summarise(cycle.id, workspace.frame(cycle), baseline, by)
            progress(done, len(cycles))
