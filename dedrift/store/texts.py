"""Every place in the store that may hold a user's or an agent's text, for `forget`."""

import json
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from dedrift.records.cycle import Cycle
from dedrift.records.record import Record
from dedrift.store.codec import pack_json, unpack, unpack_json

_Change = Callable[[Any], Any]
_Codec = tuple[_Change, _Change]  # reads a column, and writes it
_PLAIN: _Codec = str, str
_JSON: _Codec = json.loads, json.dumps
_PACKED: _Codec = unpack_json, pack_json
# All but records, frames and the engine's state. Each has its table, its column and its rows.
_Place = tuple[str, str, str, _Codec]
_OF_FINDINGS = "(key LIKE 'notices%' OR key LIKE 'findings %')"
_WITH_FINDINGS: tuple[_Place, ...] = (
    ("incidents", "body", "1", _PACKED),
    ("outbox", "body", "1", _JSON),
    ("meta", "value", _OF_FINDINGS, _JSON),
)
_OF_THE_REST = f"json_valid(value) AND key NOT IN ('forgotten', 'history') AND NOT {_OF_FINDINGS}"
_PLACES: tuple[_Place, ...] = (
    ("cycles", "id", "candidate", _PLAIN),
    ("cycles", "stack", "1", _JSON),
    ("grants", "covers", "1", _JSON),
    ("grants", "reason", "1", _PLAIN),
    ("grants", "who", "1", _PLAIN),
    ("epochs", "cause", "1", _PLAIN),
    ("epochs", "terms", "1", _JSON),
    ("ledger", "wealth", "1", _PACKED),
    ("actions", "reason", "1", _PLAIN),
    ("actions", "who", "1", _PLAIN),
    ("meta", "key", "key LIKE 'judgements of %'", _PLAIN),
    ("meta", "value", _OF_THE_REST, _JSON),
)


@dataclass(frozen=True)
class Texts:
    db: sqlite3.Connection

    def of_records(self, cycle: Cycle) -> str:
        """As JSON."""
        return self._unpacked("SELECT body FROM records WHERE cycle = ?", cycle.position[1])

    def of_frame(self, cycle: Cycle) -> str:
        return self._unpacked("SELECT body FROM frames WHERE cycle = ?", cycle.position[1])

    def of_engine(self) -> str:
        return self._unpacked("SELECT monitor FROM epochs WHERE monitor NOTNULL")

    def _unpacked(self, query: str, *values: object) -> str:
        rows = self.db.execute(query, values)
        return "".join(unpack(body).decode(errors="replace") for (body,) in rows)

    def rewrite_records(self, cycle: Cycle, records: Sequence[Record]) -> None:
        """In its last part, since the order of the parts tells the order of arrival."""
        key, last = cycle.position[1], "(SELECT max(part) FROM records WHERE cycle = ?1)"
        self.db.execute(f"DELETE FROM records WHERE cycle = ?1 AND part < {last}", (key,))
        self.db.execute("UPDATE records SET body = ? WHERE cycle = ?", (pack_json(records), key))

    def drop_frame(self, cycle: Cycle) -> None:
        self.db.execute("DELETE FROM frames WHERE cycle = ?", (cycle.position[1],))

    def rewrite_the_rest(self, change: _Change, in_findings: _Change, *, dry_run: bool) -> int:
        """Each takes any JSON, and the second serves where findings are. Counts the changes."""
        changes = [*self._changes(change, _PLACES), *self._changes(in_findings, _WITH_FINDINGS)]
        for query, value, row in () if dry_run else changes:
            self.db.execute(query, (value, row))
        return len(changes)

    def _changes(self, change: _Change, places: Sequence[_Place]) -> Iterator[tuple[str, Any, int]]:
        for table, column, which, (read, write) in places:
            for row, stored in self.db.execute(
                f"SELECT rowid, {column} FROM {table} WHERE {which}"
            ):
                old = read(stored)
                if write(new := change(old)) != write(old):
                    yield f"UPDATE {table} SET {column} = ? WHERE rowid = ?", write(new), row
