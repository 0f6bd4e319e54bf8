"""Incidents and pages as formats 1 and 2 stored them, rewritten for format 3."""

import json
import sqlite3

from dedrift.store.codec import unpack_json

_SUBJECTS = {  # of format 1's pages that were no incident, by the key that said they were open
    "told outage": "outage",
    "told run_failed": "outage",
    "told missing": "missing data",
    "told stale": "stale feed",
}


def upgrade_incidents(db: sqlite3.Connection) -> None:
    meta = dict(db.execute("SELECT key, value FROM meta WHERE value != ''"))
    if "open pages" not in meta:  # every active incident had been paged
        active = [
            unpack_json(body) for (body,) in db.execute("SELECT body FROM incidents WHERE active")
        ]
        pages = [each.get("twin") or f"INC-{each['number']}" for each in active]
        pages += [subject for key, subject in _SUBJECTS.items() if key in meta]
        db.execute(
            "REPLACE INTO meta VALUES ('open pages', ?)", (json.dumps(dict.fromkeys(pages, 1)),)
        )
    db.execute("DELETE FROM meta WHERE key LIKE 'told %'")
