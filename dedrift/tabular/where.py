"""`--where COLUMN=VALUE`: keeping some of the rows."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, TypeVar

from dedrift.tabular.columns import ABSENT, Row, lookup, no_such_column, spell
from dedrift.tabular.values import parse_boolean

_Place = TypeVar("_Place")
_MOST_SEEN = 50


class _Condition:
    def __init__(self, column: str, text: str) -> None:
        self.column = column
        self.text = text.strip()
        self.seen: dict[str, None] = {}
        # What the text stands for among JSON's other values. True is 1 there, as in Python.
        self.others: list[object] = [None] if self.text.lower() in ("", "null") else []
        for read in (int, float, parse_boolean):
            with suppress(ValueError):
                self.others.append(read(self.text))
                break
        self.words = {self.text}
        if self.text.lower() in ("true", "false"):
            self.words = {self.text.lower(), self.text.upper(), self.text.title()}

    def holds(self, row: Row) -> bool:
        value = lookup(row, self.column)
        if value is ABSENT:
            return not self.text
        if len(self.seen) < _MOST_SEEN:
            self.seen["{…}" if isinstance(value, (dict, list)) else str(value)[:100]] = None
        return value.strip() in self.words if isinstance(value, str) else value in self.others


class Where:
    def __init__(self, conditions: Mapping[str, str], name: str) -> None:
        self.conditions = [_Condition(*pair) for pair in conditions.items()]
        self._name = name

    def matches(self, row: Row) -> bool:
        keep = True
        for condition in self.conditions:  # all of them, so that each sees the choices
            keep &= condition.holds(row)
        return keep

    def filter(
        self, rows: Iterable[tuple[_Place, dict[str, Any]]], has_header: bool = False
    ) -> Iterator[tuple[_Place, dict[str, Any]]]:
        """The rows that meet every condition. A column that no row has is an error."""
        last = None
        for place, row in rows:
            if last is None and has_header:
                self.check_header(row)
            last = row
            if self.matches(row):
                yield place, row
        if last is not None:
            self.require_columns(last)

    def check_header(self, first: Row) -> None:
        """A header speaks for every row, and a live pipe has no end at which to say so."""
        for condition in self.conditions:
            if "." not in condition.column and lookup(first, condition.column) is ABSENT:
                raise no_such_column(self._name, condition.column, first, "--where")

    def require_columns(self, last: Row) -> None:
        for condition in self.conditions:
            if condition.text and not condition.seen:
                raise no_such_column(self._name, condition.column, last, "--where")

    def choices(self) -> str:
        """Sentences on the values that the columns had, for when no row was kept."""
        return " ".join(
            f"{c.column} is one of: {spell(c.seen)}." for c in self.conditions if c.seen
        )
