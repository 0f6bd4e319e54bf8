"""All of the SQL."""

import json
import sqlite3
from contextlib import AbstractContextManager
from functools import cached_property
from typing import TYPE_CHECKING, Any

from dedrift.store.baselines import Baselines
from dedrift.store.cycles import Cycles
from dedrift.store.database import transaction
from dedrift.store.outbox import Outbox
from dedrift.store.records import Records
from dedrift.store.spool import Spool

if TYPE_CHECKING:
    from dedrift.store.epochs import Epochs
    from dedrift.store.incidents import Incidents

_FAILED_RUN = "failed run"


class Store:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self.cycles = Cycles(db)
        self.records = Records(db)
        self.baselines = Baselines(db)
        self.outbox = Outbox(db)

    # These two bring in the engines, which an import or an export never needs.

    @cached_property
    def epochs(self) -> "Epochs":
        from dedrift.store.epochs import Epochs

        return Epochs(self._db)

    @cached_property
    def incidents(self) -> "Incidents":
        from dedrift.store.incidents import Incidents

        return Incidents(self._db)

    def reading(self) -> AbstractContextManager[None]:
        """One consistent view. Writers wait for it, so it must not wait for a slow consumer."""
        return transaction(self._db, write=False)

    def writing(self) -> AbstractContextManager[None]:
        return transaction(self._db, write=True)

    def spool(self) -> Spool:
        return Spool(self._db)

    def remember_failed_run(self, cause: str, now: float) -> None:
        """A run left no cycle. It stands, outside the history, until a newer cycle arrives."""
        self.keep(_FAILED_RUN, [cause, now])

    def forget_failed_run(self) -> None:
        self.keep(_FAILED_RUN, None)

    def failed_run(self) -> tuple[str, float] | None:
        """Its cause and its time."""
        stored = self.load(_FAILED_RUN)
        return tuple(stored) if stored else None

    def get(self, key: str) -> str | None:
        row = self._db.execute("SELECT value FROM meta WHERE key = ?", (key,)).fetchone()
        return str(row[0]) if row else None

    def load(self, key: str, default: Any = None) -> Any:
        """A value that `keep` has put there."""
        stored = self.get(key)
        return json.loads(stored) if stored else default

    def keep(self, key: str, value: object) -> None:
        self.put(key, "" if value is None else json.dumps(value))

    def put(self, key: str, value: str) -> None:
        if (self.get(key) or "") != value:
            self._db.execute("INSERT OR REPLACE INTO meta VALUES (?, ?)", (key, value))
