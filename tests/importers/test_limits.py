"""Whatever a file holds, the outcomes are records or a message."""

import gzip
import json
import subprocess
import sys
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dedrift.errors import DedriftError
from dedrift.importers.mapping import FIELDS
from dedrift.records.reading import Converter
from dedrift.times import iso

IDS = {"cycle_id": "c", "canary_id": "k"}
WORDS = st.sampled_from(
    [
        *("role", "assistant", "content", "text", "structured", "type", "name", "function"),
        *("tool_calls", "arguments", "refusal", "choices", "message", "metadata", "family"),
        *("model", "contains", "", "NA", "true", "1,5", "[1]", "{'a': 1}", "2026-01-02 10:00"),
        *("\ud800", "1e999", "007", " [", "20260230", "1/2/3 4:5 +99"),
    ]
)
TEXT = WORDS | st.text(max_size=6)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=6,
)
TURNS = st.dictionaries(WORDS, VALUES, max_size=2).map(lambda turn: turn | {"role": "assistant"})
COLUMNS = st.sampled_from([*FIELDS.values(), "metrics.a", "output.text", "input.metadata.family"])
ROWS = st.dictionaries(COLUMNS, VALUES | TURNS | st.lists(TURNS, max_size=2), max_size=3)
EDITS = st.lists(
    st.tuples(st.integers(0, 1 << 20), st.binary(max_size=3), st.integers(0, 3)), max_size=3
)

CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (300 << 20, 300 << 20))
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
from dedrift.importers.source import ImportOptions, Source
from dedrift.errors import DedriftError
for path in sys.argv[1:]:
    try:
        print(len(list(Source(path, ImportOptions()))))
    except DedriftError as error:
        print(error)
"""


def assert_exports_losslessly(records):
    for record in records:
        exported = record | {"ts": iso(record["ts"])} if "ts" in record else record
        again = Converter().record(json.loads(json.dumps(exported, allow_nan=False)))
        assert json.dumps(again) == json.dumps(record)


@settings(max_examples=200)
@given(ROWS)
def test_any_row(read, row):
    with suppress(DedriftError):
        assert_exports_losslessly(read([IDS | row]))


@given(st.dictionaries(COLUMNS, TEXT, max_size=3), st.dictionaries(COLUMNS, COLUMNS, max_size=2))
def test_any_cells_under_any_map(read, cells, mapping):
    text = "\n".join(map("\t".join, [IDS | cells, (IDS | cells).values()]))
    with suppress(DedriftError):
        assert_exports_losslessly(read(text.encode(errors="replace"), mapping))


@pytest.mark.parametrize(
    "name", ["inspect.eval", "promptfoo.json.gz", "cycle_id,canary_id\nc,k\n", json.dumps([IDS])]
)
@given(edits=EDITS)
def test_any_damage(read, samples, name, edits):
    content = bytearray((samples / name).read_bytes() if "." in name else name.encode())
    for position, inserted, removed in edits:
        at = -1 - position % len(content)  # from the end, where an archive's index is
        content[at : at + removed] = inserted
    with suppress(DedriftError):
        assert_exports_losslessly(
            read(bytes(content), where={"promptIdx": "0"} if "foo" in name else {})
        )


@pytest.mark.parametrize("name", ["inspect.json.gz", "promptfoo.json.gz"])
@given(random=st.randoms(use_true_random=True), value=VALUES)
def test_any_shape_inside_a_tools_file(read, samples, name, random, value):
    document = json.loads(gzip.decompress((samples / name).read_bytes()))
    rows = document.get("samples") or document["results"]["results"]
    del rows[1:]
    holder = random.choice([document, rows[0], rows[0]])
    while True:
        key = random.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
        if not (isinstance(holder[key], (dict, list)) and holder[key]) or random.random() < 0.4:
            break
        holder = holder[key]
    holder[key] = value
    with suppress(DedriftError):
        assert_exports_losslessly(read([document]))


@pytest.mark.parametrize("depth", [101, 100_000])
def test_nesting_has_a_limit(read, depth):
    def row(depth):
        return f'{{"cycle_id": 1, "canary_id": 1, "input": {"[" * depth}{"]" * depth}}}\n'

    assert_exports_losslessly(read(row(100)))
    with pytest.raises(DedriftError, match=r"line 1.*limit of 100 levels"):
        read(row(depth))


def test_a_value_that_holds_itself():
    loop = []
    loop.append(loop)
    with pytest.raises(ValueError, match="input: nested deeper"):
        Converter().record(IDS | {"input": loop})


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limit on address space")
def test_endless_records_are_refused_in_bounded_memory(tmp_path):
    bombs = [
        (b'{"output": "', b"x"),
        (b'[{"input": [', b"[],"),
        (b"", b" "),
        (b"{", b"\n"),
        (b"", b"\0"),
        (b"cycle_id,canary_id\n", b","),
        (b'cycle_id,canary_id\n1,"', b"x" * 99 + b"\n"),
        (b"cycle_id,canary_id\n", b'"' + b"x" * 99 + b'\n",'),
    ]
    paths = [tmp_path / f"{number}.gz" for number in range(len(bombs))]
    for path, (start, filling) in zip(paths, bombs, strict=True):
        mebibyte = gzip.compress(filling * ((1 << 20) // len(filling)))
        path.write_bytes(gzip.compress(start) + mebibyte * 1024)
    large = tmp_path / "large.jsonl"
    large.write_text(json.dumps(IDS | {"output": "x" * (15 << 20)}))
    done = subprocess.run(
        [sys.executable, "-c", CAPPED, large, *paths], capture_output=True, text=True
    )
    accepted, *refused = done.stdout.splitlines()
    assert accepted == "1"
    assert ["limit of 16 MiB" in line for line in refused] == [True] * len(bombs), done
