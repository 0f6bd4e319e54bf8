"""What each cycle holds: its records, and the frame of signatures computed from them."""

import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass

from dedrift.records.cycle import Cycle
from dedrift.records.record import Record
from dedrift.records.secrets import Masker
from dedrift.signatures.frame import Frame
from dedrift.store.codec import pack_frame, pack_json, unpack_frame, unpack_json


@dataclass(frozen=True)
class Records:
    db: sqlite3.Connection

    def of(self, cycle: Cycle) -> list[Record]:
        parts = self.db.execute(
            "SELECT body, part <= (SELECT value + 0 FROM meta WHERE key = 'last part of format 1')"
            " FROM records WHERE cycle = ? ORDER BY part",
            (cycle.position[1],),
        )
        records: list[Record] = []
        for body, old in parts.fetchall():  # format 1 masked less on arrival
            records += map(Masker().record, unpack_json(body)) if old else unpack_json(body)
        return records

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
        """The cycles whose frame another extractor made."""
        rows = self.db.execute(
            "SELECT id FROM frames JOIN cycles ON seq = cycle WHERE extractor != ?", (extractor,)
        )
        return [name for (name,) in rows]
