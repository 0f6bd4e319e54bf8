"""Telling the new records of a cycle from those that it already has."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import count

from dedrift.errors import DedriftError
from dedrift.records.record import Record
from dedrift.store.spool import Placed

# These may be filled in on arrival, so they do not tell two imports of one call apart.
_FILLED_IN = ("repetition", "family", "expect", "critical")
_OF_THE_CALL = ("canary_id", "repetition", "id", "ts", "latency_ms", "output")
_REPLACE = "If this file corrects the earlier import, add --replace."


def new_records(known: Sequence[Record], incoming: Sequence[Placed]) -> list[Placed]:
    """What one file adds to a cycle, with repetitions numbered.

    Equal rows in one file are separate repetitions, so the file's nth copy of a row is new only if
    the cycle holds fewer than n. A numbered repetition is one call, however often it is given.
    """
    slots = {_slot(record): record for record in known}
    unclaimed = Counter(map(_content, known))
    fresh = []
    for place, record in incoming:
        if "repetition" in record:
            holder = slots.setdefault(_slot(record), record)
            if holder is record:
                fresh.append((place, record))
            elif _content(holder) != _content(record):
                raise DedriftError(
                    f"{place}: cycle {record['cycle_id']!r} already has repetition"
                    f" {record['repetition']} of canary {record['canary_id']!r}, with other values."
                    f" If rows of several agents are mixed, choose one with --where. {_REPLACE}"
                )
        elif known and unclaimed[content := _content(record)] > 0:
            unclaimed[content] -= 1
        else:
            fresh.append((place, record))
    _refuse_rereading(known, incoming)
    numbers: defaultdict[str, count[int]] = defaultdict(lambda: count(1))
    for _, record in fresh:
        while "repetition" not in record:
            number = next(numbers[record["canary_id"]])
            if (record["canary_id"], str(number)) not in slots:
                record["repetition"] = number
    return fresh


def _refuse_rereading(known: Sequence[Record], incoming: Sequence[Placed]) -> None:
    """The same calls read through another --map must not count twice."""
    pairs = list(zip(known, incoming, strict=False))
    if not all(
        old.get(field) == new.get(field)
        for old, (_, new) in pairs
        for field in _OF_THE_CALL
        if field in old and field in new
    ):
        return
    for old, (place, new) in pairs:
        differing = [f for f in {*old, *new} if f not in _FILLED_IN and old.get(f) != new.get(f)]
        if differing:
            raise DedriftError(
                f"{place}: cycle {new['cycle_id']!r} already has this call, with another"
                f" {min(differing)!r}. {_REPLACE} If it is a further call, give it a `repetition`."
            )


def _slot(record: Record) -> tuple[str, str]:
    return record["canary_id"], str(record["repetition"])


def _content(record: Record) -> str:
    return json.dumps({k: v for k, v in record.items() if k not in _FILLED_IN}, sort_keys=True)
