"""Numbers, booleans and time stamps as people write them.

Each reader gives None for a missing value, and raises ValueError for one that it cannot read.
"""

import ast
import json
import math
import re
import warnings
from contextlib import suppress
from datetime import date, datetime, timezone
from functools import lru_cache
from typing import Any

from dedrift.errors import DedriftError
from dedrift.tabular.text import TOO_DEEP
from dedrift.text import shortened

MISSING_WORDS = frozenset(["", "-", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none"])
_BOOLEANS = {
    **dict.fromkeys(["true", "t", "yes", "y", "pass", "passed", "correct", "1"], True),
    **dict.fromkeys(["false", "f", "no", "n", "fail", "failed", "incorrect", "0"], False),
}
_LONGEST_LITERAL = 200_000
_NOT_A_LITERAL = (ValueError, TypeError, SyntaxError, MemoryError, RecursionError, OverflowError)


def quoted(value: object) -> str:
    """A value as a message shows it."""
    if isinstance(value, (dict, list, tuple)):
        return "an object" if isinstance(value, dict) else "a list"
    return shortened(repr(value[:100] if isinstance(value, str) else value), 60)


def is_missing(value: object) -> bool:
    if isinstance(value, str):
        return value.strip().lower() in MISSING_WORDS
    return value is None or (isinstance(value, float) and math.isnan(value))


def parse_embedded(text: str) -> Any:
    """A list or an object held in a cell: JSON, or as Python prints it, which pandas writes."""
    text = text.strip()
    if text.startswith(("[", "{")):
        try:
            return json.loads(text)
        except RecursionError:
            raise ValueError(TOO_DEEP) from None
        except ValueError:
            with suppress(*_NOT_A_LITERAL), warnings.catch_warnings():
                warnings.simplefilter("ignore")
                if len(text) <= _LONGEST_LITERAL:
                    return json.loads(json.dumps(ast.literal_eval(text)))
    raise ValueError(f"{quoted(text)} is not a JSON list or object")


def parse_boolean(value: object) -> bool | None:
    if value is True or value is False:
        return value
    if isinstance(value, str) and (known := _BOOLEANS.get(value.strip().lower())) is not None:
        return known
    advice = ""
    with suppress(ValueError):
        number = parse_number(value)
        if number in (None, 0, 1):
            return None if number is None else number == 1
        advice = ". Import a score as metrics.NAME"
    raise ValueError(f"{quoted(value)} is not true/false, 1/0 or yes/no{advice}")


# Numbers

_EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}").fullmatch
_FEWEST_WHOLES = 5
_OTHER_MARK = {".": ",", ",": "."}
_SPELLINGS = {
    mark: re.compile(
        rf"[+-]?(?:[1-9]\d{{0,2}}(?:[{group} '’\xa0\u202f]\d{{3}})+|\d*)(?:[{mark}]\d*)?"
        r"(?:[eE][+-]?\d+)?"
    ).fullmatch
    for mark, group in _OTHER_MARK.items()
}


class Numbers:
    """The numbers of a file or a column, whose plain cases (`12,5`) settle the doubtful (`1,234`).

    A column goes by its own numbers first, and then by the file's.
    """

    def __init__(self, delimiter: str | None = None) -> None:
        self._delimiter = delimiter
        self._file = self
        self._columns: dict[str, Numbers] = {}
        self._whole: bool | None = False
        self._wholes = 0  # how many whole numbers it has held
        self._marks: set[str] = set()  # the decimal marks of the plain numbers
        self._guess = ""  # the decimal mark that a doubtful number was read by
        self._guessed = ""  # that number
        self._small = ""  # a whole number, beside which 1.022 may well be the next size up

    def column(self, name: str, *, whole: bool | None = False) -> "Numbers":
        """The reader of one column. A `whole` one counts things, so 1.022 is no fraction there.

        With None, a column is taken for whole once it has begun with several whole numbers.
        """
        if name not in self._columns:
            column = self._columns[name] = Numbers(self._delimiter)
            column._file, column._whole = self, whole
        return self._columns[name]

    def read(self, value: Any) -> float | None:
        try:
            number = self._read_text(value.strip()) if isinstance(value, str) else float(value)
        except TypeError:
            if value is None:
                return None
            raise ValueError(f"{quoted(value)} is not a number") from None
        except OverflowError:
            raise ValueError("the number is too large") from None
        if math.isfinite(number):
            return number
        if math.isnan(number):
            return None
        raise ValueError(f"{quoted(value)} is not a finite number")

    def _read_text(self, text: str) -> float:
        if text.isdecimal():
            self._wholes += 1
            if 1 < len(text) < 4 and not self._small:
                self._small = text
                self._refuse_beside_small(self._guessed)
            return float(text)
        if _EITHER_WAY(text):
            separator = text[-4]
            return float(text.replace(separator, "." if self._mark_for(text) == separator else ""))
        for mark, spelled in _SPELLINGS.items():
            if spelled(text) and re.match(r"[+-]?[.,]?\d", text):
                if "." in text or "," in text:  # 1.234.567 tells the mark as well as 12,5 does
                    self._learn(mark, text)
                return float(re.sub(rf"[^\d{mark}eE+-]", "", text).replace(",", "."))
        if text.lower() in MISSING_WORDS:
            return math.nan
        raise ValueError(f"{quoted(text)} is not a number")

    def _mark_for(self, text: str) -> str:
        """The decimal mark by which a doubtful number is read."""
        separator = text[-4]
        marks = self._marks or self._file._marks
        if not self._marks and self._is_count(text):
            marks = {_OTHER_MARK[separator]}
        if len(marks) == 1:
            [mark] = marks
        elif not marks and (separator == "." or self._delimiter == ";"):
            mark = separator  # semicolons make room for decimal commas
            self._refuse_beside_small(text)
        else:
            raise _ambiguous(text)
        for scope in (self,) if marks else (self, self._file):
            if scope._guess not in ("", mark):
                raise _ambiguous(text, scope._guessed)
            scope._guess, scope._guessed = mark, text
        return mark

    def _is_count(self, text: str) -> bool:
        """Whether a doubtful number counts things, so that its separator marks thousands."""
        if self._guess and self._whole is not False:
            return self._guess != text[-4]
        if self._whole is None:
            return self._wholes >= _FEWEST_WHOLES
        return self._whole and bool(self._small or not text.endswith("000"))

    def _refuse_beside_small(self, guessed: str) -> None:
        """A column that holds both 987 and 1.022 may have gone past a thousand."""
        fraction = 0 < len(guessed) < 7 and self._guess in ("", guessed[-4])
        if fraction and self._small and not (self._marks or self._file._marks):
            raise _ambiguous(guessed, self._small)

    def _learn(self, mark: str, text: str) -> None:
        for scope in (self, self._file):
            if not scope._marks and scope._guess not in ("", mark):
                raise _ambiguous(scope._guessed, text)
            scope._marks.add(mark)


def _ambiguous(text: str, beside: str = "") -> ValueError:
    context = f" beside {quoted(beside)}" if beside else ""
    return ValueError(
        f"{text!r}{context} is ambiguous: {text[-4]!r} may mark thousands or decimals. Write"
        " numbers with a decimal point and no thousands separator"
    )


def parse_number(value: object) -> float | None:
    """One number on its own. For those of a file, use `Numbers`."""
    return Numbers().read(value)


# Time stamps

_EPOCH = datetime(1970, 1, 1)
_LATEST = (datetime(2200, 1, 1) - _EPOCH).total_seconds()
_NAME_IT = "Name its format with --date-format, such as '%d/%m/%Y %H:%M:%S'"
_ISO = re.compile(
    r"(\d{4}-\d\d-\d\d[Tt ]\d\d:\d\d:\d\d)(?:[.,](\d+))? ?(?:[Zz]|UTC|([+-]\d\d):?(\d\d)?)?"
).fullmatch


def parse_time(value: Any, date_format: str | None = None) -> float | None:
    """Seconds since 1970. No zone means UTC; the size of a number tells s, ms, us and ns apart."""
    if date_format is None and value.__class__ is str and value[4:5] == "-":
        try:
            moment = datetime.fromisoformat(value)
        except ValueError:
            moment = _read_date(value.strip())
        # This is `_seconds`, written out since nearly every row comes this way.
        seconds = moment.timestamp() if moment.tzinfo else (moment - _EPOCH).total_seconds()
    elif isinstance(value, date):
        return parse_time(value.isoformat())
    else:
        seconds = _read_epoch(value) if date_format is None else _read_format(value, date_format)
    if 0 <= seconds < _LATEST:
        return seconds
    if math.isnan(seconds):
        return None
    raise ValueError(f"{quoted(value)} is not a time between the years 1970 and 2200")


def _seconds(moment: datetime) -> float:
    return moment.timestamp() if moment.tzinfo else (moment - _EPOCH).total_seconds()


def refuse_day_counts(first: float | None, place: str) -> None:
    """A file that begins at 46023.5 counts days, as spreadsheets do, and not seconds into 1970."""
    if first and first % 1 and 36_526 <= first < 73_051:  # the years 2000 to 2099
        raise DedriftError(
            f"{place}: the time {first} looks like a spreadsheet's count of days. Format the column"
            " as a date before saving it, or write epoch seconds."
        )


def _read_epoch(value: Any) -> float:
    try:
        number = float(value if value.__class__ is not bool else "")
    except (ValueError, TypeError, OverflowError):
        if is_missing(value):
            return math.nan
        if not isinstance(value, str):
            raise ValueError(f"{quoted(value)} is not a time stamp") from None
        if re.fullmatch(r"\s*\d+,\d+\s*", value):
            return _read_epoch(value.replace(",", "."))
        return _seconds(_read_date(value.strip()))
    if number < 1e11:
        return number
    return number / (1e3 if number < 1e14 else 1e6 if number < 1e17 else 1e9)


def _read_format(value: object, date_format: str) -> float:
    if is_missing(value):
        return math.nan
    try:
        return _seconds(datetime.strptime(str(value).strip(), date_format))
    except (ValueError, re.error):
        raise ValueError(f"{quoted(value)} does not match --date-format {date_format!r}") from None


def _read_date(text: str) -> datetime:
    try:
        if iso := _ISO(text):  # respelled for Python 3.10, which takes only what it writes
            clock, fraction, hours, minutes = iso.groups("")
            zone = f"{hours or '+00'}:{minutes or '00'}"
            return datetime.fromisoformat(f"{clock}.{fraction[:6]:0<6}{zone}")
        readings = _readings(text) if len(text) < 100 else set()
    except (ValueError, ArithmeticError):
        readings = set()
    if len(readings) == 1:
        return next(iter(readings))
    if readings:
        problem = "is ambiguous: day and month could be either way"
    else:
        problem = "is not a date with a year, and a numeric offset for any zone but UTC"
    raise ValueError(f"{quoted(text)} {problem}. {_NAME_IT}")


@lru_cache(maxsize=256)
def _readings(text: str) -> set[datetime]:
    """Each moment that a whole date may mean."""
    from dateutil import parser

    def zone(name: str | None, offset: int | None) -> int:
        if name and offset is None:
            raise ValueError(name)  # CST, IST and their like each name several zones
        return offset or 0

    def read(default: datetime = _EPOCH, day: bool = False, year: bool = False) -> datetime:
        moment = parser.parse(text, default=default, tzinfos=zone, dayfirst=day, yearfirst=year)
        return moment.astimezone(timezone.utc)

    # People write GMT+1 for east of Greenwich, and dateutil reads it as POSIX does, for west.
    text = re.sub(r"(?:GMT|UTC)(?=[+-]\d)| \([\w ]+\)$", "", text)
    text = re.sub(r"^(\d\d/[A-Za-z]{3}/\d{4}):", r"\1 ", text)  # web servers' access logs
    moment = read()
    if moment != read(datetime(1972, 3, 3)):
        return set()
    if re.match(r"\d{4}[-/.](1[3-9]|[23]\d)", text):  # after the year comes the month
        return set()
    return {moment} if text[:4].isdecimal() else {moment, read(day=True), read(year=True)}
