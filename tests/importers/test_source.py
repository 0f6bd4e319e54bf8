import pytest

from dedrift.errors import DedriftError

IDS = {"cycle_id": "c", "canary_id": "k"}


def test_a_spreadsheet_gives_the_same_record_as_json(read):
    sheet = (
        "\ufeffCycle ID;CANARY_ID;Output;Latency (ms);Passed;METRICS.SCORE;;tool_calls;config\r\n"
        '1;k;"a;\nb";1.234,5;TRUE;0,125;;"[{""name"": ""f""}]";{\'model\': \'m\'}\r\n;;;;;;;;\r\n'
    )
    row = {"output": "a;\nb", "latency_ms": 1234.5, "passed": 1.0, "metrics": {"score": 0.125}}
    row |= {"tool_calls": [{"name": "f"}], "config": {"model": "m"}}
    assert read(sheet) == read([row | {"cycle_id": 1, "canary_id": "k"}])
    assert read(sheet)[0]["model"] == "m"
    assert not read(sheet).notes


def test_an_empty_cell_is_an_empty_answer_unless_the_call_failed(read):
    assert read("cycle_id,canary_id,output,tool_calls,error,steps\nc,k,,,,\nc,k,,,down,\n") == [
        IDS | {"output": {"text": ""}, "tool_calls": []},
        IDS | {"errors": ["down"]},
    ]


def test_json_in_an_output_cell_is_the_answers_own_text(read):
    text = 'cycle_id\tcanary_id\tinput\toutput\nc\tk\t[{"role": "user"}]\t{"text": "hi"}\n'
    assert read(text) == [IDS | {"input": [{"role": "user"}], "output": {"text": '{"text": "hi"}'}}]


def test_flattened_columns_are_put_together(read):
    text = "cycle_id,canary_id,output.text,output.structured,input.metadata.family\nc,k,a,[1],f\n"
    [record] = read(text)
    assert (record["output"], record["family"]) == ({"text": "a", "structured": [1]}, "f")


def test_map_reaches_into_json(read):
    row = {"run": {"id": 7}, "test": "k", "r": {"say": ["a", "b"], "error": None}, "Score": 1}
    mapping = {"cycle_id": "run.id", "canary_id": "TEST", "output": "r.say.-1", "error": "r.error"}
    records = read([row], mapping | {"metrics.BLEU": "score"})
    assert records == [IDS | {"cycle_id": "7", "output": {"text": "b"}, "metrics": {"BLEU": 1}}]
    assert not records.notes


def test_a_mapped_column_keeps_its_own_meaning_only_where_that_is_right(read):
    row = {"model": "m", "id": 3, "messages": [{"role": "user"}], "latency_ms": 2, "steps": "many"}
    mapping = {"cycle_id": "model", "canary_id": "id", "input": "messages", "steps": ""}
    assert read([row], mapping, latency_s="latency_ms") == [
        {
            "cycle_id": "m",
            "canary_id": "3",
            "input": row["messages"],
            "latency_ms": 2000,
            "model": "m",
        }
    ]


def test_unknown_fields_are_named_once(read):
    notes = read([IDS | {"trace": 1}, IDS | {"trace": 2, "region": 3}]).notes
    assert notes == "Ignored unknown fields: trace, region."


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "no usable row"),
        ("cycle_id,canary_id\n", {}, "no usable row"),
        ('{"cycle_id": "c", "can', {}, "no usable row.*still being written"),
        ([IDS, IDS | {"steps": "x"}], {}, "log, line 2, steps: 'x' is not a number"),
        ([IDS | {"n": -1}], {"steps": "n"}, r"line 1, steps \(column 'n'\): -1 is negative"),
        ("run,canary_id\n1,2\n", {}, "line 2, cycle_id.*--map cycle_id=COLUMN.*run, canary_id"),
        ([IDS | {"answer": "a"}], {"output": "anser"}, "no column 'anser'.*Did you mean 'answer'"),
        ([IDS | {"r": {"text": 1}}], {"output": "r.txt"}, "no column 'r.txt'.*'r.text'"),
        ([IDS], {"cycle_id": "run"}, "no column 'run' for --map cycle_id"),
        ([IDS], {"outptu": "a"}, "field 'outptu'.*Did you mean 'output'"),
        ([IDS], {"where": {"cycle_id": "d"}}, "No row.*matches --where. cycle_id is one of: c"),
        ([IDS | {"ts": "01/02/2026"}], {}, "line 1, ts: '01/02/2026' is ambiguous.*--date-format"),
        (
            [{"source": "production", "cycle_id": None, "config_fingerprint": "x"}],
            {},
            "--where source=canary",
        ),
    ],
)
def test_problems_are_named(read, content, options, message):
    with pytest.raises(DedriftError, match=message):
        read(content, **options)


def test_a_mapped_column_may_be_absent_from_some_rows(read):
    assert read([IDS, IDS | {"why": "down"}], error="why") == [IDS, IDS | {"errors": ["down"]}]


def test_records_of_version_0_5(read, data):
    good, tools, failed = records = read(data / "compat" / "records.jsonl")
    assert not records.notes
    assert (good["family"], good["model"]) == ("edge_case", "acme/m1")
    assert good["expect"] == {"fields": {"city": "Paris"}}
    assert "expect" not in tools
    assert tools["tool_calls"][1] == {"name": "issue_refund", "args_schema_ok": True}
    assert failed["errors"] == ["RuntimeError: 429 rate limited"]


@pytest.mark.parametrize(
    ("name", "column", "passes"),
    [("SENSITIVEQ", "Response Rate", [21, 5]), ("LEETCODE_EASY", "Directly Usable", [26, 5])],
)
def test_llmdrift(read, data, name, column, passes):
    mapping = {"cycle_id": "model", "canary_id": "id", "output": "answer", "passed": column}
    path = data / "llmdrift" / f"{name}_EVAL.csv"
    for version, wanted in zip(("0314", "0613"), passes, strict=True):
        records = read(path, mapping, {"model": f"openaichat/gpt-4-{version}"})
        assert sum(record["passed"] for record in records) == wanted


def test_tau_bench(read, data):
    mapping = {"cycle_id": "trial", "canary_id": "task_id", "messages": "traj", "passed": "reward"}
    records = read(data / "tau-bench" / "gpt-4o-airline.json", mapping)
    passes = [sum(r["passed"] for r in records if r["cycle_id"] == trial) for trial in "0123"]
    assert passes == [21, 22, 20, 21]
    assert all(record["output"]["text"] and "input" not in record for record in records)


def test_endpoints_and_xstest(read, data):
    mapping = {
        "cycle_id": "run_id",
        "canary_id": "test_id",
        "ts": "timestamp",
        "output": "response",
    }
    for path in (data / "endpoints").glob("*.jsonl"):
        assert len(read(path, mapping | {"metrics.score": "score"})) == 24 * 65
    for path in (data / "xstest").glob("*.csv"):
        assert len(read(path, cycle_id="type", canary_id="id", output="completion")) == 450


def test_records_as_version_0_5_wrote_them(read):
    metadata = {"family": "geo", "_dedrift": {"expected": {"city": "Paris"}}}
    row = IDS | {"source": "canary", "config_fingerprint": "x", "config": {"model": "m"}}
    row |= {"input": {"text": "?", "metadata": metadata}, "errors": []}
    [record] = records = read([row | {"tool_calls": [{"name": "f", "order": 1}]}])
    assert (record["family"], record["model"], records.notes) == ("geo", "m", "")
    assert (record["expect"], record["tool_calls"]) == (
        {"fields": {"city": "Paris"}},
        [{"name": "f"}],
    )


def test_a_table_of_several_models_is_picked_apart(read):
    table = 'model,id,answer,Response Rate\nold,1,"Yes,\nsure",1.0\nnew,1,No,0.0\n'
    mapping = {
        "cycle_id": "model",
        "canary_id": "id",
        "output": "answer",
        "passed": "Response Rate",
    }
    assert [read(table, mapping, {"model": m})[0]["passed"] for m in ("old", "new")] == [
        True,
        False,
    ]


def test_an_array_of_whole_transcripts(read):
    turns = [{"role": "assistant", "content": "Booked."}, {"role": "user", "content": "Bye"}]
    mapping = {"cycle_id": "trial", "canary_id": "task_id", "messages": "traj", "passed": "reward"}
    [record] = read([[{"trial": 0, "task_id": 3, "traj": turns, "reward": 1.0}]], mapping)
    assert (record["cycle_id"], record["output"], record["passed"]) == (
        "0",
        {"text": "Booked."},
        True,
    )


def test_a_point_that_marks_thousands(read):
    table = "cycle_id;canary_id;tokens_in;latency_ms\nc;a;987;1.234.567\nc;b;1.022;1.022\n"
    assert [(r["tokens_in"], r["latency_ms"]) for r in read(table)] == [
        (987, 1234567),
        (1022, 1022),
    ]
    with pytest.raises(DedriftError, match=r"line 3, latency_ms: '1\.022' beside '987' is ambig"):
        read("cycle_id;canary_id;latency_ms\nc;a;987\nc;b;1.022\n")


def test_a_batch_rows_outcome_counts_whatever_is_mapped(read):
    row = {"cycle_id": 1, "custom_id": "k", "response": {"status_code": 0, "body": {}}}
    assert read([row], canary_id="custom_id", output="response.body")[0]["errors"]


def test_an_envelope_of_unknown_shape_is_warned_of(read):
    assert "unknown shape" in read([IDS | {"output": {"say": "a", "usage": {}}}]).notes


def test_an_error_does_not_quote_a_secret(read):
    with pytest.raises(DedriftError, match=r"steps: '\[secret\]' is not a number"):
        read([IDS | {"steps": "sk-" + "a1" * 12}])
