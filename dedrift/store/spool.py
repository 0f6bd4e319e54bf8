"""A waiting room for an import, so that any order of rows is regrouped in bounded memory."""

import pickle
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby

from dedrift.model.errors import DedriftError
from dedrift.model.record import Record

Placed = tuple[str, Record]
"""A record, after the place in its file where it stood."""

MAX_CYCLE_BYTES = 256 << 20  # a cycle is held in memory while its signatures are computed
_BUFFER_BYTES = 4 << 20


class Spool:
    """Lives in a temporary table, which takes no lock on the store and dies with the process."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db
        self.cycles: dict[str, int] = {}
        self._buffer: defaultdict[tuple[int, int], list[bytes]] = defaultdict(list)
        self._size = 0
        self._cycle_sizes: defaultdict[int, int] = defaultdict(int)
        db.execute("CREATE TEMP TABLE spool (cycle INTEGER, source INTEGER, body BLOB)")
        db.execute("CREATE INDEX temp.spool_by_cycle ON spool (cycle)")

    def add(self, source: int, placed: Placed) -> None:
        cycle = self.cycles.setdefault(placed[1]["cycle_id"], len(self.cycles))
        body = pickle.dumps(placed)
        self._buffer[cycle, source].append(body)
        self._size += len(body)
        self._cycle_sizes[cycle] += len(body)
        if self._cycle_sizes[cycle] > MAX_CYCLE_BYTES:
            raise DedriftError(
                f"{placed[0]}: cycle {placed[1]['cycle_id']!r} is larger than the limit of"
                f" {MAX_CYCLE_BYTES >> 20} MiB. Check that cycle_id tells the runs apart."
            )
        if self._size > _BUFFER_BYTES:
            self._flush()

    def _flush(self) -> None:
        rows = ((*key, pickle.dumps(bodies)) for key, bodies in self._buffer.items())
        self.db.executemany("INSERT INTO spool VALUES (?, ?, ?)", rows)
        self._buffer.clear()
        self._size = 0

    def __iter__(self) -> Iterator[tuple[str, list[list[Placed]]]]:
        """Each cycle in order of first appearance, with its records from each source."""
        self._flush()
        for name, cycle in self.cycles.items():
            rows = self.db.execute(
                "SELECT source, body FROM spool WHERE cycle = ? ORDER BY rowid", (cycle,)
            ).fetchall()
            yield (
                name,
                [
                    [pickle.loads(body) for _, part in parts for body in pickle.loads(part)]
                    for _, parts in groupby(rows, key=lambda row: row[0])
                ],
            )
