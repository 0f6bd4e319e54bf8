"""The traits of JSON, by path: an answer's own, and the arguments of its tool calls."""

import math
import re
import zlib
from collections import deque
from collections.abc import Iterator
from functools import lru_cache
from itertools import filterfalse, islice
from typing import Any

from dedrift.signatures.dates import CLOCK_WORDS, without_dates
from dedrift.signatures.traits.trait import ANY_KEY, ARGUMENT, ITEMS, named

_MOST_VALUES, _MOST_KEYS, _MOST_ITEMS, _DEEPEST = 2000, 300, 20, 8
_LONGEST_KEY, _SHORT, _LONGEST_PATTERN = 40, 60, 32
_MOST_PARTS, _ENDS = 30, 400  # characters at each end, for the parts
_SENTENCE_SPACES = 3
_ID_KEY = re.compile(r"\d{3}|^[\d\W]+$|^(?=.*\d)[0-9a-f-]{6,}$|(?:\d+[A-Za-z]+){2}\d|@.+\.").search
# Names whose value may hold still for a few hours, and then move on.
_PASSING = re.compile(
    r"(?:^|[_.]|(?<=[a-z])(?=[A-Z]))"
    r"(?i:date|time|datetime|timestamp|ts|now|today|(?:week)?day|week|month|quarter|year|hour"
    r"|session|nonce|cursor|token|counter|seq|sequence|uptime|elapsed)(?:$|[_.]|(?=[A-Z]))"
).search
_EPOCH = re.compile(r"(?:1[6-9]|2\d)\d{8}(?:\d{3})?(?:\.\d+)?").fullmatch  # seconds or milliseconds
_CHOICE = re.compile(r"[^\W\d]{1,24}(?:[ /-][^\W\d]{1,24})?").fullmatch
_PART = re.compile(r"(?<![^\W_])(?![a-fA-F]+(?![^\W_]))[^\W\d_]{2,24}(?![^\W_])")  # not hexadecimal
_RUN = re.compile(r"\d+|[A-Z]+|[^\W\dA-Z_]+")
_MIXED = re.compile(r"[9Aa]{4,}|(?<![9Aa])(?:9a|a9|9a9|a9a)(?![9Aa])")
_HEX = re.compile(r"(?=\D*\d)(?:[\da-f]{4,}|[\dA-F]{4,})").fullmatch
_MARKUP = re.compile(r"[\n\\<&*`\ufffd]|^\s|\s$")
_TYPES = {str: "string", bool: "boolean", int: "number", float: "number", dict: "object"}


def read_json(value: Any, tool: str | None, found: dict[str, None]) -> list[str]:
    """Adds its traits to `found`, and returns its free text. `tool` is None for an answer.

    The walk is by levels and bounded, so that one huge part hides none of its neighbours.
    """
    prefix, tool = ("", "") if tool is None else (ARGUMENT, tool)
    found[named(prefix + "json", tool)] = None
    waiting, sentences = deque([("", "", value, 0)]), []
    for _ in range(_MOST_VALUES):
        if not waiting:
            break
        parent, path, value, depth = waiting.popleft()
        kind = value.__class__
        if kind is not dict and kind is not list:
            if kind is str and len(value) > _SHORT:
                found.update(_of_value.__wrapped__(prefix, tool, parent, path, value))
            else:
                found.update(_of_value(prefix, tool, parent, path, value))
            if kind is str and _is_sentence(value):
                sentences.append(value)
            continue
        found.update(_of_type(prefix, tool, parent, path, _TYPES.get(kind, "list")))
        if depth == _DEEPEST:
            continue
        if kind is dict:
            members = _members(path, value)
            waiting += [(path, inner, member, depth + 1) for inner, member in members]
            for pair in _copies(members):
                found[named(prefix + "copy", tool, *pair)] = None
        elif items := value[:_MOST_ITEMS]:
            waiting += [(path, path + ITEMS, item, depth + 1) for item in items]
            found[named(prefix + "items", tool, path, min(len(value).bit_length(), 5))] = None
            found.update((named(prefix + r, tool, path, v), None) for r, v in _of_items(items))
    return sentences


def _members(path: str, value: dict[str, Any]) -> list[tuple[str, Any]]:
    """Keys that are ids share one path. Of very many other keys, the first and last are read."""
    if len(value) <= _MOST_KEYS:
        return [(_path(path, key), member) for key, member in value.items()]
    ids, names = (
        [*islice(filter(_ID_KEY, value), _MOST_ITEMS)],
        [k for k in value if not _ID_KEY(k)],
    )
    keys = names[: _MOST_KEYS // 2] + names[_MOST_KEYS // 2 :][-_MOST_KEYS // 2 :] + ids
    return [(_path(path, key), value[key]) for key in keys]


@lru_cache(maxsize=1 << 14)
def _path(parent: str, key: str) -> str:
    name = ANY_KEY if _ID_KEY(key) else key[:_LONGEST_KEY].replace("|", "¦").replace(ITEMS, "")
    return f"{parent}.{name}" if parent else name or '""'


def _copies(members: list[tuple[str, Any]]) -> list[tuple[str, str]]:
    """The fields that hold the same text as a neighbour, each with that one."""
    first: dict[str, str] = {}
    pairs = [
        (other, path)
        for path, text in members
        if text.__class__ is str
        and len(text) > 3
        and (other := first.setdefault(text, path)) != path
    ]
    return pairs[:_MOST_ITEMS]


def _of_items(items: list[Any]) -> Iterator[tuple[str, str]]:
    """Whether a list repeats itself, or is sorted: by its items, or by one of their first keys."""
    columns = {"": items}
    if len(items) > 1 and all(item.__class__ is dict for item in items):
        keys = filterfalse(_ID_KEY, islice(items[0], _MOST_ITEMS))
        columns |= {f" by {_path('', key)}": [item.get(key) for item in items] for key in keys}
    for by, column in columns.items():
        kinds = {item.__class__ for item in column}
        if any(item in column[:place] for place, item in enumerate(column)):
            yield "twice", by
        if (kinds <= {int, float} or kinds == {str}) and column[0] != column[-1]:
            falls = column[0] > column[-1]
            if column == sorted(column, reverse=falls):
                yield "order", ("descending" if falls else "ascending") + by


@lru_cache(maxsize=1 << 12)
def _of_type(prefix: str, tool: str, parent: str, path: str, kind: str | None) -> dict[str, None]:
    facts = [("null", parent)] if kind is None else [("given", ""), ("type", kind)]
    return dict.fromkeys(named(prefix + r, tool, path, v) for r, v in [("has", parent), *facts])


@lru_cache(maxsize=1 << 14, typed=True)
def _of_value(prefix: str, tool: str, parent: str, path: str, value: Any) -> dict[str, None]:
    kind = _TYPES.get(value.__class__)
    facts: list[tuple[str, object]] = []
    if kind == "string":
        facts, lasting = _of_string(value), _lasting(value, whole=bool(prefix))
        if lasting and not prefix and _CHOICE(value) and not _PASSING(path):
            facts.append(("choice", value))
        elif (prefix or not _is_sentence(value)) and not _PASSING(path):
            facts += [("part", hidden(part) if prefix else part) for part in _parts(value)]
    elif kind == "number":
        facts = _of_number(value)
        lasting = repr(int(value) if abs(value) < 1e15 and value == int(value) else value)[:_SHORT]
    else:
        lasting = str(value).lower() if kind else ""
    if lasting and not _EPOCH(lasting) and not (kind != "boolean" and _PASSING(path)):
        facts.append(("is", f"{kind} {lasting}"))
    own = dict.fromkeys(named(prefix + rule, tool, path, detail) for rule, detail in facts)
    return _of_type(prefix, tool, parent, path, kind) | own


def _is_sentence(text: str) -> bool:
    return text.count(" ", 0, 200) >= _SENTENCE_SPACES


def _parts(text: str) -> list[str]:
    """The first and last words within an address, a name, a command or the like."""
    ends = text if len(text) <= 2 * _ENDS else f"{text[:_ENDS]} {text[-_ENDS:]}"
    parts = [p for p in dict.fromkeys(_PART.findall(ends)) if p.casefold() not in CLOCK_WORDS]
    return [] if text in parts else parts[: _MOST_PARTS // 2] + parts[-_MOST_PARTS // 2 :]


def hidden(text: str) -> str:
    return f"{zlib.crc32(text.encode(errors='replace')):x}"


def _lasting(text: str, *, whole: bool) -> str:
    """What of a text should be the same tomorrow. Long ones count only as arguments."""
    if len(text) > _SHORT and not whole:
        return ""
    kept = without_dates(text[:2000]).strip()
    if len(kept) > _SHORT:
        return hidden(kept)
    return "" if kept == "date" != text else kept


def _of_string(text: str) -> list[tuple[str, object]]:
    if not text.strip():
        return [("empty", "")]
    words = text.count(" ") + 1  # a date or a counter may gain characters, but not words
    facts: list[tuple[str, object]] = [("length", (words.bit_length() - 1) // 2)]
    facts += [("holds", mark) for mark in set(_MARKUP.findall(text[:2000] + text[-1]))]
    if len(text) <= _SHORT and (pattern := _pattern(text)):
        facts.append(("pattern", pattern))
    return facts


def _pattern(text: str) -> str:
    """Runs of digits, capitals and small letters as 9, A and a. A sentence has only its start."""
    if _is_sentence(text) or (" " in text and not any(map(str.isdigit, text))):
        return _RUN.sub(_kind_of_run, text[:2])[:2] + "…"
    pattern = "x" if _HEX(text) else _MIXED.sub("x", _RUN.sub(_kind_of_run, text))
    if "x" not in pattern and re.match(r"20\d\d[-/.]\d\d?[-/.]\d", text):
        pattern = "999" + pattern  # so that a year which moves to the end is seen
    return pattern if len(pattern) <= _LONGEST_PATTERN else ""


def _kind_of_run(run: re.Match[str]) -> str:
    first = run[0][0]
    return "9" if first.isdigit() else "A" if first.isupper() else "a"


def _of_number(number: float) -> list[tuple[str, object]]:
    """A whole number has no size, since it may be a counter."""
    sign = "negative" if number < 0 else "positive" if number else "zero"
    if isinstance(number, int) or not math.isfinite(number):
        return [("sign", sign), ("decimals", 0)]
    decimals = 0 if number.is_integer() else min(len(repr(number).partition(".")[2]), 3)
    size = [("size", math.floor(math.log10(abs(number))))] if number else []
    return [("sign", sign), ("decimals", decimals), *size]
