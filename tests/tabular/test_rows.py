import csv
import gzip
import io
import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dedrift.errors import DedriftError
from dedrift.tabular.columns import ABSENT, lookup
from dedrift.tabular.rows import Rows


class Trickle(io.BytesIO):
    def __init__(self, data, size):
        super().__init__(data)
        self.size = size

    def read1(self, _):
        return self.read(self.size)


def rows_of(text, size=1 << 16, **where):
    rows = Rows("log", where)
    return list(rows.read(Trickle(text.encode() if isinstance(text, str) else text, size))), rows


@pytest.mark.parametrize(
    "text",
    [
        'a,b\n1,"x, y"\n',
        '\ufeffa,b\r\n1,"x, y"\r\n',
        'a,b\r1,"x, y"\r',
        "a;b\n1;x, y",
        "sep=;\na;b\n1;x, y\n;\n",
        "\na\tb\n\n  \n1\tx, y\n",
        'a, b\n1, "x, y"\n',
        'a ,b \n1,"x, y"\n',
        'a,b\n1,"x, y",\na,b\n',
        '{"a": "1", "b": "x, y"}',
        '\ufeff[\n {"a": "1",\n  "b": "x, y"}\n]\n',
        '\n{\n "a": "1",\n "b": "x, y"\n}\n\n',
    ],
)
@pytest.mark.parametrize("size", [1, 1 << 16])
def test_spellings_of_one_row(text, size):
    found, rows = rows_of(text, size)
    assert [row for _, row in found] == [{"a": "1", "b": "x, y"}]
    assert not rows.notes


@pytest.mark.parametrize("size", [1, 7, 1 << 16])
@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ('a,b\r\n1,"x\r\ny"\r\n\r\n2,z\u2028\r\n3,\r\n', [2, 5, 6]),
        ('{"a": "\u2028"}\n{"a":\n2}\n{"a": 3}\r\n\r\n{"a": 4}\r\n{"a": 5}', [1, 2, 4, 6, 7]),
        ('[{"a":\n1},\n\n{"a": 2}]', [1, 4]),
    ],
)
def test_a_row_knows_its_first_line(text, lines, size):
    assert [line for line, _ in rows_of(text, size)[0]] == lines


@given(st.lists(st.tuples(st.text(max_size=8), st.text(max_size=8)), max_size=4), st.integers(1, 9))
def test_what_the_standard_writers_write_is_read_back(pairs, size):
    wanted = [{"n": "1", "a": a.replace("\0", ""), "b": b.replace("\0", "")} for a, b in pairs]
    table = io.StringIO()
    writer = csv.DictWriter(table, ["n", "a", "b"])
    writer.writeheader()
    writer.writerows(wanted)
    lines = "\n".join(json.dumps(row, ensure_ascii=False) for row in wanted)
    for text in (table.getvalue(), lines, json.dumps(wanted, indent=1)):
        assert [row for _, row in rows_of(text, size)[0]] == wanted


def test_a_last_line_cut_anywhere_is_left_for_later():
    last = r'{"a": [true, null, -1.5e+3, -Infinity], "b": "é\n\ud83d\ude00", "c": {}}'.encode()
    for cut in range(1, len(last)):
        found, rows = rows_of(b'{"a": 1}\n' + last[:cut])
        assert found == [(1, {"a": 1})]
        assert "line 2" in rows.notes[0]


def test_a_cut_line_after_an_array_is_left_for_later():
    found, rows = rows_of('[{"a": 1}]\n{"a": ')
    assert found == [(1, {"a": 1})]
    assert "line 2" in rows.notes[0]


@pytest.mark.parametrize("last", [b"2", b'2,"half', b'2,"said ""no"', b'2,"said "', b"2,\xc3"])
def test_a_cut_last_row_of_csv_is_left_for_later(last):
    found, rows = rows_of(b"a,b\n1,x\n" + last)
    assert len(found) == 1
    assert "line 3" in rows.notes[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"a": 1}\n{"a": "x\n{"a": 3}\n', "line 2: not valid JSON"),
        ('{"a": 1}\n{"a": \n', "line 2: the JSON is cut short"),
        ('{"a": 1}\n{"a": oops}', "line 2: not valid JSON"),
        ('[{"a": 1}, {"a": 2', "cut short"),
        ('{"a": 1}\n17\n', "line 2: expected a JSON object"),
        ("a,b\n1,2\n1,2,3\n", "line 3: the row has 3 cells"),
        ("a,b\n1\n1,2\n", "line 2: the row has 1 cell,"),
        ('a,b\n1,"x\n2,y\n3,z\n4,w', "line 2: a quote is unmatched"),
        ('a,b\n1,"two\nlines and\na half', "line 2: .* cut off inside"),
        ('a,b\n1,"x\n2,y, z\n3,y, z\n4,w', "line 2: .* cut off inside"),
        ('a,b\n1,"half\n', "line 2: .* cut off inside"),
        ("a,b,a\n1,2,3\n", "2 columns are named 'a'"),
        ('```json\n{"a": 1}\n```', "line 1: remove this code fence"),
        (b"a,b\n1,2\n3,caf\xe9\n", "line 3: this is not UTF-8"),
        ("a,b\n".encode("utf-16"), "line 1: this is not UTF-8"),
    ],
)
def test_a_broken_file_is_named_by_line(text, message):
    with pytest.raises(DedriftError, match=message):
        rows_of(text)


def test_gzip_and_a_large_cell(tmp_path):
    path = tmp_path / "log"
    packed = gzip.compress(b"a,b\n1," + b"x" * 200_000 + b"\n")
    path.write_bytes(packed)
    assert list(Rows(str(path))) == [(2, {"a": "1", "b": "x" * 200_000})]
    path.write_bytes(packed[:-9])
    with pytest.raises(DedriftError, match="cut short"):
        list(Rows(str(path)))


def test_a_file_that_cannot_be_read(tmp_path):
    for path in (tmp_path, tmp_path / "absent"):
        with pytest.raises(DedriftError, match="Cannot read"):
            list(Rows(str(path)))


@pytest.mark.parametrize(
    "writes",
    [(b"a\n1\n", b"2\r\n"), (b'{"a": "1"}\n', b'{"a": "2"}\n'), (b'[{"a": "1"}', b',{"a": "2"}')],
)
def test_a_live_pipe_gives_each_row_as_it_arrives(writes, monkeypatch):
    outlet, inlet = os.pipe()
    with (
        os.fdopen(outlet) as pipe,
        ThreadPoolExecutor(1) as pool,
        os.fdopen(inlet, "wb", 0) as writer,
    ):
        monkeypatch.setattr(sys, "stdin", pipe)
        rows = iter(Rows("-"))
        for wanted, data in zip("12", writes, strict=True):
            writer.write(data)
            assert pool.submit(next, rows).result(timeout=30)[1] == {"a": wanted}


def test_columns_by_any_spelling_or_path():
    row = {"Latency (ms)": 1, "a.b": {"C": [{"d": 2}]}, "cell": '{"x": 3}', "none": None}
    assert lookup(row, "latency_ms") == 1
    assert lookup(row, "a.b.c.0.d") == lookup(row, "A.B.C.-1.d") == 2
    assert lookup(row, "cell.x") == 3
    assert lookup(row, "none.x") is None
    assert lookup(row, "a.b.e") is lookup(row, "other") is ABSENT


def test_where_compares_values_as_they_are_typed():
    text = '{"a": 1, "b": true}\n{"a": 1.0, "b": "FALSE"}\n{"a": "1", "b": null}\n{"a": 10}\n'

    def kept(**where):
        return [line for line, _ in rows_of(text, **where)[0]]

    assert kept(a="1") == [1, 2, 3]
    assert kept(A="1", b="false") == [2]
    assert kept(b="true") == [1]
    assert kept(b="") == [3, 4]


@pytest.mark.parametrize("text", ["model,a\nx,1\n", '{"model": "x"}'])
def test_where_on_a_column_that_does_not_exist(text):
    with pytest.raises(DedriftError, match=r"no column 'modle' for --where\. Did you mean 'model'"):
        rows_of(text, modle="x")
