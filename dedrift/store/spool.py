"""A waiting room for an import, so that any order of rows is regrouped in bounded memory."""

import pickle
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, groupby, islice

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
        self.stored = {name for (name,) in db.execute("SELECT id FROM cycles")}
        """The cycles that the store had at the start."""
        db.execute("PRAGMA temp.page_size = 32768")
        db.execute("CREATE TEMP TABLE spool_frames (cycle, size, body, PRIMARY KEY (cycle, size))")
        db.execute("CREATE TEMP TABLE spool (cycle INTEGER, source INTEGER, body BLOB)")
        db.execute("CREATE INDEX temp.spool_by_cycle ON spool (cycle)")

    def add(self, source: Iterable[Placed], met: Callable[[str], None]) -> None:
        """`met` is told each cycle, once its first run of rows has ended."""
        self._sources += 1
        with transaction(self.db, write=False):  # only the temporary tables are written
            self.db.executemany("INSERT INTO spool VALUES (?, ?, ?)", self._batches(source, met))

    def _batches(
        self, source: Iterable[Placed], met: Callable[[str], None]
    ) -> Iterator[tuple[int, int, bytes]]:
        """Neighbours share most of their keys and values, so they are packed together."""
        most = 1
        for name, run in groupby(source, lambda placed: placed[1]["cycle_id"]):
            is_new = name not in self.cycles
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
            if is_new:
                met(name)

    def size(self, name: str) -> int:
        """In bytes. It grows with every record."""
        return self._sizes[self.cycles[name]]

    def _rows(self, name: str) -> list[tuple[int, bytes]]:
        query = "SELECT source, body FROM spool WHERE cycle = ? ORDER BY rowid"
        return self.db.execute(query, (self.cycles[name],)).fetchall()

    def bodies(self, name: str) -> list[bytes]:
        """A cycle's records, as `unspooled` reads them."""
        return [body for _, body in self._rows(name)]

    def files(self, name: str) -> list[list[Placed]]:
        """A cycle's records from each source."""
        sources = groupby(self._rows(name), lambda row: row[0])
        return [unspooled(body for _, body in rows) for _, rows in sources]

    def keep_frame(self, name: str, size: int, frame: bytes) -> None:
        """The signatures of a cycle, from when it had this size."""
        values = self.cycles[name], size, frame
        self.db.execute("INSERT INTO spool_frames VALUES (?, ?, ?)", values)

    def frame(self, name: str) -> bytes | None:
        """Those of all its records, if they were kept."""
        query = "SELECT body FROM spool_frames WHERE cycle = ? AND size = ?"
        row = self.db.execute(query, (self.cycles[name], self.size(name))).fetchone()
        return bytes(row[0]) if row else None


def unspooled(bodies: Iterable[bytes]) -> list[Placed]:
    return list(chain.from_iterable(map(pickle.loads, bodies)))
