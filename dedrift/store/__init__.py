"""All of the SQL."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from copy import copy
from functools import cached_property
from typing import TYPE_CHECKING

from dedrift.store.baselines import Baselines
from dedrift.store.cycles import Cycles
from dedrift.store.database import transaction
from dedrift.store.meta import MetaKey, T
from dedrift.store.outbox import Outbox
from dedrift.store.records import Records
from dedrift.store.spool import Spool

if TYPE_CHECKING:
    from dedrift.store.epochs import Epochs
    from dedrift.store.incidents import Incidents
    from dedrift.store.texts import Texts


class Store:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self.is_writing = False
        self.extractor = ""
        """Today's, which decides whether the frame that a pruned cycle has kept is of any use."""
        db.create_function("todays_extractor", 0, lambda: self.extractor)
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

    @contextmanager
    def writing(self) -> Iterator[None]:
        with transaction(self._db, write=True):
            self.is_writing = True
            try:
                yield
            finally:
                self.is_writing = False

    def wipe_what_is_deleted(self) -> None:
        """From now until the store is closed."""
        self._db.execute("PRAGMA secure_delete = ON")

    def has_free_pages(self) -> bool:
        return bool(self._db.execute("PRAGMA freelist_count").fetchone()[0])

    def compact(self) -> None:
        """Write the file anew, without what was deleted. It is all or nothing."""
        self._db.execute("VACUUM")

    def texts(self) -> "Texts":
        from dedrift.store.texts import Texts

        return Texts(self._db)

    def spool(self) -> Spool:
        return Spool(self._db)

    def load(self, key: MetaKey[T]) -> T:
        stored = self._text(key.name)
        return key.adapter.validate_python(json.loads(stored)) if stored else copy(key.default)

    def keep(self, key: MetaKey[T], value: T) -> None:
        """The default takes no room, and a value that is there already is not written again."""
        text = "" if value == key.default else json.dumps(key.adapter.dump_python(value))
        if text == self._text(key.name):
            return
        self._db.execute("DELETE FROM meta WHERE key = ?", (key.name,))
        if text:
            self._db.execute("INSERT INTO meta VALUES (?, ?)", (key.name, text))

    def _text(self, name: str) -> str:
        row = self._db.execute("SELECT value FROM meta WHERE key = ?", (name,)).fetchone()
        return str(row[0]) if row else ""
