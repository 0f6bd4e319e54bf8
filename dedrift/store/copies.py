"""Whole copies of the store, made with SQLite's own locks, so that other commands may run."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import starmap
from pathlib import Path
from typing import NamedTuple

from dedrift.errors import DedriftError
from dedrift.store.codec import unpack
from dedrift.store.database import explained, format_of, opened, transaction
from dedrift.store.migrations import APPLICATION_ID

_PACKED = {
    "records": "body",
    "frames": "body",
    "incidents": "body",
    "ledger": "wealth",
    "epochs": "monitor",
}
_PIECE, _OVERLAP = 1 << 22, 1 << 10  # bytes


def is_store(path: Path) -> bool:
    """By its header alone, so a damaged copy is still known for one."""
    with path.open("rb") as file:
        return file.read(72)[68:] == APPLICATION_ID.to_bytes(4, "big")


def is_continued_by(earlier: Path, later: Path) -> bool:
    """Whether `later` is the same history, with all that `earlier` has. Neither is written to."""
    try:
        old, new = _outline(earlier), _outline(later)
    except sqlite3.DatabaseError:
        return False
    if old.cycles and old.history not in (None, new.history):
        return False

    def is_kept(name: str, stored_at: float) -> bool:
        """Until it is closed, a cycle may take more records, or give way to its retry."""
        if name not in new.cycles:
            return name not in old.closed and old.history is not None
        now = new.cycles[name]
        return now == stored_at or (name not in old.closed and now > stored_at)

    as_long = len(old.cycles) <= len(new.cycles) and old.decisions <= new.decisions
    return as_long and all(starmap(is_kept, old.cycles.items()))


class _Outline(NamedTuple):
    history: tuple[str] | None  # a random name, from format 3 on
    cycles: dict[str, float]  # when each last took records
    closed: set[str]
    decisions: set[float]  # the times of baselines, acknowledgements and the like


def _unchanged(path: Path) -> "closing[sqlite3.Connection]":
    """As `immutable`, since a stray journal must not be played into a backup."""
    return closing(sqlite3.connect(f"{path.resolve().as_uri()}?immutable=1", uri=True))


def _outline(path: Path) -> _Outline:
    with _unchanged(path) as db:
        format_of(db, path)
        cycles = db.execute(
            "SELECT id, stored_at, state FROM cycles WHERE NOT candidate AND state != 'running'"
        ).fetchall()
        return _Outline(
            db.execute("SELECT value FROM meta WHERE key = 'history'").fetchone(),
            {name: stored_at for name, stored_at, _ in cycles},
            {name for name, _, state in cycles if state == "closed"},
            {at for (at,) in db.execute("SELECT at FROM grants UNION SELECT at FROM actions")},
        )


def contents(path: Path) -> Iterator[bytes]:
    """All that a copy holds: each packed value, unpacked, and then the file itself in pieces."""
    with _unchanged(path) as db:
        yield from _unpacked(db)
    with path.open("rb") as file:
        while piece := file.read(_PIECE):
            yield piece + file.peek(_OVERLAP)[:_OVERLAP]


def _unpacked(db: sqlite3.Connection) -> Iterator[bytes]:
    for table, column in _PACKED.items():
        for (value,) in db.execute(f"SELECT {column} FROM {table} WHERE {column} NOTNULL"):
            yield unpack(value)


def copy(source: Path, target: Path) -> None:
    """One consistent view of `source` replaces all of `target`, in one transaction."""
    with (
        explained(source),
        opened(source) as db,
        opened(target) as other,
        transaction(db, write=False),
    ):
        format_of(db, source)
        db.backup(other)


@contextmanager
def swapping(store: Path, kept: Path, source: Path) -> Iterator[None]:
    """Under one lock: copy the store to `kept`, run the block, and put `source` in its place."""
    with explained(store), opened(store) as db:
        db.execute("BEGIN EXCLUSIVE")
        db.execute("PRAGMA locking_mode = EXCLUSIVE")  # so the lock outlasts the transaction
        db.commit()
        format_of(db, store)
        with opened(kept) as old:
            db.backup(old)
        yield
        with opened(source) as new:
            new.backup(db)


def verify(path: Path, name: Path) -> None:
    """Refuse a file that is not a whole store. `name` is what the user calls it."""
    try:
        with opened(path) as db:
            if not format_of(db, name):
                raise DedriftError(f"{name} is empty: it is no copy of a store.")
            if db.execute("PRAGMA integrity_check").fetchall() != [("ok",)]:
                raise sqlite3.DatabaseError("its pages do not add up")
            for _ in _unpacked(db):
                pass
    except sqlite3.DatabaseError as error:
        raise DedriftError(f"{name} is damaged, or is no store ({error}).") from error
