"""What happens to a cycle's records on arrival, whether imported, simulated or run."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from dedrift.project.forgotten import forgetter
from dedrift.project.releases import release_field
from dedrift.project.workspace import Workspace
from dedrift.records.cycle import Cycle, CycleState
from dedrift.records.record import Record
from dedrift.records.stack import stack_of
from dedrift.store.meta import MetaKey


class FailedRun(NamedTuple):
    """A run that left no cycle. It stands, outside the history, until a newer cycle arrives."""

    cause: str
    at: float
    trial: bool = False  # it is the first to fail, and was given another suite, agent or model


FAILED_RUN = MetaKey[FailedRun | None]("failed run", FailedRun | None, None)


def store_cycle(
    workspace: Workspace,
    cycle: Cycle,
    records: Sequence[Record],
    state: CycleState,
    now: float,
    *,
    in_turn: bool = False,
    frame: bytes | None = None,  # their signatures, if they are computed and packed already
) -> Cycle:
    """Keep these as all of the cycle's records, with their summary and their signatures.

    A cycle is placed by its time stamp. One that was `running`, or that comes `in_turn`, goes
    after all the others, whatever the clock said. A retest stays with its cycle.
    """
    if forget := forgetter(workspace.store):
        masked = list(map(forget.cleaned, records))
        records, frame = masked, frame if masked == records else None
    ts = min((record["ts"] for record in records if "ts" in record), default=None)
    at = cycle.position[0] if ts is None else ts
    last = None if cycle.candidate else workspace.store.cycles.last_but(cycle)
    if last and (in_turn or cycle.state == "running") and at <= last.position[0]:
        at = _after(last, cycle, ts)
    if cycle.retest_of and (asked := workspace.store.cycles.get(cycle.retest_of)):
        at = asked.position[0]
    is_newest = not cycle.candidate and (last is None or (at, cycle.position[1]) > last.position)
    if is_newest:
        workspace.store.keep(FAILED_RUN, None)
    cycle = replace(
        cycle,
        position=(at, cycle.position[1]),
        ts=ts,
        stored_at=now,
        state=state,
        calls=len(records),
        failed=sum("errors" in record for record in records),
        stack=stack_of(records) | release_field(workspace.store, cycle, is_newest=is_newest),
        suite=records[-1].get("suite_fingerprint", ""),
    )
    workspace.store.records.replace(cycle, records)
    workspace.store.cycles.update(cycle)
    workspace.extract(cycle, records, frame)
    return cycle


def _after(last: Cycle, cycle: Cycle, ts: float | None) -> float:
    """A place after the last cycle, at the distance that their time stamps give, if any."""
    gap = 0.0 if ts is None or last.ts is None else ts - last.ts
    return last.position[0] + max(gap, 0.0 if cycle.position[1] > last.position[1] else 1e-3)
