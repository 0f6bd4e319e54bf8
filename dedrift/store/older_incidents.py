"""Migration 4: incidents and open pages, out of the forms that earlier formats gave them."""

import json
import sqlite3
from contextlib import suppress
from typing import Any

from dedrift.store.codec import pack_json, unpack_json
from dedrift.store.database import DamagedError

_SUBJECTS = {  # of format 1's other pages, by the key that said that they were open
    "told outage": "outage",
    "told run_failed": "outage",
    "told missing": "missing data",
    "told stale": "stale feed",
}
_LOST = "findings lost by restoring"
_WEEK = 7 * 86400.0


def upgrade_incidents(db: sqlite3.Connection) -> None:
    meta = dict(db.execute("SELECT key, value FROM meta WHERE value != ''"))
    pages = [subject for key, subject in _SUBJECTS.items() if key in meta]
    for number, active, body in db.execute("SELECT * FROM incidents").fetchall():
        with suppress(DamagedError):
            incident = _incident(unpack_json(body))
            pages += [incident.get("twin") or f"INC-{number}"] * active
            query = "UPDATE incidents SET body = ? WHERE number = ?"
            db.execute(query, (pack_json(incident), number))
    upgraded = {
        # Without this record, every active incident had been paged once.
        "open pages": meta.get("open pages", json.dumps(dict.fromkeys(pages, 1))),
        _LOST: json.dumps([_finding(mark, None) for mark in json.loads(meta.get(_LOST, "[]"))]),
    }
    db.executemany("REPLACE INTO meta VALUES (?, ?)", upgraded.items())
    db.executemany("DELETE FROM meta WHERE key = ?", zip(_SUBJECTS))


def _incident(old: dict[str, Any]) -> dict[str, Any]:
    """A finding used to be wrapped in a mark. Keys that are no longer read do no harm."""

    def findings(key: str) -> list[dict[str, Any]]:
        return [_finding(mark, old["inference"]) for mark in old.pop(key, ())]

    waiver = next(filter(None, (mark.get("waiver") for mark in old["marks"])), None)
    acknowledgement = {
        "cycle": old.get("acknowledged_at"),
        "findings": findings("acknowledged"),
        "watched": old.get("watched", ()),
        "until": old.get("acknowledged_until"),
        "seconds": old.get("acknowledged_for", _WEEK),
    }
    new = {"findings": findings("marks"), "news": findings("news"), "last_waiver": waiver}
    return old | new | {"acknowledgement": acknowledgement["cycle"] and acknowledgement}


def _finding(mark: dict[str, Any], inference: str | None) -> dict[str, Any]:
    found: dict[str, Any] = mark["finding"]
    ending = "accepted" if mark.get("taken") else "waived" if mark.get("waiver") else "recovered"
    found |= {key: mark[key] for key in ("canaries", "echo", "seen", "times") if key in mark}
    return found | {
        "inference": None if found.get("basis") == "rule" else mark.get("inference") or inference,
        "status": "standing" if mark["standing"] else ending,
    }
