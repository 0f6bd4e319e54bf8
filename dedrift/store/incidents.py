"""Incidents, and what people did about them."""

import sqlite3
from collections.abc import Iterable
from dataclasses import astuple, dataclass
from functools import cache

from pydantic import TypeAdapter

from dedrift.incidents.incident import Action, Incident
from dedrift.store.codec import pack_json, unpack_json


@cache
def _adapter() -> TypeAdapter[Incident]:
    return TypeAdapter(Incident)


@dataclass(frozen=True)
class Incidents:
    db: sqlite3.Connection

    def _select(self, clause: str, *values: object) -> list[Incident]:
        rows = self.db.execute(f"SELECT body FROM incidents {clause}", values)
        return [_adapter().validate_python(unpack_json(body)) for (body,) in rows]

    def all(self) -> list[Incident]:
        return self._select("ORDER BY number")

    def active(self) -> list[Incident]:
        return self._select("WHERE active ORDER BY number")

    def lately_ended(self) -> list[Incident]:
        return self._select("WHERE NOT active ORDER BY number DESC LIMIT 100")

    def get(self, number: int) -> Incident | None:
        return next(iter(self._select("WHERE number = ?", number)), None)

    def next_number(self) -> int:
        (number,) = self.db.execute("SELECT coalesce(max(number), 0) + 1 FROM incidents").fetchone()
        return int(number)

    def save(self, incidents: Iterable[Incident]) -> None:
        self.db.executemany(
            "INSERT INTO incidents VALUES (?1, ?2, ?3)"
            " ON CONFLICT (number) DO UPDATE SET active = ?2, body = ?3 WHERE body != ?3",
            ((i.number, i.active, pack_json(_adapter().dump_python(i))) for i in incidents),
        )

    def record(self, action: Action) -> None:
        self.db.execute(
            "INSERT INTO actions (incident, kind, reason, who, at) VALUES (?, ?, ?, ?, ?)",
            astuple(action),
        )

    def actions(self) -> list[Action]:
        rows = self.db.execute("SELECT incident, kind, reason, who, at FROM actions ORDER BY id")
        return [Action(*row) for row in rows]
