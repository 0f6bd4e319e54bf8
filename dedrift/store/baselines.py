"""The grants that make up the baseline. None is ever deleted."""

import json
import sqlite3
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from dedrift.baseline.grant import Grant


@dataclass(frozen=True)
class Baselines:
    db: sqlite3.Connection

    def _select(self, clause: str) -> list[Grant]:
        rows = self.db.execute(
            f"SELECT kind, cycles, covers, reason, who, at, incident, release FROM grants {clause}"
            " ORDER BY id"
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

    def revision(self) -> int:
        """It rises with every change to the baseline."""
        return int(self.db.execute("SELECT count(*) + total(revoked) FROM grants").fetchone()[0])

    def add(self, grant: Grant) -> None:
        parts = json.dumps(grant.cycles), json.dumps(grant.covers)
        self.db.execute(
            "INSERT INTO grants (kind, cycles, covers, reason, who, at, incident, release)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            (grant.kind, *parts, grant.reason, grant.by, grant.at, grant.incident, grant.release),
        )

    def revoke(self, incident: int, canaries: Collection[str]) -> None:
        """Take back an acceptance. Its canaries, if they joined since, did so on its strength."""
        joins = self.db.execute(
            "SELECT id, covers FROM grants WHERE kind = 'join' AND id >"
            " (SELECT min(id) FROM grants WHERE incident = ? AND NOT revoked)",
            (incident,),
        ).fetchall()
        self.db.executemany(
            "UPDATE grants SET revoked = 1 WHERE id = ?",
            [(n,) for n, covers in joins if any(name in canaries for name in json.loads(covers))],
        )
        self.db.execute("UPDATE grants SET revoked = 1 WHERE incident = ?", (incident,))

    def revoke_release(self, cycle: str) -> None:
        self.db.execute("UPDATE grants SET revoked = 1 WHERE release = ?", (cycle,))

    def rename(self, names: Mapping[str, str]) -> None:
        """Give canaries their new ids."""
        for number, covers in self.db.execute("SELECT id, covers FROM grants").fetchall():
            if old := json.loads(covers):
                new = json.dumps({names.get(name, name): themes for name, themes in old.items()})
                self.db.execute("UPDATE grants SET covers = ? WHERE id = ?", (new, number))
