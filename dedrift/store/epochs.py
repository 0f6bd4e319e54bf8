"""Epochs, the state of their e-processes, and the ledger of bets."""

import json
import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass

from dedrift.baseline.grant import Epoch
from dedrift.engines.anytime import Wealth
from dedrift.records.cycle import Cycle
from dedrift.store.codec import pack, pack_json, unpack, unpack_json
from dedrift.verdict.watch_anytime import Bet


@dataclass(frozen=True)
class Epochs:
    db: sqlite3.Connection

    def _select(self, clause: str) -> list[Epoch]:
        rows = self.db.execute(f"SELECT number, after, cause, terms FROM epochs {clause}")
        return [
            Epoch(number, after, cause, json.loads(terms)) for number, after, cause, terms in rows
        ]

    def all(self) -> list[Epoch]:
        return self._select("ORDER BY number")

    def current(self) -> Epoch | None:
        return next(iter(self._select("ORDER BY number DESC LIMIT 1")), None)

    def add(self, epoch: Epoch) -> None:
        self.drop_monitor()
        self.db.execute(
            "INSERT INTO epochs (number, after, cause, terms) VALUES (?, ?, ?, ?)",
            (epoch.number, epoch.after, epoch.cause, json.dumps(epoch.terms)),
        )

    def announce(self) -> list[Epoch]:
        """The epochs that no check has told of yet, each once."""
        untold = self._select("WHERE NOT announced ORDER BY number")
        self.db.execute("UPDATE epochs SET announced = 1 WHERE NOT announced")
        return untold

    def monitor(self) -> bytes | None:
        """The state of the current epoch's e-processes, once it has made a bet."""
        row = self.db.execute("SELECT monitor FROM epochs ORDER BY number DESC LIMIT 1").fetchone()
        return unpack(row[0]) if row and row[0] else None

    def drop_monitor(self) -> None:
        """The next check gathers the evidence again, from the stored cycles."""
        self.db.execute("UPDATE epochs SET monitor = NULL WHERE monitor IS NOT NULL")

    def put_monitor(self, state: bytes) -> None:
        self.db.execute(
            "UPDATE epochs SET monitor = ? WHERE number = (SELECT max(number) FROM epochs)",
            (pack(state),),
        )

    def enter(self, bets: Iterable[Bet]) -> None:
        """Add to the ledger, whose key refuses a second bet on any cycle."""
        self.db.executemany(
            "INSERT INTO ledger (cycle, epoch, verdict, wealth) VALUES (?, ?, ?, ?)",
            (
                (bet.cycle.position[1], bet.epoch, bet.verdict, pack_json(bet.wealth))
                for bet in bets
            ),
        )

    def bet(self, cycle: Cycle) -> Bet | None:
        row = self.db.execute(
            "SELECT epoch, verdict, wealth FROM ledger WHERE cycle = ?", (cycle.position[1],)
        ).fetchone()
        if row is None:
            return None
        return Bet(cycle, row[0], row[1], tuple(map(Wealth._make, unpack_json(row[2]))))
