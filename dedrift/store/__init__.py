"""All of the SQL."""

import sqlite3
from contextlib import AbstractContextManager

from dedrift.store.baselines import Baselines
from dedrift.store.cycles import Cycles
from dedrift.store.database import transaction
from dedrift.store.epochs import Epochs
from dedrift.store.incidents import Incidents
from dedrift.store.outbox import Outbox
from dedrift.store.records import Records
from dedrift.store.spool import Spool


class Store:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self.cycles = Cycles(db)
        self.records = Records(db)
        self.baselines = Baselines(db)
        self.epochs = Epochs(db)
        self.incidents = Incidents(db)
        self.outbox = Outbox(db)

    def reading(self) -> AbstractContextManager[None]:
        """One consistent view. Writers wait for it, so it must not wait for a slow consumer."""
        return transaction(self._db, write=False)

    def writing(self) -> AbstractContextManager[None]:
        return transaction(self._db, write=True)

    def spool(self) -> Spool:
        return Spool(self._db)

    def get(self, key: str) -> str | None:
        row = self._db.execute("SELECT value FROM meta WHERE key = ?", (key,)).fetchone()
        return str(row[0]) if row else None

    def put(self, key: str, value: str) -> None:
        if self.get(key) != value:
            self._db.execute("INSERT OR REPLACE INTO meta VALUES (?, ?)", (key, value))
