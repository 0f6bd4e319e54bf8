"""Telling the new records of a cycle from those that it already has."""

import json
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from itertools import count
from typing import Any

from dedrift.errors import DedriftError
from dedrift.importers.origin import CycleMark
from dedrift.records.reading import Converter
from dedrift.records.record import Record
from dedrift.records.secrets import Masker, holds_mask
from dedrift.store.spool import Placed

# These may be filled in on arrival, so they do not tell two imports of one call apart.
_FILLED_IN = ("repetition", "family", "expect", "critical", "judgements")
_OF_THE_CALL = ("canary_id", "repetition", "id", "ts", "latency_ms", "output")
_LATER_COUNTS = ("tokens_cached", "tokens_apart", "tokens_reasoning", "cost", "sources")
_REPLACE = "If this file corrects the earlier import, add --replace."


def joined(files: Sequence[Sequence[Placed]]) -> list[Placed]:
    """A cycle's rows from the files of one import, without the calls that two files both hold.

    Shards of a run may hold equal answers, and overlapping logs the same call. Only a call's id, or
    its own exact time, tells the second from the first.
    """
    if len(files) == 1:
        return list(files[0])
    one_stamp = len({record.get("ts") for file in files for _, record in file}) == 1
    rows: list[Placed] = []
    earlier: Counter[str] = Counter()
    for file in files:
        copies: Counter[str] = Counter()
        for place, record in file:
            dated = "ts" in record and not (one_stamp and "latency_ms" not in record)
            if "repetition" not in record and (dated or "id" in record):
                copies[content := _content(record)] += 1
                if copies[content] <= earlier[content]:
                    _refuse_doubtful_copy(place, record)
                    continue
            rows.append((place, record))
        for content, times in copies.items():  # `|=` would go through all the earlier files' rows
            earlier[content] = max(earlier[content], times)
    return rows


def _refuse_doubtful_copy(place: str, record: Record) -> None:
    if not ("id" in record or "latency_ms" in record or record["ts"] % 1):
        raise DedriftError(
            f"{place} equals a row of another file, and may be the same call or a further one."
            " If the files overlap, import them one after the other. If they are parts of one run,"
            " join them into one file, or give each row an `id`."
        )


def late_records(
    known: Sequence[Record], incoming: Sequence[Placed], marks: Collection[CycleMark]
) -> list[Placed]:
    """What a closed cycle lacks. A call that another release read otherwise is not among that."""
    if "has_ids" in marks:
        ids = {record.get("id") for record in known}
        return [placed for placed in incoming if placed[1].get("id", "") not in ids]
    if "final" in marks and len(incoming) <= len(known):
        agents = list(map(_agent, known))
        if all(_agent(record) in agents for _, record in incoming):
            return []
    return new_records(known, incoming)


def new_records(known: Sequence[Record], incoming: Sequence[Placed]) -> list[Placed]:
    """What an import adds to a cycle, with repetitions numbered.

    Equal rows are separate repetitions, so the nth copy of a row is new only if the cycle holds
    fewer than n. A numbered repetition is one call, however often it is given.
    """
    if len(known) == len(incoming) and all(map(_is_repeated, known, incoming)):
        return []  # as most cycles of a growing log are
    known = _as_read_now(known, incoming) if known else known
    slots = {_slot(record): record for record in known}
    unclaimed = Counter(map(_content, known))
    fresh = []
    for place, record in incoming:
        if "repetition" in record:
            holder = slots.setdefault(_slot(record), record)
            if holder is record:
                fresh.append((place, record))
            elif holder != record and _content(holder) != _content(record):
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
    _number(fresh, slots)
    return fresh


def _number(fresh: Sequence[Placed], taken: Collection[tuple[str, str]]) -> None:
    """Gives each record that has no repetition the first that is free."""
    numbers: defaultdict[str, count[int]] = defaultdict(lambda: count(1))
    for _, record in fresh:
        while "repetition" not in record:
            number = next(numbers[record["canary_id"]])
            if (record["canary_id"], str(number)) not in taken:
                record["repetition"] = number


def _is_repeated(old: Record, placed: Placed) -> bool:
    return old == {"repetition": old.get("repetition"), **placed[1]}


def _as_read_now(known: Sequence[Record], incoming: Sequence[Placed]) -> Sequence[Record]:
    """The stored records, with the values of the rows that an earlier release made them from.

    Such a release read fewer counts, left some replies unread, and masked more.
    """
    given = {_content(record) for _, record in incoming}
    if given.issuperset(map(_content, known)):
        return known
    converter, wary = Converter(), Masker(speech="wary speech")
    masked = any(map(holds_mask, known))

    def key(record: Record) -> str:
        return _content(wary.record(record.copy()) if masked else record)

    rows = {key(form): row for _, row in incoming for form in (_with_fewer_counts(row), row)}

    def current(record: Record) -> Any:
        if _content(record) in given:
            return record
        row = rows.get(key(record)) or rows.get(key(_read_again(record, converter)))
        return {**row, "repetition": record["repetition"]} if row else record

    return list(map(current, known))


def _with_fewer_counts(record: Record) -> Any:
    older: Any = {field: value for field, value in record.items() if field not in _LATER_COUNTS}
    if "tokens_in" in record:
        older["tokens_in"] -= record.get("tokens_apart", 0)
    return older


def _read_again(record: Record, converter: Converter) -> Record:
    output = record.get("output", {})
    try:
        return converter.record({**record, "output": output.get("structured", output.get("text"))})
    except ValueError:
        return record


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


def _agent(record: Record) -> tuple[Any, Any]:
    return record.get("model"), record.get("config")


def _slot(record: Record) -> tuple[str, str]:
    return record["canary_id"], str(record["repetition"])


def _content(record: Record) -> str:
    return json.dumps({k: v for k, v in record.items() if k not in _FILLED_IN}, sort_keys=True)
