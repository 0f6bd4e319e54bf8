"""A stream of events, or of counts per interval, from CSV or JSONL."""

import re
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain, islice, repeat
from typing import Any

from dedrift.bursts import cadence
from dedrift.bursts.detector import LARGEST_COUNT
from dedrift.errors import DedriftError
from dedrift.tabular.columns import ABSENT, find_key, fold, lookup, no_such_column, spell
from dedrift.tabular.rows import Numbered, Rows
from dedrift.tabular.values import Numbers, is_missing, parse_number, parse_time, refuse_day_counts
from dedrift.tabular.where import Where
from dedrift.times import utc

EventRow = dict[str, Any]
Event = tuple[float, float]
"""A time stamp and a count. A row that `--where` leaves out counts 0: time has passed."""

_TIME_NAME = re.compile(
    r"@?(event)?(t|ts|time|timestamp|datetime|date|when|epoch|created|createdat)(utc|s|ms)?"
).fullmatch
_COUNT_NAME = re.compile(r"count|cnt|n|value|total|events|errors|requests|hits|refusals").fullmatch
_DETAIL_NAME = re.compile(
    r"(?i)(.*[_ .(-])?(i|id|seq|index|status|code|level|ms|latency|duration)\)?"
).fullmatch
_CLOCK = re.compile(
    r"(?i)\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([AP]M)? ?(Z|UTC|[+-][\d:]{2,5})?"
).fullmatch
_DAY = re.compile(
    r"(\d{1,4}[-./ ]\w{1,9}[-./ ]\d{1,4}|[A-Za-z]{3,9} \d\d?,? \d{4}|20\d{6})(?:[ T]00:00:00)?"
).fullmatch
_LONGEST_HEAD = 1000


@dataclass(frozen=True)
class EventOptions:
    time: str | None = None
    count: str | None = None
    events: bool = False
    """Each row is one event, whatever its columns suggest."""
    where: Mapping[str, str] = field(default_factory=dict)
    date_format: str | None = None


class Events:
    """Reads the first rows at once, to find the columns, and the rest on demand."""

    def __init__(self, path: str, options: EventOptions) -> None:
        self._rows = Rows(path)
        self._options = options
        self.name = self._rows.name
        self.notes = self._rows.notes
        self.line = 0
        """Of the latest row."""
        self._where = Where(options.where, self.name)
        self._rest = iter(self._rows)
        first = next(self._rest, None)
        if first is None:
            raise DedriftError(f"{self.name} has no rows. It needs a header and a row an event.")
        self._numbers = Numbers(self._rows.delimiter).column("count", whole=None)
        self._clock: str | None = None
        self._time = self._time_column(first[1])
        refuse_day_counts(self._any_stamp(first[1]), self._rows.place(first[0]))
        if self._rows.delimiter:
            for column in (name for name in options.where if "." not in name):
                self._column(first[1], column, "--where")
        self._rest = chain([first], self._rest)
        self.count_column = options.count and self._column(first[1], options.count, "--count")
        if not (options.count or options.events):
            self.count_column = self._guess_count()

    def __iter__(self) -> Iterator[Event]:
        if self._options.where or self.count_column or self._clock:
            return self._counted()
        return self._single()

    def place(self) -> str:
        return self._rows.place(self.line)

    def _single(self) -> Iterator[Event]:
        """The usual case, kept lean: a million rows pass through here in a second or two."""
        column, date_format = self._time, self._options.date_format
        for line, row in self._rest:
            self.line = line
            try:
                ts = parse_time(row[column], date_format)
            except (KeyError, ValueError):
                ts = None
            yield (self._stamp(row) if ts is None else ts), 1.0

    def _counted(self) -> Iterator[Event]:
        matched = usable = False
        clean: deque[float] = deque(maxlen=_LONGEST_HEAD)  # the stamps before the first count
        row: EventRow = {}
        for line, row in self._rest:
            self.line = line
            if self._where.matches(row):
                matched = True
                count = self._count(row, self.count_column) if self.count_column else 1.0
                if count is not None:
                    if not usable and len(clean) >= cadence.ENOUGH_STAMPS:
                        yield from zip(clean, repeat(0.0))
                    usable = True
                    yield self._stamp(row), count
            elif not (self.count_column and usable) and (ts := self._any_stamp(row)) is not None:
                if not self.count_column:
                    yield ts, 0.0
                elif not clean or clean[-1] != ts:
                    clean.append(ts)
        if not matched:
            self._where.require_columns(row)
            self._stamp(row)
            self.notes.append(f"No row of {self.name} matches --where. {self._where.choices()}")
            yield from zip(clean, repeat(0.0))
        elif not usable:
            raise DedriftError(f"No row of {self.name} has a count in {self.count_column!r}.")

    def _peek(self) -> tuple[list[EventRow], bool]:
        """The first rows, and whether they come at a steady beat. They stay to be read."""
        head: list[Numbered] = []
        rows_at: Counter[float] = Counter()
        for line, row in islice(self._rest, _LONGEST_HEAD):
            head.append((line, row))
            if (ts := self._any_stamp(row)) is not None:
                rows_at[ts] += 1
            if len(rows_at) == cadence.ENOUGH_STAMPS:
                break
        self._rest = chain(head, self._rest)
        as_many_at_each = len(set(list(rows_at.values())[1:-1])) == 1
        return [row for _, row in head], as_many_at_each and cadence.is_regular(rows_at)

    def _stamp(self, row: EventRow) -> float:
        ts = self._cell(row, self._time, lambda value: self._moment(value, row))
        if ts is None:
            raise DedriftError(f"{self.place()}: the row has no time stamp in {self._time!r}.")
        return ts

    def _moment(self, value: Any, row: EventRow) -> float | None:
        date_format = self._options.date_format
        if self._clock is None:
            return parse_time(value, date_format)
        clock = row.get(self._clock)
        if is_missing(value) or is_missing(clock):
            return None
        if date_format and re.search("%[HIX]", date_format):
            return parse_time(f"{value} {clock}", date_format)
        return parse_time(f"{_iso_day(str(value).strip(), date_format)} {str(clock).strip()}")

    def _any_stamp(self, row: EventRow) -> float | None:
        with suppress(DedriftError):
            return self._stamp(row)
        return None

    def _count(self, row: EventRow, column: str) -> float | None:
        count = self._cell(row, column, self._numbers.read)
        if count is not None and not 0 <= count <= LARGEST_COUNT:
            raise DedriftError(
                f"{self.place()}, {column}: a count must be from 0 to {LARGEST_COUNT:g},"
                f" not {count:g}."
            )
        return count

    def _cell(
        self, row: EventRow, column: str, read: Callable[[Any], float | None]
    ) -> float | None:
        value = lookup(row, column)
        try:
            return None if value is ABSENT else read(value)
        except ValueError as error:
            raise DedriftError(f"{self.place()}, {column}: {error}.") from None

    def _column(self, row: EventRow, name: str, option: str) -> str:
        # Only a CSV header speaks for every row: in JSONL, --where may leave this one out.
        if lookup(row, name) is ABSENT and (self._rows.delimiter or self._where.matches(row)):
            raise no_such_column(self.name, name, row, option)
        return find_key(row, name) or name

    def _time_column(self, row: EventRow) -> str:
        given = self._options.time and self._column(row, self._options.time, "--time")
        days, clocks = _holding(_DAY, row, given), _holding(_CLOCK, row, given)
        whole = [key for key in row if key not in days and _TIME_NAME(fold(key))]
        chosen = given in (*days, *clocks) if given else set(whole) <= set(clocks)
        if chosen and len(days) == len(clocks) == 1 and not any(map(_looks_like_time, row)):
            self._clock = clocks[0]
            return days[0]
        if chosen and len(days) == 1 < len(clocks):
            raise DedriftError(
                f"{self.name} has dates in {days[0]!r}, and times of day in {spell(clocks)}."
                " Name the one to join to the date with --time."
            )
        if given:
            return given
        if any(map(_looks_like_time, row)):
            raise DedriftError(
                f"{self.name} has no header. Add a first line that names the columns."
            )
        found = [key for key in row if _TIME_NAME(fold(key))]
        found = found or [key for key in row if _looks_like_time(row[key]) or len(row) == 1]
        if len(found) != 1:
            raise DedriftError(
                f"Cannot tell which column of {self.name} holds the time. Name it with --time:"
                f" {spell(found or row)}. The header must be the first line."
            )
        return found[0]

    def _guess_count(self) -> str | None:
        """Counts that were read as single events would look like a perfectly quiet stream."""
        rows, regular = self._peek()
        known = {fold(column) for column in (self._time, *self._options.where, "")}
        others = [key for key in dict.fromkeys(chain(*rows)) if fold(key) not in known]
        numeric = [key for key in others if _may_count(key, [row.get(key) for row in rows])]
        named = [key for key in numeric if _COUNT_NAME(fold(key))]
        if len(named) == 1 and (regular or others == named or fold(named[0]) == "count"):
            return named[0]
        if numeric and regular:
            raise DedriftError(
                f"The rows of {self.name} come at a steady beat, like counts per interval. Name the"
                f" count with --count ({spell(numeric)}), or pass --events if a row is one event."
            )
        return None


def _holding(matches: Callable[[str], object], row: EventRow, given: str | None) -> list[str]:
    """The columns that hold such a value: the given one, else those named like a time, else all."""
    found = [key for key in row if matches(str(row[key]).strip()) and not _DETAIL_NAME(key)]
    named = [key for key in found if _TIME_NAME(fold(key))]
    return [key for key in found if key == given] or named or found


@lru_cache(maxsize=16)
def _iso_day(text: str, date_format: str | None) -> str:
    compact = "%Y%m%d" if text.isdecimal() else None
    return f"{utc(parse_time(text, date_format or compact) or 0):%Y-%m-%d}"


def _may_count(name: str, values: list[object]) -> bool:
    if all(map(is_missing, values)):
        return bool(_COUNT_NAME(fold(name)))
    return not _DETAIL_NAME(name) and any(map(_is_number, values))


def _is_number(value: object) -> bool:
    with suppress(ValueError):
        return not isinstance(value, bool) and parse_number(value) is not None
    return bool(re.fullmatch(r"[\d.,]+", str(value)))  # only the file can settle 1,234


def _looks_like_time(value: object) -> bool:
    """A date with a four-digit year, or an epoch of this century."""
    pattern = r"\d{4}-\d\d-\d\d.*|\d\d?[./]\d\d?[./]\d{4}.*|1\d{9}(\d{3}){0,3}([.,]\d+)?"
    return bool(re.fullmatch(pattern, str(value).strip()))
