"""`dedrift export`: the stored records, in the form that `log` reads."""

import sqlite3
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from dedrift.errors import DedriftError
from dedrift.importers.dates import is_ahead
from dedrift.importers.origin import MARKS, CycleMark
from dedrift.progress import Progress, silent
from dedrift.project.workspace import PrunedError, open_workspace
from dedrift.records.cycle import Cycle
from dedrift.records.record import FIELD_ORDER, Record
from dedrift.text import counted, listed
from dedrift.times import iso


def export(
    directory: Path, candidate: str | None = None, progress: Progress = silent
) -> Iterator[dict[str, Any]]:
    """The records of the history and its retests as `log` reads them, or one candidate's.

    Pruned cycles are left out. So is a damaged one, which raises an error after the last record.
    """
    damaged = []
    with open_workspace(directory) as workspace:
        history = (c for c in workspace.store.cycles.everything() if c.retest_of or not c.candidate)
        cycles = [workspace.cycle(candidate)] if candidate else list(history)
        in_turn = not _ordered_by_time([cycle for cycle in cycles if not cycle.retest_of])
        for done, cycle in enumerate(cycles):
            progress(done, len(cycles))
            try:
                records = workspace.store.records.of(cycle)
            except sqlite3.DatabaseError as error:
                if "malformed" not in str(error):
                    raise
                records = []
            if workspace.store.cycles.is_pruned(cycle):
                if candidate:
                    raise PrunedError(cycle)
            elif len(records) < cycle.calls:
                damaged.append(cycle.id)
            yield from (_exported(record, _marks(cycle, in_turn)) for record in records)
    if damaged:
        raise DedriftError(
            f"The store is damaged, and the export lacks {counted(len(damaged), 'cycle')}:"
            f" {listed(damaged, 100)}. All the others are whole. Restore a backup, or log this"
            " export into a new project."
        )


def _ordered_by_time(cycles: Sequence[Cycle]) -> bool:
    """Whether an import would put these in this order by itself."""
    stamps = [cycle.ts for cycle in cycles if cycle.ts is not None]
    ahead = any(is_ahead(cycle.ts, cycle.stored_at) for cycle in cycles if cycle.ts)
    return len(stamps) in (0, len(cycles)) and stamps == sorted(stamps) and not ahead


def _marks(cycle: Cycle, in_turn: bool) -> list[CycleMark]:
    holds: dict[CycleMark, bool] = {
        "held": cycle.state in ("held", "running"),
        "partial": cycle.partial or cycle.state == "running",
        "in_turn": in_turn,
        "round": bool(cycle.retest_of),
    }
    return [mark for mark in holds if holds[mark]]


def _exported(record: Record, marks: list[CycleMark]) -> dict[str, Any]:
    row = {key: value for key in FIELD_ORDER if (value := record.get(key)) is not None}
    if "ts" in record:
        row["ts"] = iso(record["ts"])
    return row | {MARKS: marks} if marks else row
