"""Looking a name up in snake case and in camel case, since a REST API and its client differ."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

Holders = Iterable[dict[str, Any]]


def get(holder: Any, path: str) -> Any:
    """What lies under a name, or under several that dots divide.

    >>> get({"usageMetadata": {"total": 3}}, "usage_metadata.total")
    3
    """
    for snake, camel in _spellings(path):
        if not isinstance(holder, dict):
            return None
        holder = holder[snake] if snake in holder else holder.get(camel)
    return holder


def every(holders: Holders, kind: type | tuple[type, ...], *paths: str) -> Iterator[Any]:
    """The values of this kind that the holders have, in the holders' order."""
    starts = _starts(paths)
    for holder in holders:
        if not starts.isdisjoint(holder):  # most are, and one look is quicker than many
            for path in paths:
                if isinstance(value := get(holder, path), kind) and value != "":
                    yield value


def first(holders: Holders, kind: type | tuple[type, ...], *paths: str) -> Any:
    return next(every(holders, kind, *paths), None)


@cache
def _starts(paths: tuple[str, ...]) -> frozenset[str]:
    return frozenset(key for path in paths for key in _spellings(path)[0])


@cache
def _spellings(path: str) -> list[tuple[str, str]]:
    return [(key, re.sub(r"_(.)", lambda found: found[1].upper(), key)) for key in path.split(".")]
