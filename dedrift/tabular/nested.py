"""Rows that stand in a list inside a larger object."""

from collections.abc import Iterable, Iterator
from typing import Any

from dedrift.errors import DedriftError
from dedrift.tabular.columns import Row, at, spell

PARENT = "_parent"
"""The column that holds the object which a row was found in."""

_DEEPEST = 3


def unnested(
    objects: Iterable[tuple[int, dict[str, Any]]], path: str, name: str
) -> Iterator[tuple[int, dict[str, Any]]]:
    """The rows of the list at this path in each object, with that object's line."""
    for line, outer in objects:
        rows = at(outer, path)
        if not _are_objects(rows):
            problem = f"{name}, line {line}: there is no list of objects at {path!r} for --rows."
            raise DedriftError(problem + (advice(outer) or f" It has: {spell(outer)}."))
        yield from ((line, row | {PARENT: outer}) for row in rows)


def advice(row: Row) -> str:
    """A sentence on the lists in this object that may hold the rows, if there are any."""
    lists = dict(_lists(row, ""))
    if not lists or PARENT in row:
        return ""
    options = spell(sorted(lists, key=lambda path: -lists[path]), 3)
    return f" If the rows are in a list inside the object, name it with --rows: {options}."


def passed_over(row: Row, path: str) -> tuple[str, int] | None:
    """The list of several rows out of which this path takes one, and its length."""
    keys = path.split(".")
    for depth in range(1, len(keys)):
        if keys[depth].lstrip("-").isdecimal():
            rows = at(row, inside := ".".join(keys[:depth]))
            if _may_be_rows(rows) and len(rows) > 1:
                return inside, len(rows)
    return None


def _lists(holder: Row, prefix: str) -> Iterator[tuple[str, int]]:
    for key, value in holder.items():
        if _may_be_rows(value):
            yield prefix + key, len(value)
        elif isinstance(value, dict) and prefix.count(".") < _DEEPEST:
            yield from _lists(value, f"{prefix}{key}.")


def _may_be_rows(value: Any) -> bool:
    """The messages of a conversation are not."""
    return _are_objects(value) and bool(value) and "role" not in value[0]


def _are_objects(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, dict) for item in value)
