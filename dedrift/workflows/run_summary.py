"""Summing up a cycle that was run."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from dedrift.model.record import Record
from dedrift.model.run import Cause
from dedrift.model.text import shortened

_LONGEST_CAUSE = 60
# Some servers draw ids from only a thousand values, so a few repeat by chance.
_REPLAYED_SHARE = 0.05


def causes(records: Sequence[Record]) -> tuple[Cause, ...]:
    errors = defaultdict(list)
    for record in records:
        for error in record.get("errors", []):
            errors[shortened(error.partition(": ")[0], _LONGEST_CAUSE)].append(error)
    found = (Cause(name, len(texts), texts[0]) for name, texts in errors.items())
    return tuple(sorted(found, key=lambda cause: (-cause.calls, cause.name)))


def total(records: Sequence[Record], field: str) -> int | None:
    values = [value for record in records if isinstance(value := record.get(field), (int, float))]
    return round(sum(values)) if values else None


def cache_warnings(records: Sequence[Record], earlier: Sequence[Record]) -> list[str]:
    """A response id that a canary was given before, in this cycle or the last, is a replay."""
    ids = Counter((record["canary_id"], record["id"]) for record in records if "id" in record)
    fresh = set(ids) - {(record["canary_id"], record.get("id")) for record in earlier}
    replayed = ids.total() - len(fresh)
    if replayed <= _REPLAYED_SHARE * ids.total():
        return []
    return [
        f"Warning: {replayed:,} of {ids.total():,} answers replayed an earlier response id. A cache"
        " hides drift: turn it off for the canaries."
    ]
