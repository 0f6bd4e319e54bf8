"""The SQLite file: opening it, migrating it, and transactions."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import chain
from pathlib import Path

from dedrift.errors import DedriftError
from dedrift.store.migrations import APPLICATION_ID, MIGRATIONS, VACUUM_DUE

LOCK_WAIT_SECONDS = 900

_DAMAGED = "is damaged. It was left as it is: restore it from a backup."
_UNWRITABLE = "cannot be opened for writing: it, or its directory, is read-only."
_EXPLANATIONS = {  # by SQLite's own message, since Python 3.10 does not expose the code
    "disk is full": "cannot grow: the disk is full. Free some space, and run the command again.",
    "disk I/O error": "hit a disk I/O error; the disk may be full. Nothing stored is lost.",
    "readonly database": _UNWRITABLE,
    "unable to open": _UNWRITABLE,
    "malformed": _DAMAGED,
    "not a database": _DAMAGED,
    "locked": "is held by another process that has not finished. Try again later.",
}


class StoreError(DedriftError):
    """SQLite could not do what was asked."""


class DamagedStoreError(StoreError):
    """The file is there, and cannot be read as a store."""


class DamagedError(sqlite3.DatabaseError):
    """A stored value that cannot be decoded."""

    def __init__(self) -> None:
        super().__init__("a stored value is malformed")


def exists(path: Path) -> bool:
    """An empty file is no store: SQLite would take it for a new one."""
    return path.exists() and path.stat().st_size > 0


def create(path: Path) -> None:
    """An empty file that only its owner can read."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with suppress(FileExistsError):  # closing any handle on it would drop this process's locks
        os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))
    path.chmod(0o600)


@contextmanager
def connect(path: Path) -> Iterator[sqlite3.Connection]:
    """Open the store, creating or migrating it. SQLite's errors come out in plain words."""
    if not exists(path):
        create(path)
    with explained(path), opened(path) as db, ExitStack() as copies:
        try:
            _migrate(db, path)
        except sqlite3.OperationalError as error:
            if _explanation(error) != _UNWRITABLE:
                raise
            yield copies.enter_context(_migrated_copy(db, path))
        else:
            yield db


@contextmanager
def _migrated_copy(db: sqlite3.Connection, path: Path) -> Iterator[sqlite3.Connection]:
    """A read-only store of an older format can still be read."""
    with opened("") as copy:
        db.backup(copy)
        _migrate(copy, path)
        copy.execute("PRAGMA query_only = ON")
        yield copy


@contextmanager
def opened(path: Path | str) -> Iterator[sqlite3.Connection]:
    """Any SQLite file as it is, or a temporary one for an empty name."""
    with closing(sqlite3.connect(path, timeout=LOCK_WAIT_SECONDS, isolation_level=None)) as db:
        db.execute("PRAGMA foreign_keys = ON")
        yield db


@contextmanager
def explained(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        kind = DamagedStoreError if _explanation(error) == _DAMAGED else StoreError
        raise kind(f"The store {path} {_explanation(error)}") from error


def _explanation(error: sqlite3.DatabaseError) -> str:
    known = (text for sign, text in _EXPLANATIONS.items() if sign in str(error))
    return next(known, f"failed: {error}.")


@contextmanager
def transaction(db: sqlite3.Connection, *, write: bool) -> Iterator[None]:
    """All or nothing. A writer takes the lock first, so that writers queue and never deadlock."""
    db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
    try:
        yield
        db.commit()
    finally:
        db.rollback()


def format_of(db: sqlite3.Connection, path: Path) -> int:
    application, version, tables = db.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master)"
        " FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if tables and application != APPLICATION_ID:
        raise DedriftError(f"{path} is another program's database. It was left as it is.")
    if version > len(MIGRATIONS):
        raise DedriftError(
            f"The store {path} was written by a newer version of dedrift (format {version}; this"
            f" one reads up to {len(MIGRATIONS)}). It was left as it is: upgrade dedrift."
        )
    return int(version)


def _migrate(db: sqlite3.Connection, path: Path) -> None:
    if format_of(db, path) < len(MIGRATIONS):
        with transaction(db, write=True):
            for step in chain.from_iterable(MIGRATIONS[format_of(db, path) :]):
                if isinstance(step, str):
                    db.execute(step)
                else:
                    step(db)
            db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
            db.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")
    if db.execute("SELECT 1 FROM meta WHERE key = ?", (VACUUM_DUE,)).fetchall():
        db.execute("VACUUM")  # what was deleted is still in the file's free space
        db.execute("DELETE FROM meta WHERE key = ?", (VACUUM_DUE,))
