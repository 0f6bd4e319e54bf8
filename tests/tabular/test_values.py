from datetime import datetime, timezone

import pytest

from dedrift.tabular.values import Numbers, parse_boolean, parse_number, parse_time

MOMENT = datetime(2026, 1, 14, 10, 30, tzinfo=timezone.utc).timestamp()


@pytest.mark.parametrize(
    "written",
    [
        "2026-01-14T10:30:00Z",
        "2026-01-14 10:30",
        " 2026-01-14t10:30:00z ",
        "2026-01-14 10:30:00.0000000",
        "2026-01-14 10:30:00,000 UTC",
        "2026-01-14T16:00:00+0530",
        "2026-01-14 05:30:00-05",
        "20260114T103000Z",
        "2026/01/14 10:30",
        "14.01.2026 10:30",
        "01/14/2026, 10:30:00 AM",
        "14/Jan/2026:11:30:00 +0100",
        "Wed, 14 Jan 2026 10:30:00 GMT",
        "Wed Jan 14 2026 11:30:00 GMT+0100 (Central European Standard Time)",
        datetime(2026, 1, 14, 10, 30),
        *(int(MOMENT) * 1000**power for power in range(4)),
        f"{MOMENT:.0f}000",
        f"{MOMENT:.0f},0",
    ],
)
def test_spellings_of_one_moment(written):
    assert parse_time(written) == MOMENT


@pytest.mark.parametrize(
    ("written", "problem"),
    [
        ("01/02/2026", "ambiguous.*--date-format"),
        ("13/01/26", "ambiguous"),
        ("10:30", "not a date"),
        ("Jan 14", "not a date"),
        ("2026-13-01", "not a date"),
        ("2026-02-30T10:00:00Z", "not a date"),
        ("14 Jan 2026 10:30 CST", "numeric offset"),
        ("0001-01-01T00:00:00Z", "between the years"),
        (-1, "between the years"),
        (1e30, "between the years"),
        (True, "not a time stamp"),
    ],
)
def test_doubtful_times_are_refused(written, problem):
    with pytest.raises(ValueError, match=problem):
        parse_time(written)


def test_a_format_settles_an_ambiguous_date():
    assert parse_time("01/02/2026", "%d/%m/%Y") == parse_time("2026-02-01")
    with pytest.raises(ValueError, match="does not match"):
        parse_time("2026-02-01", "%d/%m/%Y")


@pytest.mark.parametrize("written", [None, "", " ", "NA", "n/a", "null", "NaN", float("nan")])
def test_missing_stays_missing(written):
    assert parse_number(written) is parse_time(written) is parse_boolean(written) is None


@pytest.mark.parametrize(
    "written", ["1234.5", " 1234,5 ", "1,234.5", "1.234,5", "1\xa0234,5", "1'234.5", "1.2345E+03"]
)
def test_spellings_of_one_number(written):
    assert parse_number(written) == 1234.5


@pytest.mark.parametrize("written", ["12 ms", "1,2,3", "1_000", ".", "inf", "1e999", [1], 10**400])
def test_what_is_not_a_number(written):
    with pytest.raises(ValueError, match="number"):
        parse_number(written)


@pytest.mark.parametrize(
    ("delimiter", "cells", "last"),
    [
        (",", ["1.234"], 1.234),
        (";", ["1,234"], 1.234),
        (",", ["0.5", "1,234"], 1234),
        ("\t", ["0,125", "1,234"], 1.234),
        (";", ["12,5", "1.234"], 1234),
        (",", ["1.234.567", "1.022"], 1022),
        (",", ["1,234,567", "1,022"], 1022),
        (",", ["812.345", "950", "1.5", "1.022"], 1.022),
        (",", ["1.022", "1.234.567"], None),
        (";", ["987", "1.022"], None),
        (";", ["1.022", "987"], None),
        (",", ["1,234"], None),
        (";", ["1.234", "12,5"], None),
        (";", ["1,234", "12.5"], None),
        (";", ["1,234", "1.234"], None),
    ],
)
def test_plain_numbers_settle_doubtful_ones(delimiter, cells, last):
    numbers = Numbers(delimiter)
    if last is None:
        with pytest.raises(ValueError, match="ambiguous"):
            list(map(numbers.read, cells))
    else:
        assert list(map(numbers.read, cells))[-1] == last


def test_a_column_goes_by_its_own_numbers_before_the_files():
    numbers = Numbers(",")
    score, size, time = map(numbers.column, ("score", "size", "time"))
    assert [score.read("0.5"), time.read("1.022")] == [0.5, 1.022]
    assert [size.read("2.000.000"), size.read("1.022"), score.read("1.022")] == [2e6, 1022, 1.022]
    with pytest.raises(ValueError, match=r"'1\.022' beside '1\.234\.567' is ambiguous"):
        time.read("1.234.567")


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["987", "1.022", "2.000"], [987, 1022, 2000]),
        (["1.022", "98", "2.000"], [1022, 98, 2000]),
        (["1,022"], [1022]),
        (["512.000"], [512]),
    ],
)
def test_a_count_has_no_thousandths(cells, values):
    assert list(map(Numbers(",").column("tokens", whole=True).read, cells)) == values


def test_verdicts():
    assert all(parse_boolean(value) is True for value in (True, "TRUE", " Yes", 1, 1.0, "1,0"))
    assert all(parse_boolean(value) is False for value in (False, "False", "no", 0, "0.0"))
    with pytest.raises(ValueError, match=r"metrics\.NAME"):
        parse_boolean(0.5)
