"""The traits of JSON, by path: an answer's own, and the arguments of its tool calls."""

import math
import re
import zlib
from collections.abc import Iterator
from functools import lru_cache
from itertools import filterfalse, islice, starmap
from typing import Any

from dedrift.signatures.dates import CLOCK_WORDS, without_dates
from dedrift.signatures.traits.trait import ANY_KEY, ARGUMENT, ITEMS, named

_MOST_VALUES, _MOST_KEYS, _MOST_ITEMS, _DEEPEST = 2000, 300, 20, 8
_LONGEST_KEY, _SHORT, _LONGEST_PATTERN = 40, 60, 32
_MOST_PARTS, _ENDS = 30, 400  # characters at each end, for the parts
_SENTENCE_SPACES = 3
_LONGEST_REMEMBERED = 200  # characters of a string
_ID_KEY = re.compile(r"\d{3}|^[\d\W]+$|^(?=.*\d)[0-9a-f-]{6,}$|(?:\d+[A-Za-z]+){2}\d|@.+\.").search
# Names whose value may hold still for a few hours, and then move on.
_PASSING = re.compile(
    r"(?:^|[_.]|(?<=[a-z])(?=[A-Z]))"
    r"(?i:date|time|datetime|timestamp|ts|now|today|(?:week)?day|week|month|quarter|year|hour"
    r"|session|nonce|cursor|token|counter|seq|sequence|uptime|elapsed)(?:$|[_.]|(?=[A-Z]))"
).search
_EPOCH = re.compile(r"(?:1[6-9]|2\d)\d{8}(?:\d{3})?(?:\.\d+)?").fullmatch  # seconds or milliseconds
_DATE = re.compile(r"((?:19|20)\d\d)-[01]\d-[0-3]\d").match
_CHOICE = re.compile(r"[^\W\d]{1,24}(?:[ /-][^\W\d]{1,24})?").fullmatch
_PART = re.compile(r"(?<![^\W_])(?![a-fA-F]+(?![^\W_]))[^\W\d_]{2,24}(?![^\W_])")  # not hexadecimal
_RUN = re.compile(r"\d+|[A-Z]+|[^\W\dA-Z_]+")
_MIXED = re.compile(r"[9Aa]{4,}|(?<![9Aa])(?:9a|a9|9a9|a9a)(?![9Aa])")
_HEX = re.compile(r"(?=\D*\d)(?:[\da-f]{4,}|[\dA-F]{4,})").fullmatch
_MARKUP = re.compile(r"[\n\\<&*`\ufffd]|^\s|\s$")
_TYPES = {str: "string", bool: "boolean", int: "number", float: "number", dict: "object"}


class _Place:
    """A path in the JSON of answers, or of one tool's arguments.

    Documents repeat their paths and most of their values, so traits are remembered by place.
    """

    def __init__(self, tool: str | None, parent: str = "", path: str = "", depth: int = 0) -> None:
        self.tool, self.parent, self.path, self.depth = tool, parent, path, depth
        self.is_argument = tool is not None
        self.is_passing = bool(_PASSING(path))

    def trait(self, rule: str, value: object = "") -> str:
        prefix = ARGUMENT if self.is_argument else ""
        return named(prefix + rule, self.tool or "", self.path, value)

    def inner(self, path: str) -> "_Place":
        return _place(self.tool, self.path, path, self.depth + 1)


_Within = list[tuple[_Place, Any]]  # the values in an object or a list
_place = lru_cache(maxsize=1 << 12)(_Place)


def read_json(value: Any, tool: str | None) -> tuple[dict[str, None], list[str]]:
    """Its traits, in order, and its free text. `tool` is None for an answer.

    The walk is by levels and bounded, so that one huge part hides none of its neighbours.
    """
    root = _place(tool)
    found, sentences, waiting = [root.trait("json")], [], [(root, value)]
    for place, value in islice(waiting, _MOST_VALUES):  # it grows on the way
        kind = value.__class__
        if kind is dict or kind is list:
            found += _of_type(place, _TYPES.get(kind, "list"))
            if value and place.depth < _DEEPEST:
                traits, within = (_of_object if kind is dict else _of_list)(place, value)
                found += traits
                waiting += within
        elif kind is str:
            is_long = len(value) > _LONGEST_REMEMBERED
            found += (_of_value.__wrapped__ if is_long else _of_value)(place, value)
            if _is_sentence(value):
                sentences.append(value)
        else:
            found += _of_value(place, value)
    return dict.fromkeys(found), sentences


def _of_object(place: _Place, value: dict[str, Any]) -> tuple[list[str], _Within]:
    """Of very many keys, the first and last are read, and a few of those that are ids."""
    if len(value) > _MOST_KEYS:
        ids, names = list(filter(_ID_KEY, value)), list(filterfalse(_ID_KEY, value))
        half = _MOST_KEYS // 2
        value = {key: value[key] for key in names[:half] + names[half:][-half:] + ids[:_MOST_ITEMS]}
    members = [(_member(place, key), member) for key, member in value.items()]
    return _copies(members), members


def _of_list(place: _Place, value: list[Any]) -> tuple[list[str], _Within]:
    items, inner = value[:_MOST_ITEMS], place.inner(place.path + ITEMS)
    found = [place.trait("items", min(len(value).bit_length(), 5))]
    if len(items) > 1:
        found += starmap(place.trait, _of_items(items))
    return found, [(inner, item) for item in items]


@lru_cache(maxsize=1 << 14)
def _member(place: _Place, key: str) -> _Place:
    return place.inner(f"{place.path}.{_step(key)}" if place.path else _step(key) or '""')


def _step(key: str) -> str:
    """Keys that are ids share one path."""
    return ANY_KEY if _ID_KEY(key) else key[:_LONGEST_KEY].replace("|", "¦").replace(ITEMS, "")


def _copies(members: _Within) -> list[str]:
    """The fields that hold the same text as a neighbour."""
    first: dict[str, _Place] = {}
    found = []
    for place, text in members:
        if text.__class__ is str and len(text) > 3:
            other = first.setdefault(text, place)
            if other.path != place.path:
                found.append(other.trait("copy", place.path))
    return found[:_MOST_ITEMS]


def _of_items(items: list[Any]) -> Iterator[tuple[str, str]]:
    """Whether a list repeats itself, or is sorted: by its items, or by one of their first keys."""
    columns = {"": items}
    if set(map(type, items)) == {dict}:
        for key in islice(items[0], _MOST_ITEMS):
            if by := _by(key):
                columns[by] = [item.get(key) for item in items]
    for by, column in columns.items():
        if max(map(column.count, column)) > 1:
            yield "twice", by
        kinds = set(map(type, column))
        if (kinds <= {int, float} or kinds == {str}) and column[0] != column[-1]:
            falls = column[0] > column[-1]
            if column == sorted(column, reverse=falls):
                yield "order", ("descending" if falls else "ascending") + by


@lru_cache(maxsize=1 << 12)
def _by(key: str) -> str:
    """How a finding names the column of a list's items under this key. One of ids is not read."""
    return "" if _ID_KEY(key) else " by " + (_step(key) or '""')


@lru_cache(maxsize=1 << 12)
def _of_type(place: _Place, kind: str | None) -> tuple[str, ...]:
    has = place.trait("has", place.parent)
    if kind is None:
        return has, place.trait("null", place.parent)
    return has, place.trait("given"), place.trait("type", kind)


@lru_cache(maxsize=1 << 14, typed=True)
def _of_value(place: _Place, value: Any) -> tuple[str, ...]:
    kind, is_argument = _TYPES.get(value.__class__), place.is_argument
    facts: list[tuple[str, object]] = []
    if kind == "string":
        facts = _of_string(value)
        lasting = "" if place.is_passing else _lasting(value, whole=is_argument)
        if lasting and not is_argument and _CHOICE(value):
            facts.append(("choice", value))
        elif not place.is_passing and (is_argument or not _is_sentence(value)):
            facts += [("part", hidden(part) if is_argument else part) for part in _parts(value)]
    elif kind == "number":
        facts = _of_number(value)
        lasting = repr(int(value) if abs(value) < 1e15 and value == int(value) else value)[:_SHORT]
    else:
        lasting = str(value).lower() if kind else ""
    if lasting and not _EPOCH(lasting) and (kind == "boolean" or not place.is_passing):
        facts.append(("is", f"{kind} {lasting}"))
    return *_of_type(place, kind), *starmap(place.trait, facts)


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
    if date := _DATE(text):
        facts.append(("year", date[1]))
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
    size = [("sized", ""), ("size", math.floor(math.log10(abs(number))))] if number else []
    return [("sign", sign), ("decimals", decimals), *size]
