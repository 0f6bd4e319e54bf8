"""Which column feeds which field: by its own name, or through `--map FIELD=COLUMN`."""

from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from dedrift.errors import DedriftError, did_you_mean
from dedrift.importers.origin import MARKS
from dedrift.records import fields
from dedrift.records.reading import FieldError
from dedrift.tabular.columns import ABSENT, Row, descend, fold, spell, split_path
from dedrift.tabular.nested import PARENT
from dedrift.tabular.values import Numbers, parse_embedded

FIELDS = {fold(field): field for field in fields.readers(Numbers(), None)}

_OBJECTS = ("metrics", "config", "input", "output")  # a column may give one member of these
_OUTPUT = ("text", "structured")
_SYNONYMS = {"error": "errors", "latency_s": "latency_ms"}
_SYNONYMS |= {second: first for first, second in _SYNONYMS.items()}
# Naming things by a column, or copying it to a score, leaves the column its own meaning.
_COPIES = ("cycle_id", "canary_id", "family", "repetition", "id", "metrics", "config")
_ALWAYS_THEMSELVES = ("cycle_id", "canary_id", "family", "model", "ts")
_OLD_BOOKKEEPING = ("source", "config_fingerprint")  # of version 0.5.0
_MOST_UNKNOWN = 1000


class _Link(NamedTuple):
    target: str  # a field, or a member of one: `metrics.score`
    key: str
    inside: str  # the path within the column's value


class ColumnMap:
    def __init__(self, mapping: Mapping[str, str]) -> None:
        self.mapping = {_checked(field): column.strip() for field, column in mapping.items()}
        self.unseen = {field: column for field, column in self.mapping.items() if column}
        self.unknown: dict[str, None] = {}
        self._links = lru_cache(maxsize=32)(self._find_links)

    def notes(self) -> list[str]:
        return [f"Ignored unknown fields: {spell(self.unknown)}."] if self.unknown else []

    def fields_of(self, row: dict[str, Any]) -> dict[str, Any]:
        """The row's values under the names of the fields."""
        if (links := self._links(tuple(row))) is None:
            return row
        raw: dict[str, Any] = {}
        for target, key, inside in links:
            value = descend(row[key], inside) if inside else row[key]
            if value is ABSENT:
                continue
            self.unseen.pop(target, None)
            if "." in target:
                _put_member(raw, target, value)
            else:
                raw[target] = value
        return raw

    def _find_links(self, keys: tuple[str, ...]) -> list[_Link] | None:
        """For rows with these keys, each field before its members. None if they need no change."""
        row = dict.fromkeys(keys)
        links = []
        for target, column in self.mapping.items():
            key, inside = split_path(row, column)
            if column and key is not None:
                links.append(_Link(target, key, inside))
        links += self._own_links(row, links)
        if not self.mapping and all(key == target and "." not in key for target, key, _ in links):
            return None
        return sorted(links, key=lambda link: link.target.count("."))

    def _own_links(self, row: Row, mapped: list[_Link]) -> list[_Link]:
        """The columns that are named after a field. Notes those that feed nothing."""
        links: dict[str, _Link] = {}
        quiet = {"", MARKS, PARENT, *(link.key for link in mapped)}
        if "config_fingerprint" in row:
            quiet.update(_OLD_BOOKKEEPING)
        for key in row:
            target = _target(key)
            if target is None or (target in links and key != target):
                if key not in quiet and len(self.unknown) < _MOST_UNKNOWN:
                    self.unknown[key[:100]] = None
            elif not self._is_overridden(target) and _keeps_meaning(key, target, mapped):
                links[target] = _Link(target, key, "")
        return list(links.values())

    def _is_overridden(self, target: str) -> bool:
        field = target.partition(".")[0]
        return any(name in self.mapping for name in (target, field, _SYNONYMS.get(field, "")))


def _keeps_meaning(key: str, own: str, mapped: list[_Link]) -> bool:
    uses = [link.target.partition(".")[0] for link in mapped if link.key == key and not link.inside]
    if not uses or own in _ALWAYS_THEMSELVES:
        return True
    return own != "id" and all(field in _COPIES for field in uses)


def _target(name: str) -> str | None:
    """The field, or the member of one, that a name stands for."""
    head, dot, member = name.strip().partition(".")
    field = FIELDS.get(fold(head))
    if not dot:
        return field
    if field in ("input", "output") or not head.islower():  # METRICS.SCORE, but not metrics.BLEU
        member = member.lower()
    if field not in _OBJECTS or not member or (field == "output" and member not in _OUTPUT):
        return None
    return f"{field}.{member}"


def _checked(name: str) -> str:
    if (target := _target(name)) is None:
        raise DedriftError(
            f"--map names the field {name!r}, which records do not have."
            f"{did_you_mean(name, FIELDS.values())} The form is --map FIELD=COLUMN, and the fields"
            f" are {', '.join(FIELDS.values())} and metrics.NAME."
        )
    return target


def _put_member(raw: dict[str, Any], target: str, value: Any) -> None:
    field, _, member = target.partition(".")
    if value is None or (value == "" and target != "output.text"):
        return
    if target == "output.structured" and isinstance(value, str):
        with suppress(ValueError):
            value = parse_embedded(value)
    holder = raw.get(field)
    if field in ("input", "output") and not isinstance(holder, dict):
        holder = {"messages" if isinstance(holder, list) else "text": holder} if holder else {}
    try:
        holder = raw[field] = dict(fields.as_object(holder) or {})
    except ValueError as error:
        raise FieldError(field, str(error)) from None
    *parents, leaf = member.split(".") if field == "input" else [member]
    for parent in parents:
        inner = holder.get(parent)
        holder[parent] = holder = dict(inner) if isinstance(inner, dict) else {}
    holder[leaf] = value


def read_cells(raw: dict[str, Any]) -> dict[str, Any]:
    """What CSV cannot say by type: an input or an output that is an object."""
    for field in ("input", "output"):
        cell = raw.get(field)
        if isinstance(cell, str) and cell.startswith(("{", "[")):
            with suppress(ValueError):
                match field, parse_embedded(cell):
                    case ("output", {"text": _, "structured": _} as value):
                        raw[field] = value
                    case ("input", {"text": _} | {"messages": _} | [{"role": _}, *_] as value):
                        raw[field] = value
    return raw
