"""Rows in a list inside an object."""

import json

import pytest

from tests.histories import write

CASES = [
    {"name": f"case-{n}", "input": f"{n}?", "actualOutput": f"{n}.", "success": n > 0}
    for n in range(3)
]
RUN = {"run": "mon", "data": {"scores": [{"metric": "tone"}], "testCases": CASES}}
NAMES = ("--map", "canary_id=name", "--map", "output=actualOutput")


def test_each_row_of_the_list_is_a_call(dedrift):
    path = write([RUN, RUN | {"run": "tue"}])
    options = ("--rows", "data.testCases", "--map", "cycle_id=_parent.run", "--where", "success=1")
    assert "unknown fields: success." in dedrift("log", path, *options, *NAMES).err
    records = map(json.loads, dedrift("export").out.splitlines())
    assert [(r["cycle_id"], r["canary_id"], r["input"], r["output"]["text"]) for r in records] == [
        (day, f"case-{n}", f"{n}?", f"{n}.") for day in ("mon", "tue") for n in (1, 2)
    ]


@pytest.mark.parametrize(
    "options",
    [
        (),
        NAMES,
        ("--map", "canary_id=run", "--map", "output=data.testCases.actualOutput"),
        ("--rows", "data.cases"),
        ("--rows", "run"),
    ],
)
def test_an_error_points_at_the_list(dedrift, options):
    said = dedrift("log", write([RUN]), "--cycle", "c", *options, code=1).err
    assert "--rows: data.testCases, data.scores." in said


def test_a_path_that_reads_one_row_of_many_does_not_pass_silently(dedrift):
    first = ("--cycle", "c", "--map", "output=data.testCases.0.actualOutput", "--map")
    said = dedrift("log", write([RUN]), *first, "canary_id=data.testCases.0.name", code=1).err
    assert "1 of the 3 objects" in said and "--rows data.testCases" in said
    assert "1 of the 3 objects" in dedrift("log", write([RUN]), *first, "canary_id=run").err


def test_the_last_message_of_a_conversation_is_not_one_row_of_many(dedrift):
    turns = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    path = write([{"cycle_id": "c", "canary_id": "k", "turns": turns}])
    assert "Warning" not in dedrift("log", path, "--map", "output=turns.-1.content").err


def test_a_suite_is_drafted_from_the_list(dedrift):
    assert "0?" in dedrift("suite", "from", write([RUN]), "--rows", "data.testCases").out
