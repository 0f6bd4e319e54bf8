"""What each cycle holds: its records, and the frame of signatures computed from them."""

import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass

from dedrift.records.cycle import Cycle
from dedrift.records.record import Record
from dedrift.signatures.frame import Frame
from dedrift.store.codec import pack_frame, pack_json, unpack_frame, unpack_json


@dataclass(frozen=True)
class Records:
    db: sqlite3.Connection

    def of(self, cycle: Cycle) -> list[Record]:
        parts = self.db.execute(
            "SELECT body FROM records WHERE cycle = ? ORDER BY part", (cycle.position[1],)
        )
        return [record for (body,) in parts.fetchall() for record in unpack_json(body)]

    def append(self, cycle: Cycle, records: Sequence[Record]) -> None:
        self.db.execute(
            "INSERT INTO records (cycle, body) VALUES (?, ?)",
            (cycle.position[1], pack_json(records)),
        )

    def replace(self, cycle: Cycle, records: Sequence[Record]) -> None:
        """Keep exactly these, as one part: a cycle compresses far better whole."""
        self.db.execute("DELETE FROM records WHERE cycle = ?", (cycle.position[1],))
        self.append(cycle, records)

    def extractor_of(self, cycle: Cycle) -> str:
        """What made the cycle's frame. Empty if it has none."""
        query = "SELECT extractor FROM frames WHERE cycle = ?"
        row = self.db.execute(query, (cycle.position[1],)).fetchone()
        return str(row[0]) if row else ""

    def frame(self, cycle: Cycle, extractor: str) -> Frame | None:
        """The cycle's frame, if this extractor made it."""
        row = self.db.execute(
            "SELECT body FROM frames WHERE cycle = ? AND extractor = ?",
            (cycle.position[1], extractor),
        ).fetchone()
        return unpack_frame(row[0]) if row else None

    def put_frame(self, cycle: Cycle, extractor: str, frame: Frame | bytes) -> None:
        self.db.execute(
            "INSERT OR REPLACE INTO frames VALUES (?, ?, ?)",
            (
                cycle.position[1],
                extractor,
                frame if isinstance(frame, bytes) else pack_frame(frame),
            ),
        )

    def size(self, cycle: Cycle, *, frame: bool) -> int:
        """The bytes of its records, with or without those of its frame."""
        query = "SELECT total(length(body)) FROM {} WHERE cycle = ?"
        tables = ("records", "frames") if frame else ("records",)
        sums = (self.db.execute(query.format(table), (cycle.position[1],)) for table in tables)
        return int(sum(each.fetchone()[0] for each in sums))

    def prune(self, cycle: Cycle, *, frame: bool) -> None:
        """Delete its records, with or without its frame. Its row stays, since much refers to it."""
        key = (cycle.position[1],)
        self.db.execute("DELETE FROM records WHERE cycle = ?", key)
        self.db.execute("UPDATE cycles SET pruned = 1, state = 'closed' WHERE seq = ?", key)
        if frame:
            self.db.execute("DELETE FROM frames WHERE cycle = ?", key)
            self.db.execute("UPDATE cycles SET awaiting = 0 WHERE seq = ?", key)
