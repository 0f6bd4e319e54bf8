"""Cycles: their order, their state, and their summaries."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from dedrift.records.cycle import RETEST, Cycle, CycleState, Position

_SELECT = (
    "SELECT id, at, seq, ts, stored_at, state, partial, candidate, calls, failed, stack, suite"
    " FROM cycles"
)
_FINISHED = "NOT candidate AND state IN ('open', 'closed')"
_READABLE = (
    "(NOT pruned OR EXISTS"
    " (SELECT 1 FROM frames WHERE frames.cycle = seq AND extractor = todays_extractor()))"
)
_USABLE = f"{_FINISHED} AND {_READABLE}"
_PAGE = 64


def _cycle(row: tuple[Any, ...]) -> Cycle:
    name, at, seq, ts, stored_at, state, partial, candidate, calls, failed, stack, suite = row
    flags = bool(partial), bool(candidate)
    stack = json.loads(stack)
    return Cycle(name, (at, seq), ts, stored_at, state, *flags, calls, failed, stack, suite)


@dataclass(frozen=True)
class Cycles:
    """The history is the usable cycles: not candidates, and neither running nor held.

    A pruned cycle has lost its answers. It stays in the history while it has a frame that today's
    extractor made, and after that it is found only by its name.
    """

    db: sqlite3.Connection

    def _select(self, clause: str, *values: object) -> list[Cycle]:
        return [_cycle(row) for row in self.db.execute(f"{_SELECT} {clause}", values)]

    def _one(self, clause: str, *values: object) -> Cycle | None:
        return next(iter(self._select(f"{clause} LIMIT 1", *values)), None)

    def get(self, name: str) -> Cycle | None:
        return self._one("WHERE id = ?", name)

    def everything(self) -> list[Cycle]:
        return self._select("ORDER BY at, seq")

    def finished(self) -> list[Cycle]:
        """The history, with the cycles that pruning has taken out of it."""
        return self._select(f"WHERE {_FINISHED} ORDER BY at, seq")

    def history(self, limit: int = -1) -> list[Cycle]:
        return self._select(f"WHERE {_USABLE} ORDER BY at, seq LIMIT ?", limit)

    def backwards(self, before: Position = (float("inf"), 0)) -> Iterator[Cycle]:
        """The history, newest first, read only as far as it is consumed."""
        clause = f"WHERE {_USABLE} AND (at, seq) < (?, ?) ORDER BY at DESC, seq DESC LIMIT ?"
        size = 4
        while page := self._select(clause, *before, size):
            yield from page
            before, size = page[-1].position, _PAGE

    def newest(self) -> Cycle | None:
        return next(self.backwards(), None)

    def last_stored(self) -> Cycle | None:
        """The cycle that took records last, by their order of arrival and not by the clock."""
        return self._one(
            "JOIN records ON cycle = seq WHERE part = (SELECT part FROM records CROSS JOIN cycles"
            " ON cycle = seq WHERE NOT candidate AND calls ORDER BY part DESC LIMIT 1)"
        )

    def last_but(self, cycle: Cycle) -> Cycle | None:
        """The last in order among the others, usable or not. Candidates have no place in it."""
        return self._one("WHERE NOT candidate AND id != ? ORDER BY at DESC, seq DESC", cycle.id)

    def arrivals_since(self, cycle: Cycle) -> int:
        """How many imports or runs have added to the history since this cycle was stored."""
        return self._count(
            "SELECT count(DISTINCT stored_at) FROM records CROSS JOIN cycles ON cycle = seq WHERE"
            " part > (SELECT max(part) FROM records WHERE cycle = ?) AND stored_at != ?"
            f" AND {_USABLE}",
            cycle.position[1],
            cycle.stored_at,
        )

    def stored_with(self, cycle: Cycle) -> Cycle | None:
        """The newest of the history that came in the same import or run as this cycle."""
        clause = f"WHERE stored_at = ? AND {_USABLE} ORDER BY +at DESC, seq DESC"
        return self._one(clause, cycle.stored_at)

    def last_settled(self) -> Cycle | None:
        return self._one(f"WHERE NOT awaiting AND {_USABLE} ORDER BY at DESC, seq DESC")

    def _count(self, query: str, *values: object) -> int:
        return int(self.db.execute(query, values).fetchone()[0])

    def awaiting(self, most: int = -1) -> list[Cycle]:
        """The history that anytime mode has neither bet on nor passed over, or its newest part."""
        clause = f"WHERE awaiting AND {_USABLE} ORDER BY at DESC, seq DESC LIMIT ?"
        return self._select(clause, most)[::-1]

    def count_awaiting(self, after: Cycle) -> int:
        query = f"SELECT count(*) FROM cycles WHERE awaiting AND {_USABLE} AND (at, seq) > (?, ?)"
        return self._count(query, *after.position)

    def totals(self) -> tuple[int, int]:
        """The history's cycles and records, without those that were pruned."""
        query = f"SELECT count(*), total(calls) FROM cycles WHERE {_FINISHED} AND NOT pruned"
        cycles, records = self.db.execute(query).fetchone()
        return cycles, int(records)

    def count_pruned(self) -> int:
        return self._count(f"SELECT count(*) FROM cycles WHERE {_FINISHED} AND pruned")

    def aside(self) -> list[Cycle]:
        clause = f"WHERE NOT ({_FINISHED}) AND NOT pruned AND NOT (candidate AND instr(id, ?))"
        return self._select(f"{clause} ORDER BY at, seq", RETEST)

    def retests(self, cycle: Cycle) -> list[Cycle]:
        """Its retests in order, whole or not, by the index of names."""
        start = cycle.id + RETEST
        clause = f"WHERE id > ? AND id < ? AND candidate AND {_READABLE} ORDER BY id"
        return self._select(clause, start, start + ":")

    def is_pruned(self, cycle: Cycle) -> bool:
        return bool(self._count("SELECT total(pruned) FROM cycles WHERE id = ?", cycle.id))

    def prunable(self, before: float) -> list[Cycle]:
        """The cycles, retests and candidates from before this time that still hold anything."""
        return self._select(
            "WHERE at < ? AND state IN ('open', 'closed')"
            " AND (NOT pruned OR seq IN (SELECT cycle FROM frames)) ORDER BY at, seq",
            before,
        )

    def in_state(self, state: CycleState) -> list[Cycle]:
        return self._select("WHERE state != 'closed' AND state = ? ORDER BY at, seq", state)

    def add(self, name: str, state: CycleState, now: float, *, candidate: bool = False) -> Cycle:
        """A new, empty cycle. Until it has a time stamp, it comes after all the others."""
        self.db.execute(
            "INSERT INTO cycles (id, at, stored_at, state, candidate, awaiting)"
            " SELECT ?1, max(?2, coalesce(max(at), ?2)), ?2, ?3, ?4, NOT ?4 FROM cycles"
            " WHERE NOT candidate",
            (name, now, state, candidate),
        )
        return self._select("WHERE id = ?", name)[0]

    def update(self, cycle: Cycle) -> None:
        self.db.execute(
            "UPDATE cycles SET at = ?, ts = ?, stored_at = ?, state = ?, partial = ?, calls = ?,"
            " failed = ?, stack = ?, suite = ? WHERE id = ?",
            (
                *(cycle.position[0], cycle.ts, cycle.stored_at, cycle.state, cycle.partial),
                *(cycle.calls, cycle.failed, json.dumps(cycle.stack), cycle.suite, cycle.id),
            ),
        )

    def remove(self, cycle: Cycle) -> None:
        self.db.execute("DELETE FROM cycles WHERE id = ?", (cycle.id,))

    def set_state(self, names: Iterable[str], state: CycleState) -> None:
        self.db.executemany(
            "UPDATE cycles SET state = ?1 WHERE id = ?2 AND state != ?1",
            ((state, name) for name in names),
        )

    def settle(self, cycles: Iterable[Cycle]) -> None:
        """Anytime mode is done with these."""
        self.db.executemany(
            "UPDATE cycles SET awaiting = 0 WHERE id = ?", ((cycle.id,) for cycle in cycles)
        )
