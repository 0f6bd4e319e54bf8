"""Which columns of a stream hold the time and the count, judged from its first rows."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import chain

from dedrift.errors import DedriftError
from dedrift.tabular.columns import Row, fold, spell
from dedrift.tabular.values import is_missing, parse_number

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


def time_columns(row: Row, given: str | None, file: str) -> tuple[str, str | None]:
    """The column of the time stamp. Or that of the date, with that of the time of day."""
    has_header = not any(map(_looks_like_time, row))
    named = [key for key in row if _TIME_NAME(fold(key))]
    days, clocks = _holding(_DAY, row, given), _holding(_CLOCK, row, given)
    candidates = [given] if given else named
    if len(days) == 1 and set(candidates) <= {*days, *clocks}:
        if len(clocks) > 1:
            raise DedriftError(
                f"{file} has dates in {days[0]!r}, and times of day in {spell(clocks)}."
                " Name the one to join to the date with --time."
            )
        if clocks and has_header:
            return days[0], clocks[0]
    if not (given or has_header):
        raise DedriftError(f"{file} has no header. Add a first line that names the columns.")
    found = candidates or [key for key in row if _looks_like_time(row[key]) or len(row) == 1]
    if len(found) != 1:
        raise DedriftError(
            f"Cannot tell which column of {file} holds the time. Name it with --time:"
            f" {spell(found or row)}. The header must be the first line."
        )
    return found[0], None


def count_column(rows: list[Row], taken: Iterable[str], regular: bool, file: str) -> str | None:
    """Counts that were read as single events would look like a perfectly quiet stream."""
    known = {fold(column) for column in (*taken, "")}
    others = [key for key in dict.fromkeys(chain(*rows)) if fold(key) not in known]
    numeric = [key for key in others if _may_count(key, [row.get(key) for row in rows])]
    named = [key for key in numeric if _COUNT_NAME(fold(key))]
    if len(named) == 1 and (regular or others == named or fold(named[0]) == "count"):
        return named[0]
    if numeric and regular:
        raise DedriftError(
            f"The rows of {file} come at a steady beat, like counts per interval. Name the"
            f" count with --count ({spell(numeric)}), or pass --events if a row is one event."
        )
    return None


def _holding(matches: Callable[[str], object], row: Row, given: str | None) -> list[str]:
    """The columns that hold such a value: the given one, else those named like a time, else all."""
    found = [key for key in row if matches(str(row[key]).strip()) and not _DETAIL_NAME(key)]
    named = [key for key in found if _TIME_NAME(fold(key))]
    return [key for key in found if key == given] or named or found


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
