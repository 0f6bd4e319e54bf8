"""Traits of a field's value that need the baseline: it is another, has stuck, or is long past."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from dedrift.signatures.traits.of_json import hidden
from dedrift.signatures.traits.tally import Tally
from dedrift.signatures.traits.trait import ARGUMENT, Trait, named
from dedrift.times import utc

_FREE, _FEWEST_VALUES = 0.7, 6  # the share of a field's golden values that differ
_COMMONEST = 0.35  # of a cycle's values, in a field that varies freely

_YEARS = ("year|", ARGUMENT + "year|")
_LAST_NUMBER = re.compile(r"(?<![\d.])(\d+)(\D*)$").search

_Cell = tuple[str, int, int]


class _Usual(NamedTuple):
    name: str  # of the trait that is made
    cycle: int  # the golden one that it came from
    hour: int
    value: str


def _field(name: str) -> str:
    """A value's name, up to the value."""
    return name[: len(name) - len(name.split("|", 3)[3])]


def _around_number(name: str) -> tuple[str, int] | None:
    """A value's name without its last number, and that number, if it is whole."""
    found = _LAST_NUMBER(name, len(_field(name)))
    return found and (f"{name[: found.start()]}#{found[2]}", int(found[1]))


class Values:
    """`golden` has the cycles of one signature, each with its hour and its values alone.

    A field's usual value is the one in its canary's first golden answer. That answer is then left
    out, so that the other golden ones are no likelier to have it than later ones.
    """

    def __init__(self, golden: Sequence[tuple[int, Tally]]) -> None:
        self._usual: dict[tuple[int, str], _Usual] = {}  # by canary, and the value or its type
        self._counters: dict[tuple[int, str], tuple[int, _Usual]] = {}  # likewise, less its number
        seen = set()
        for cycle, (hour, tally) in enumerate(golden):
            for name, canary, _ in tally.cells():
                if (key := (canary, _field(name))) not in seen:
                    seen.add(key)
                    self._take(name, canary, cycle, hour)
        self._year = utc(3600 * min((hour for hour, _ in golden), default=0)).year
        self._free = _free_fields([tally for _, tally in golden])

    def _take(self, name: str, canary: int, cycle: int, hour: int) -> None:
        _, tool, path, value, prefix = trait = Trait.of(name)
        kind, _, value = value.partition(" ")
        usual, compared, counted = (
            _Usual(named(prefix + rule, tool, path), cycle, hour, value)
            for rule in ("usual", "compared", "counted")
        )
        self._usual[canary, name] = usual
        self._usual[canary, named(prefix + "type", tool, path, kind)] = compared
        if (found := _around_number(name)) and not prefix and trait.has_one_value:
            self._counters[canary, found[0]] = found[1], counted

    def usual(self, canary: int, name: str) -> str:
        found = (u.value for (c, _), u in self._usual.items() if (c, u.name) == (canary, name))
        return next(found, "")

    def read(self, tally: Tally, hour: int, own: int | None) -> Iterator[_Cell]:
        """From a cycle's values, types and years. `own` is its place in the golden cycles."""
        seen = set()
        for name, canary, count in tally.cells():
            if name.startswith(_YEARS):
                yield from self._past(Trait.of(name), canary, count)
            elif usual := self._usual.get((canary, name)) or self._counted_on(canary, name, hour):
                yield usual.name, canary, count - (usual.cycle == own)
            if name.startswith(self._free):
                # Only a value's repeats in the cycle count, since ids would fill the memory.
                if repeats := count - (name not in seen):
                    _, tool, path, value, prefix = Trait.of(name)
                    yield named(prefix + "stuck", tool, path, hidden(value)), canary, repeats
                seen.add(name)

    def _past(self, date: Trait, canary: int, count: int) -> Iterator[_Cell]:
        """A date that follows the clock only moves on, so it never falls back before this year."""
        if date.has_one_value and int(date.value) < self._year:
            yield named(date.prefix + "past", date.tool, date.subject, self._year), canary, count

    def _counted_on(self, canary: int, name: str, hour: int) -> _Usual | None:
        """Whether it has moved by one for each day since the golden answer, in any time zone."""
        found = _around_number(name) if self._counters else None
        if not (found and (counter := self._counters.get((canary, found[0])))):
            return None
        number, counted = counter
        days = abs(hour - counted.hour) / 24
        return counted if abs(abs(found[1] - number) - days) < 1 else None


def _free_fields(golden: Sequence[Tally]) -> tuple[str, ...]:
    """Those that vary from answer to answer, and not just with the clock or the canary."""
    answers, cells = Counter[str](), set[tuple[int, str]]()
    shared = set()
    for tally in golden:
        values, fields = Counter[str](), Counter[str]()
        for name, canary, count in tally.cells():
            values[name] += count
            fields[_field(name)] += count
            cells.add((canary, name))
        answers += fields
        shared |= {
            _field(v) for v, n in values.items() if n > max(_COMMONEST * fields[_field(v)], 1)
        }
    different = Counter(_field(name) for _, name in cells)
    firsts = Counter(field for _, field in {(canary, _field(name)) for canary, name in cells})
    return tuple(
        field
        for field, count in (answers - firsts).items()
        if count >= _FEWEST_VALUES and different[field] - firsts[field] >= _FREE * count
        if field not in shared
    )
