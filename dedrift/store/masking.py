"""Migration 3: mask the secrets that formats 1 and 2 let through, wherever they were copied."""

import json
import re
import sqlite3
from contextlib import suppress
from typing import Any

from dedrift.records.record import Record
from dedrift.records.secrets import Masker, holds_mask
from dedrift.records.stack import stack_of
from dedrift.signatures.verdicts import check_and_mask
from dedrift.store.codec import pack_json, unpack_json
from dedrift.store.database import DamagedError

Replaced = dict[tuple[str, str], str]
"""By a field of the stack and the value that it had, the masked value."""


def mask_what_is_stored(db: sqlite3.Connection) -> None:
    masker = Masker()
    copies = _Copies(masker, _mask_cycles(db, masker))
    for number, body in db.execute("SELECT number, body FROM incidents").fetchall():
        with suppress(DamagedError):
            masked = pack_json(copies.masked(unpack_json(body)))
            db.execute("UPDATE incidents SET body = ? WHERE number = ?", (masked, number))
    for table, column in (("outbox", "body"), ("meta", "value")):
        rows = db.execute(f"SELECT rowid, {column} FROM {table} WHERE json_valid({column})")
        for row, text in rows.fetchall():
            if (masked := copies.masked(value := json.loads(text))) != value:
                query = f"UPDATE {table} SET {column} = ? WHERE rowid = ?"
                db.execute(query, (json.dumps(masked), row))
    db.create_function("masked", 1, masker.error)
    for table, column in (("grants", "reason"), ("actions", "reason"), ("epochs", "cause")):
        db.execute(f"UPDATE {table} SET {column} = masked({column})")


def _mask_cycles(db: sqlite3.Connection, masker: Masker) -> Replaced:
    """Also notes which canaries were masked already, by rules that hid more than secrets."""
    replaced: Replaced = {}
    hidden: set[str] = set()
    cycles = db.execute("SELECT seq, stack FROM cycles ORDER BY seq").fetchall()
    for cycle, stack in cycles:
        records: list[Record] = []
        parts = db.execute("SELECT part, body FROM records WHERE cycle = ? ORDER BY part", (cycle,))
        for part, body in parts.fetchall():
            try:
                stored = unpack_json(body)
            except DamagedError:
                continue  # the other cycles can still be exported
            hidden.update(record["canary_id"] for record in stored if holds_mask(record))
            masked = [check_and_mask(record.copy(), masker) for record in stored]
            if masked != stored:
                db.execute("UPDATE records SET body = ? WHERE part = ?", (pack_json(masked), part))
            records += masked
        if old := json.loads(stack):
            new = stack_of(records) if records else masker.data(old)
            replaced |= {(f, v): new.get(f, v) for f, v in old.items() if new.get(f, v) != v}
            db.execute("UPDATE cycles SET stack = ? WHERE seq = ?", (json.dumps(new), cycle))
    if hidden:
        older = json.dumps([cycles[-1][0], sorted(hidden)])
        db.execute("INSERT INTO meta VALUES ('masked by older rules', ?)", (older,))
    return replaced


class _Copies:
    """Masks incidents, pages and notes. Their ids and names must stay, so only prose is masked."""

    def __init__(self, masker: Masker, replaced: Replaced) -> None:
        self._masker, self._replaced = masker, replaced

    def masked(self, document: Any) -> Any:
        holder = (document.get("incident") or document) if isinstance(document, dict) else {}
        events = holder.get("config_events") if isinstance(holder, dict) else None
        quoted = {
            value: self._replaced.get((event["field"], value)) or self._masker.error(value)
            for event in events or ()
            for value in filter(None, (event["before"], event["after"]))
        }
        return self._walk(document, {old: new for old, new in quoted.items() if old != new})

    def _walk(self, value: Any, quoted: dict[str, str], key: str = "") -> Any:
        """`quoted` holds the values of the document's config events, which its prose repeats."""
        if isinstance(value, dict):
            return {name: self._walk(item, quoted, name) for name, item in value.items()}
        if isinstance(value, list):
            items = [self._walk(item, quoted) for item in value]
            rotated = key == "config_events"  # a secret that was rotated is no event
            return [i for i in items if i["before"] != i["after"]] if rotated else items
        if isinstance(value, str) and key in ("before", "after"):
            return quoted.get(value, value)
        if isinstance(value, str) and (" " in value or key in ("reason", "error")):
            for old, new in quoted.items():
                value = new.join(re.split(rf"(?<!\w){re.escape(old)}(?!\w)", value))
            return self._masker.error(value)
        return value
