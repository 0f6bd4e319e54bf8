"""Looking at a project: where it stands, and its signature values."""

from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from dedrift.baseline.summary import Grouping, SignatureRow, summarise
from dedrift.check.feed import feed_doubts
from dedrift.check.session import NOTICES, Session, last_check
from dedrift.errors import DedriftError
from dedrift.notify.page_book import audience
from dedrift.progress import Progress, silent
from dedrift.project.releases import ANNOUNCED
from dedrift.project.workspace import open_workspace
from dedrift.render.overview import Status

_MOST_UNCHECKED = 200


def status(directory: Path, now: float) -> Status:
    """As the last check left it. If something has come since, it is looked at, and not stored."""
    with open_workspace(directory) as workspace, workspace.store.reading():
        store, reference = workspace.store, workspace.reference()
        inference, reasons = last_check(store) or (workspace.config.detection.inference, None)
        incidents, notices = store.incidents.active(), store.load(NOTICES)
        for incident in incidents:
            incident.lapse(now)
        drift = any(incident.state == "open" for incident in incidents)
        if reasons is None:
            result = Session(workspace, inference).evaluate(most=_MOST_UNCHECKED, now=now)
            drift, reasons = result.verdict == "drift", list(result.reasons)
            stored = {incident.number for incident in incidents}
            unstored = [i for i in result.incidents if i.active and i.number not in stored]
        else:
            unstored = []
        reasons += feed_doubts(workspace, now)
        channels = audience(workspace).targets
        cycles, records = store.cycles.totals()
        return Status(
            name=workspace.config.project.name,
            cycles=cycles,
            records=records,
            pruned=store.cycles.count_pruned(),
            newest=store.cycles.newest(),
            aside=tuple(store.cycles.aside()),
            baseline=reference.grants[0] if reference else None,
            pending_release=pending.name if (pending := store.load(ANNOUNCED)) else None,
            epoch=store.epochs.current(),
            awaiting=store.cycles.count_awaiting(reference.last_golden) if reference else 0,
            incidents=tuple(incidents),
            undelivered=sum(to in channels for _, to, _ in store.outbox.waiting()),
            reasons=tuple(reasons),
            verdict="drift" if drift else "inconclusive" if reasons else "ok",
            unchecked=tuple(unstored),
            notices=tuple(notices),
        )


def statuses(directories: Iterable[Path], now: float) -> Iterator[tuple[Path, Status | str]]:
    """Each project's status, or why it has none."""
    for directory in directories:
        try:
            yield directory, status(directory, now)
        except Exception as error:  # whatever is wrong with one project must not hide the others
            expected = isinstance(error, (DedriftError, OSError))
            yield directory, str(error) if expected else f"unexpected {error!r}"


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
