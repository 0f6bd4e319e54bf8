"""The schema, as numbered migrations. A released migration is never edited: add the next one."""

import sqlite3
from collections.abc import Callable

APPLICATION_ID = 0x64647266  # "ddrf"
VACUUM_DUE = "vacuum due"  # a key of `meta`, since VACUUM cannot be part of a transaction


def _mask_what_is_stored(db: sqlite3.Connection) -> None:
    from dedrift.store.masking import mask_what_is_stored

    mask_what_is_stored(db)


def _upgrade_incidents(db: sqlite3.Connection) -> None:
    from dedrift.store.older_incidents import upgrade_incidents

    upgrade_incidents(db)


MIGRATIONS: tuple[tuple[str | Callable[[sqlite3.Connection], None], ...], ...] = (
    (
        "CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL)",
        """CREATE TABLE cycles (
            seq INTEGER PRIMARY KEY,
            id TEXT NOT NULL UNIQUE,
            at REAL NOT NULL,
            ts REAL,
            stored_at REAL NOT NULL,
            state TEXT NOT NULL,
            partial INTEGER NOT NULL DEFAULT 0,
            candidate INTEGER NOT NULL,
            calls INTEGER NOT NULL DEFAULT 0,
            failed INTEGER NOT NULL DEFAULT 0,
            stack TEXT NOT NULL DEFAULT '{}',
            suite TEXT NOT NULL DEFAULT '',
            awaiting INTEGER NOT NULL DEFAULT 1
        )""",
        "CREATE INDEX cycles_in_order ON cycles (at, seq)",
        "CREATE INDEX cycles_by_arrival ON cycles (stored_at)",
        "CREATE INDEX cycles_awaiting ON cycles (at, seq) WHERE awaiting",
        "CREATE INDEX cycles_unclosed ON cycles (state) WHERE state != 'closed'",
        """CREATE TABLE records (
            part INTEGER PRIMARY KEY,
            cycle INTEGER NOT NULL REFERENCES cycles ON DELETE CASCADE,
            body BLOB NOT NULL
        )""",
        "CREATE INDEX records_by_cycle ON records (cycle)",
        """CREATE TABLE frames (
            cycle INTEGER PRIMARY KEY REFERENCES cycles ON DELETE CASCADE,
            extractor TEXT NOT NULL,
            body BLOB NOT NULL
        )""",
        """CREATE TABLE grants (
            id INTEGER PRIMARY KEY,
            kind TEXT NOT NULL,
            cycles TEXT NOT NULL,
            covers TEXT NOT NULL,
            reason TEXT NOT NULL,
            who TEXT NOT NULL,
            at REAL NOT NULL,
            incident INTEGER,
            revoked INTEGER NOT NULL DEFAULT 0
        )""",
        """CREATE TABLE epochs (
            number INTEGER PRIMARY KEY,
            after TEXT NOT NULL,
            cause TEXT NOT NULL,
            terms TEXT NOT NULL,
            announced INTEGER NOT NULL DEFAULT 0,
            monitor BLOB
        )""",
        """CREATE TABLE ledger (
            turn INTEGER PRIMARY KEY,
            cycle INTEGER NOT NULL UNIQUE REFERENCES cycles,
            epoch INTEGER NOT NULL REFERENCES epochs,
            verdict TEXT NOT NULL,
            wealth BLOB NOT NULL
        )""",
        """CREATE TABLE incidents (
            number INTEGER PRIMARY KEY,
            active INTEGER NOT NULL,
            body BLOB NOT NULL
        )""",
        "CREATE INDEX incidents_active ON incidents (number) WHERE active",
        """CREATE TABLE actions (
            id INTEGER PRIMARY KEY,
            incident INTEGER NOT NULL REFERENCES incidents,
            kind TEXT NOT NULL,
            reason TEXT NOT NULL,
            who TEXT NOT NULL,
            at REAL NOT NULL
        )""",
        """CREATE TABLE outbox (
            id INTEGER PRIMARY KEY,
            target TEXT NOT NULL,
            body TEXT NOT NULL
        )""",
    ),
    (
        # Whoever accepted a change of text saw these in it, before they had names of their own.
        """UPDATE grants SET covers = replace(
            replace(covers, '"text",', '"blank", "gibberish", "loop", "template_token", "text",'),
            '"text"]', '"blank", "gibberish", "loop", "template_token", "text"]'
        ) WHERE kind = 'accept'""",
        "INSERT INTO meta SELECT 'last part of format 1', coalesce(max(part), 0) FROM records",
    ),
    (
        "DELETE FROM frames",
        """DELETE FROM meta WHERE key IN
            ('extractor', 'last part of format 1', 'replies that agent.answer could not read')""",
        _mask_what_is_stored,
        # Whoever accepted a change of text saw its fields and its reply too.
        """UPDATE grants SET covers = replace(
            replace(covers, '"text",', '"fields", "reply", "text",'),
            '"text"]', '"fields", "reply", "text"]'
        ) WHERE kind = 'accept'""",
        f"INSERT INTO meta SELECT '{VACUUM_DUE}', 1 FROM pragma_user_version WHERE user_version",
        "INSERT INTO meta VALUES ('history', lower(hex(randomblob(16))))",
    ),
    (
        """UPDATE meta SET value = json_quote(value) WHERE value != '' AND key IN (
            'newest cycle of a fixed check', 'newest cycle of any check', 'begun beside a config'
        )""",
        _upgrade_incidents,
        "ALTER TABLE grants ADD COLUMN release TEXT NOT NULL DEFAULT ''",
        "ALTER TABLE cycles ADD COLUMN pruned INTEGER NOT NULL DEFAULT 0",
    ),
)
