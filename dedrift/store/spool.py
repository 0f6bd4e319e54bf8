"""A waiting room for an import, so that any order of rows is regrouped in bounded memory."""

import pickle
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby, islice

from dedrift.errors import DedriftError
from dedrift.records.record import Record
from dedrift.store.database import transaction

Placed = tuple[str, Record]
"""A record, after the place in its file where it stood."""

MAX_CYCLE_BYTES = 256 << 20  # a cycle is held in memory while its signatures are computed
_BATCH_BYTES = 1 << 16
_BATCH_RECORDS = 128


class Spool:
    """Lives in a temporary table, which takes no lock on the store and dies with the process."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db
        self.cycles: dict[str, int] = {}  # in order of first appearance
        self._sources = 0
        self._sizes: defaultdict[int, int] = defaultdict(int)
        db.execute("CREATE TEMP TABLE spool (cycle INTEGER, source INTEGER, body BLOB)")
        db.execute("CREATE INDEX temp.spool_by_cycle ON spool (cycle)")

    def add(self, source: Iterable[Placed]) -> None:
        self._sources += 1
        with transaction(self.db, write=False):  # only the temporary table is written
            self.db.executemany("INSERT INTO spool VALUES (?, ?, ?)", self._batches(source))

    def _batches(self, source: Iterable[Placed]) -> Iterator[tuple[int, int, bytes]]:
        """Neighbours share most of their keys and values, so they are packed together."""
        most = 1
        for name, run in groupby(source, lambda placed: placed[1]["cycle_id"]):
            cycle = self.cycles.setdefault(name, len(self.cycles))
            while batch := list(islice(run, most)):
                body = pickle.dumps(batch)
                self._sizes[cycle] += len(body)
                if self._sizes[cycle] > MAX_CYCLE_BYTES:
                    raise DedriftError(
                        f"{batch[-1][0]}: cycle {name!r} is larger than the limit of"
                        f" {MAX_CYCLE_BYTES >> 20} MiB. Check that cycle_id tells the runs apart."
                    )
                most = min(_BATCH_BYTES * len(batch) // len(body) + 1, _BATCH_RECORDS)
                yield cycle, self._sources, body

    def files(self, name: str) -> list[list[Placed]]:
        """A cycle's records from each source."""
        query = "SELECT source, body FROM spool WHERE cycle = ? ORDER BY rowid"
        sources = groupby(
            self.db.execute(query, (self.cycles[name],)).fetchall(), lambda row: row[0]
        )
        return [[p for _, body in rows for p in pickle.loads(body)] for _, rows in sources]
