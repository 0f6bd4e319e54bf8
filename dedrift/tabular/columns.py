"""Finding a column in a row, by any spelling of its name or by a dotted path."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any, Final

from dedrift.errors import DedriftError, did_you_mean
from dedrift.tabular.values import parse_embedded
from dedrift.text import listed, printable, shortened

Row = Mapping[str, Any]

ABSENT: Final = object()
"""What `lookup` gives for a column that the row does not have. A null is there, as None."""

_LONGEST_NAME = 200


def fold(name: str) -> str:
    """One spelling for `latency_ms`, `latencyMs` and `Latency (ms)`."""
    return _fold(name) if len(name) <= _LONGEST_NAME else name


@lru_cache(maxsize=4096)
def _fold(name: str) -> str:
    return re.sub(r"[\s_()-]", "", name).casefold()


def find_key(row: Row, name: str) -> str | None:
    """The row's own spelling of a name."""
    if name in row:
        return name
    wanted = fold(name)
    return next((key for key in row if fold(key) == wanted), None)


def split_path(row: Row, path: str) -> tuple[str | None, str]:
    """The key that a path starts at, and the rest. Keys may hold dots: the longest wins."""
    head = path
    while (key := find_key(row, head)) is None and "." in head:
        head = head.rpartition(".")[0]
    return key, path[len(head) + 1 :]


def lookup(row: Row, path: str) -> Any:
    """The value at `name` or `a.b.0.c`, which also reaches into JSON held in a cell."""
    if path in row:
        return row[path]
    key, rest = split_path(row, path)
    return ABSENT if key is None else descend(row[key], rest)


def descend(value: Any, path: str) -> Any:
    if not path:
        return value
    if value is None or value == "":
        return None
    if isinstance(value, str):
        with suppress(ValueError):
            value = parse_embedded(value)
    if isinstance(value, dict):
        return lookup(value, path)
    index, _, rest = path.partition(".")
    if isinstance(value, list) and re.fullmatch(r"-?[0-9]{1,9}", index):
        return descend(value[int(index)], rest) if -len(value) <= int(index) < len(value) else None
    return ABSENT


def at(value: Any, path: str) -> Any:
    """What a dotted path leads to, or None.

    >>> at({"data": [{"reply": "Hi"}]}, "data.-1.reply")
    'Hi'
    """
    return None if (found := descend(value, path)) is ABSENT else found


def spell(names: Iterable[str], most: int = 20) -> str:
    return listed((printable(shortened(name, 60)) for name in names), most)


def no_such_column(name: str, column: str, row: Row, option: str) -> DedriftError:
    """The error for an option that names a column which the file lacks."""
    columns = [key for key in row if key]
    key, _ = split_path(row, column)
    if key is not None and isinstance(row[key], dict):
        columns = [f"{key}.{inner}" for inner in row[key]]
    hint = did_you_mean(column, (key for key in columns[:1000] if len(key) <= _LONGEST_NAME))
    return DedriftError(
        f"{name} has no column {column!r} for {option}.{hint} It has: {spell(columns)}."
    )
