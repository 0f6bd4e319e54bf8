"""The grants that make up the baseline. None is ever deleted."""

import json
import sqlite3
from dataclasses import dataclass

from dedrift.baseline.grant import Grant


@dataclass(frozen=True)
class Baselines:
    db: sqlite3.Connection

    def _select(self, clause: str) -> list[Grant]:
        rows = self.db.execute(
            f"SELECT kind, cycles, covers, reason, who, at FROM grants {clause} ORDER BY id"
        )
        return [
            Grant(kind, tuple(json.loads(cycles)), json.loads(covers), *rest)
            for kind, cycles, covers, *rest in rows
        ]

    def current(self) -> list[Grant]:
        """The latest `set`, and what has been granted since."""
        return self._select(
            "WHERE NOT revoked AND id >= (SELECT max(id) FROM grants WHERE kind = 'set')"
        )

    def earlier(self) -> list[Grant]:
        return self._select(
            "WHERE kind = 'set' AND id < (SELECT max(id) FROM grants WHERE kind = 'set')"
        )

    def add(self, grant: Grant, incident: int | None = None) -> None:
        parts = json.dumps(grant.cycles), json.dumps(grant.covers)
        self.db.execute(
            "INSERT INTO grants (kind, cycles, covers, reason, who, at, incident)"
            " VALUES (?, ?, ?, ?, ?, ?, ?)",
            (grant.kind, *parts, grant.reason, grant.by, grant.at, incident),
        )

    def revoke(self, incident: int) -> None:
        self.db.execute("UPDATE grants SET revoked = 1 WHERE incident = ?", (incident,))
