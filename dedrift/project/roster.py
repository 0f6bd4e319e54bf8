"""Which canaries the project's suite holds, and since when.

It is stored, so that a check need not parse the suite, and goes on while that is broken or gone.
"""

import hashlib
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from dedrift.baseline.reference import Due
from dedrift.errors import DedriftError
from dedrift.project.forgotten import forgetter
from dedrift.store import Store
from dedrift.store.meta import MetaKey


class SuiteRoster(NamedTuple):
    digest: str  # of the file
    canaries: dict[str, Due]  # under its own id, and under that of its traces


ROSTER = MetaKey("canaries of the suite", SuiteRoster, SuiteRoster("", {}))


def current_roster(store: Store, suite: Path) -> SuiteRoster:
    """A canary that is new to it is due after the newest cycle."""
    stored, newest = store.load(ROSTER), store.cycles.newest()
    if newest is None:
        return stored
    with suppress(DedriftError, OSError):
        if (digest := hashlib.sha256(suite.read_bytes()).hexdigest()) != stored.digest:
            from dedrift.project.suite_file import ProjectSuite

            stored_as, canaries = forgetter(store).text, {}
            new = Due("", False, newest.position, original=not stored.canaries)
            for name, fields in ProjectSuite(suite).canaries.items():
                due = stored.canaries.get(stored_as(name), new)
                own = stored_as(fields["canary_id"])
                canaries[stored_as(name)] = due._replace(id=own, critical="critical" in fields)
            return SuiteRoster(digest, canaries)
    return stored
