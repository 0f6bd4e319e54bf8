"""Notifications that are still to be delivered."""

import json
import sqlite3
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Outbox:
    """A target is named by its environment variable, never by its secret URL."""

    db: sqlite3.Connection

    def add(self, target: str, message: dict[str, Any]) -> None:
        self.db.execute(
            "INSERT INTO outbox (target, body) VALUES (?, ?)", (target, json.dumps(message))
        )

    def waiting(self) -> list[tuple[int, str, dict[str, Any]]]:
        rows = self.db.execute("SELECT id, target, body FROM outbox ORDER BY id")
        return [(number, target, json.loads(body)) for number, target, body in rows]

    def replace(self, number: int, message: dict[str, Any]) -> None:
        self.db.execute("UPDATE outbox SET body = ? WHERE id = ?", (json.dumps(message), number))

    def move(self, former: str, target: str) -> None:
        self.db.execute("UPDATE outbox SET target = ? WHERE target = ?", (target, former))

    def remove(self, number: int) -> None:
        self.db.execute("DELETE FROM outbox WHERE id = ?", (number,))
