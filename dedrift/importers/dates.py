"""Cycles that would take the wrong place in the history, and so hide a change."""

import re
from collections.abc import Collection
from itertools import pairwise

from dedrift.errors import DedriftError
from dedrift.records.cycle import Cycle
from dedrift.store import Store
from dedrift.times import iso

_DATE = re.compile(r"20\d\d\D?[01]\d\D?[0-3]\d").search
_DAY = 86400


def is_ahead(ts: float, now: float) -> bool:
    """By more than time zones explain."""
    return ts >= now + _DAY


def refuse_backfill(store: Store, undated: str, newest: Cycle) -> None:
    """Undated cycles count as they arrive, so old ones could pass for a recovery."""
    alike = re.sub(r"\d", "0", undated) == re.sub(r"\d", "0", newest.id)
    if _DATE(undated) and alike and undated < newest.id and store.incidents.active():
        raise DedriftError(
            f"Cycle {undated!r} has no `ts`, and by its name is older than {newest.id!r}. It"
            " would count as the newest, and pass for a recovery from the open incident. Give"
            " its records a `ts`. Nothing was imported."
        )


def refuse_misdated(store: Store, imported: Collection[str], now: float) -> None:
    """A cycle that is misdated far ahead would stay the newest, and hide all that follow."""
    for later, earlier in pairwise(store.cycles.backwards()):
        date = later.position[0]
        if not is_ahead(date, now):
            return
        if later.id in imported and date - earlier.position[0] > 30 * _DAY:
            raise DedriftError(
                f"Cycle {later.id!r} is dated {iso(date)}: in the future, and over 30 days after"
                f" cycle {earlier.id!r}. Correct its `ts`. Nothing was imported."
            )
