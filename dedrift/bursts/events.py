"""A stream of events, or of counts per interval, from CSV or JSONL."""

import re
from collections import Counter, deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from itertools import chain, islice, repeat
from typing import Any

from dedrift.bursts import cadence, columns
from dedrift.bursts.detector import LARGEST_COUNT
from dedrift.errors import DedriftError
from dedrift.tabular.columns import ABSENT, Row, at, find_key, lookup, no_such_column
from dedrift.tabular.rows import Numbered, Rows
from dedrift.tabular.values import Numbers, is_missing, parse_time, refuse_day_counts
from dedrift.tabular.where import Where
from dedrift.times import utc

Event = tuple[float, float]
"""A time stamp and a count."""

_LONGEST_HEAD = 1000


class Events:
    """Reads the first rows at once, to find the columns, and the rest on demand."""

    def __init__(
        self,
        path: str,
        *,
        time: str | None,
        count: str | None,
        guess_count: bool,
        where: Mapping[str, str],
        date_format: str | None,
    ) -> None:
        self._rows = Rows(path)
        self.name, self.notes = self._rows.name, self._rows.notes
        self._where = Where(where, self.name)
        self._date_format = date_format
        self._rest = iter(self._rows)
        if (first := next(self._rest, None)) is None:
            raise DedriftError(f"{self.name} has no rows. It needs a header, then a row per event.")
        self._rest = chain([first], self._rest)
        self._line, row = first
        given = time and self._column(row, time, "--time")
        self._time, self._clock = columns.time_columns(row, given, self.name)
        refuse_day_counts(self._any_stamp(row), self.place())
        if self._rows.delimiter:
            self._where.check_header(row)
        self.count_column = count and self._column(row, count, "--count")
        if guess_count and not count:
            head, regular = self._peek()
            self.count_column = columns.count_column(head, [self._time, *where], regular, self.name)

    def __iter__(self) -> Iterator[Event]:
        if self.count_column:
            return self._counts(self.count_column)
        return self._chosen_events() if self._where.conditions or self._clock else self._events()

    def place(self) -> str:
        """Of the latest row."""
        return self._rows.place(self._line)

    def _events(self) -> Iterator[Event]:
        """The usual case, kept lean: a million rows pass through here in a second or two."""
        column, date_format = self._time, self._date_format
        for line, row in self._rest:
            self._line = line
            try:
                ts = parse_time(row[column], date_format)
            except (KeyError, ValueError):
                ts = None
            yield (self._stamp(row) if ts is None else ts), 1.0

    def _chosen_events(self) -> Iterator[Event]:
        """A row that `--where` leaves out counts 0, since it shows that time has passed."""
        matched = False
        for line, row in self._rest:
            self._line = line
            if self._where.matches(row):
                matched = True
                yield self._stamp(row), 1.0
            elif (ts := self._any_stamp(row)) is not None:
                yield ts, 0.0
        if not matched:
            self._note_no_match(row)

    def _counts(self, column: str) -> Iterator[Event]:
        """Rows that `--where` leaves out before the first count show that there was none."""
        numbers = Numbers(self._rows.delimiter).column(column, whole=None)
        matched = begun = False
        before: deque[float] = deque(maxlen=_LONGEST_HEAD)
        for line, row in self._rest:
            self._line = line
            if self._where.matches(row):
                matched = True
                if (count := self._count(row, column, numbers)) is None:
                    continue
                if not begun and len(before) >= cadence.ENOUGH_STAMPS:
                    yield from zip(before, repeat(0.0))
                begun = True
                yield self._stamp(row), count
            elif not begun:
                ts = self._any_stamp(row)
                if ts is not None and not (before and before[-1] == ts):
                    before.append(ts)
        if not matched:
            self._note_no_match(row)
            yield from zip(before, repeat(0.0))
        elif not begun:
            raise DedriftError(f"No row of {self.name} has a count in {column!r}.")

    def _note_no_match(self, last: Row) -> None:
        """A clean log is no error, but a column that is missing or holds no times is."""
        self._where.require_columns(last)
        self._stamp(last)
        self.notes.append(f"No row of {self.name} matches --where. {self._where.choices()}")

    def _peek(self) -> tuple[list[Row], bool]:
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

    def _stamp(self, row: Row) -> float:
        value = row[self._time] if self._time in row else at(row, self._time)
        try:
            if self._clock is None:
                ts = parse_time(value, self._date_format)
            else:
                ts = _joined(value, row.get(self._clock), self._date_format)
        except ValueError as error:
            raise DedriftError(f"{self.place()}, {self._time}: {error}.") from None
        if ts is None:
            raise DedriftError(f"{self.place()}: the row has no time stamp in {self._time!r}.")
        return ts

    def _any_stamp(self, row: Row) -> float | None:
        with suppress(DedriftError):
            return self._stamp(row)
        return None

    def _count(self, row: Row, column: str, numbers: Numbers) -> float | None:
        try:
            count = numbers.read(row[column] if column in row else at(row, column))
            if count is not None and not 0 <= count <= LARGEST_COUNT:
                raise ValueError(f"a count must be from 0 to {LARGEST_COUNT:g}, not {count:g}")
        except ValueError as error:
            raise DedriftError(f"{self.place()}, {column}: {error}.") from None
        return count

    def _column(self, row: Row, name: str, option: str) -> str:
        # Only a CSV header speaks for every row: in JSONL, --where may leave this one out.
        if lookup(row, name) is ABSENT and (self._rows.delimiter or self._where.matches(row)):
            raise no_such_column(self.name, name, row, option)
        return find_key(row, name) or name


def _joined(day: Any, clock: Any, date_format: str | None) -> float | None:
    """The time of a date and a time of day. The format may be of both, or of the date alone."""
    if is_missing(day) or is_missing(clock):
        return None
    if date_format and re.search("%[HIX]", date_format):
        return parse_time(f"{day} {clock}", date_format)
    return parse_time(f"{_iso_day(str(day).strip(), date_format)} {str(clock).strip()}")


@lru_cache(maxsize=16)
def _iso_day(text: str, date_format: str | None) -> str:
    compact = "%Y%m%d" if text.isdecimal() else None
    return f"{utc(parse_time(text, date_format or compact) or 0):%Y-%m-%d}"
