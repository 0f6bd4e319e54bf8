"""Whether the newest cycle speaks for the agent as it is now."""

from itertools import islice
from typing import NamedTuple

from dedrift.baseline.carriers import STILL_SHOWN, footprint, shown
from dedrift.baseline.finding import Finding
from dedrift.engines.fixed import battery
from dedrift.project.arrival import FAILED_RUN
from dedrift.project.workspace import Workspace
from dedrift.records.cycle import Cycle
from dedrift.store import Store
from dedrift.store.meta import MetaKey
from dedrift.text import counted, listed
from dedrift.verdict.coverage import (
    CADENCE_CYCLES,
    failed_run,
    late_change,
    overtaken,
    staleness,
)
from dedrift.verdict.result import CheckResult, Reason
from dedrift.verdict.rules import broken_rules


class Lost(NamedTuple):
    """Open incidents that a restored backup did not have."""

    incidents: tuple[str, ...] = ()
    restored: str | None = None  # the backup's newest cycle


class _Ahead(NamedTuple):
    stored_at: float | None = None
    seen: float = 0


LOST_BY_RESTORING = MetaKey("incidents lost by restoring", Lost, Lost())
LOST_FINDINGS = MetaKey[list[Finding]]("findings lost by restoring", list[Finding], [])
_AHEAD = MetaKey("first sight of a cycle from the future", _Ahead, _Ahead())
_STALLED_AT = MetaKey("last cycle before a stale feed", str, "")
_CYCLES_AFTER_RESTORING = 4


def feed_doubts(workspace: Workspace, now: float) -> list[Reason]:
    return [*_silence(workspace, now), *after_restoring(workspace.store)]


def _silence(workspace: Workspace, now: float) -> list[Reason]:
    if failure := workspace.store.load(FAILED_RUN):
        return [failed_run(*failure)]
    cycles = workspace.store.cycles
    last, newest = cycles.last_stored(), cycles.newest()
    if last is None:
        return []
    if newest and (passed_over := _passed_over(workspace, last, newest)):
        return passed_over
    recent = list(islice(cycles.backwards(), CADENCE_CYCLES))
    idle = now - _arrival(workspace, _last_news(last, newest), now)
    stalled_at = workspace.store.load(_STALLED_AT)
    return staleness(recent, idle, workspace.config.detection.stale_after, stalled_at)


def _last_news(last: Cycle, newest: Cycle | None) -> Cycle:
    """The cycle that was stored last, unless it only fills in the past."""
    return newest if newest and last.position < newest.position else last


def note_stall(store: Store, result: CheckResult) -> None:
    if result.cycle and any(reason.kind == "stale" for reason in result.reasons):
        store.keep(_STALLED_AT, result.cycle.id)


def note_clock(workspace: Workspace, now: float) -> None:
    """A cycle that was stored while the clock was ahead must still grow stale."""
    cycles = workspace.store.cycles
    last = (stored := cycles.last_stored()) and _last_news(stored, cycles.newest())
    if last and last.stored_at > now:
        workspace.store.keep(_AHEAD, _Ahead(last.stored_at, _arrival(workspace, last, now)))


def _arrival(workspace: Workspace, last: Cycle, now: float) -> float:
    if last.stored_at <= now:
        return last.stored_at
    stored_at, seen = workspace.store.load(_AHEAD)
    return min(now, seen) if stored_at == last.stored_at else now


def _passed_over(workspace: Workspace, last: Cycle, newest: Cycle) -> list[Reason]:
    """The last import may be a backfill, or the newest answers under a wrong date. Look at it."""
    if last.stored_at == newest.stored_at:
        return []
    cycles = workspace.store.cycles
    if misdated := overtaken(newest, cycles.arrivals_since(newest)):
        return misdated
    late = cycles.stored_with(last)
    if late is None or late.id == newest.id or workspace.reference() is None:
        return []
    baseline, frame = workspace.latest_reference().baseline, workspace.frame(late)
    if any(late.id in grant.cycles for grant in baseline.grants):
        return []
    table = baseline.table(late.id, frame)
    found = len(table.canary) and battery(baseline.golden, [], [table], workspace.config).findings
    changed = found or late.outage or broken_rules(late.id, frame)
    return [late_change(late, newest)] if changed else []


def after_restoring(store: Store) -> list[Reason]:
    """An older backup knows nothing of a break that was open. That is no recovery."""
    names, restored = store.load(LOST_BY_RESTORING)
    if not names:
        return []
    newest = islice(store.cycles.backwards(), _CYCLES_AFTER_RESTORING)
    since = [*(cycle.id for cycle in newest), None]
    wanted = _CYCLES_AFTER_RESTORING - since.index(restored if restored in since else None)
    if not wanted and not store.load(LOST_FINDINGS):
        return []
    message = f"The store was restored from a backup that predates {listed(names)}, not yet over."
    step = f"It takes {counted(wanted, 'more cycle')} to tell again."
    return [Reason("restored", message, step if wanted else "Its change still shows.")]


def follow_lost_findings(workspace: Workspace) -> None:
    """Each is kept for as long as it shows, and no incident has it again."""
    store = workspace.store
    if not (stored := store.load(LOST_FINDINGS)) or workspace.reference() is None:
        return
    reference, incidents = workspace.latest_reference(), store.incidents.active()
    newest = list(islice(store.cycles.backwards(), _CYCLES_AFTER_RESTORING))
    restored = store.cycles.get(store.load(LOST_BY_RESTORING).restored or "")
    if restored and restored.position >= newest[-1].position:
        return
    told = footprint([finding for incident in incidents for finding in incident.findings])
    tables = list(map(reference.table, newest))

    def stands(finding: Finding) -> bool:
        untold = not footprint([finding]) & told
        return untold and shown(finding, reference.baseline, tables) > STILL_SHOWN

    store.keep(LOST_FINDINGS, list(filter(stands, stored)))
