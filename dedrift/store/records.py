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

    def outdated(self, extractor: str) -> list[str]:
        """The cycles whose frame is missing, or was made by another extractor."""
        rows = self.db.execute(
            "SELECT id FROM cycles LEFT JOIN frames ON seq = cycle"
            " WHERE calls AND extractor IS NOT ?",
            (extractor,),
        )
        return [name for (name,) in rows]
