import gzip
import io
import json
import zipfile

import pytest

from dedrift.errors import DedriftError

ECHO = {"provider": "echo", "prompt": "terse"}


def by_canary(records):
    return {record["canary_id"]: record for record in records}


def loaded(path):
    return json.loads(gzip.decompress(path.read_bytes()))


def test_an_inspect_log_is_a_cycle_and_an_epoch_a_repetition(read, samples):
    records = read(samples / "inspect.eval")
    assert len({record["cycle_id"] for record in records}) == 1
    assert sorted(record["repetition"] for record in records) == [1, 1, 1, 2, 2, 2]
    assert not records.notes
    assert not records.partial
    order, secret, down = map(by_canary(records).get, ("order", "2", "down"))
    wanted = {
        "family": "tools",
        "input": "Where is order 7?",
        "output": {"text": "It shipped."},
        "tool_calls": [{"name": "lookup", "arguments": {"order": 7}}],
        "tokens_in": 20,
        "tokens_out": 8,
        "steps": 2,
        "passed": True,
        "metrics": {"brevity": 0.5},
        "model": "mockllm/model",
    }
    assert {key: order[key] for key in wanted} == wanted
    assert (order["config"]["temperature"], order["config"]["served_model"]) == (0.5, "mock-1")
    assert (secret["passed"], secret["finish_reason"]) == (False, "content_filter")
    assert secret["metrics"] == {"brevity": 1}
    assert down["errors"] == ["RuntimeError('the provider is down')"]
    assert "output" not in down


def test_both_inspect_formats_give_the_same_records(read, samples):
    def key(record):
        return record["canary_id"], record["repetition"]

    assert sorted(read(samples / "inspect.json.gz"), key=key) == read(samples / "inspect.eval")


def test_a_run_that_was_cut_short_is_partial_and_its_cancelled_calls_are_no_failures(read, samples):
    records = read(samples / "inspect-failed.eval")
    assert records.partial == {records[0]["cycle_id"]}
    assert [record["canary_id"] for record in records if "errors" in record] == ["down"]
    assert "1 of 4 as cancelled" in records.notes


def test_inspects_cached_answers_are_left_out(read, samples):
    records = read(samples / "inspect-cached.eval")
    assert list(by_canary(records)) == ["2"]
    assert "1 of 2 as cached" in records.notes


def test_a_run_that_has_not_ended_waits(read, samples):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as writer:
        writer.writestr("_journal/start.json", "{}")
    for log in (archive.getvalue(), [loaded(samples / "inspect.json.gz") | {"status": "started"}]):
        records = read(log)
        assert records == []
        assert "has not ended" in records.notes


def test_several_grades_make_one_verdict_and_stay_as_metrics(read, samples):
    log = loaded(samples / "inspect.json.gz")
    values = {"a": "C", "b": {"style": "P", "size": 3}, "label": "polite"}
    log["samples"][0]["scores"] = {name: {"value": value} for name, value in values.items()}
    record = read([log])[0]
    assert (record["passed"], record["metrics"]) == (False, {"a": 1, "b.style": 0.5, "b.size": 3})


def test_another_zip_file_is_named_as_such(read):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as writer:
        writer.writestr("xl/workbook.xml", "")
    with pytest.raises(DedriftError, match="save a spreadsheet as CSV"):
        read(archive.getvalue())


def test_older_inspect_logs(read, data):
    logs = [read(path) for path in sorted((data / "inspect").iterdir())]
    assert [len(records) for records in logs] == [10, 10, 3, 1]
    assert [bool(records.partial) for records in logs] == [False, False, True, False]
    assert [record["passed"] for record in logs[2]] == [True, True, False]


def test_a_promptfoo_run_is_a_cycle(read, samples):
    records = read(samples / "promptfoo.json.gz", where=ECHO)
    assert len(records) == 6
    assert len({record["cycle_id"] for record in records}) == 1
    hours, refund, hello = map(by_canary(records).get, ("hours", "Refund order 7.", "Hello"))
    assert hours["output"] == {"text": "Briefly: When do you open?"}
    assert (hours["family"], hours["passed"], hours["metrics"]) == ("faq", True, {"topical": 1})
    assert (hours["model"], hours["config"]) == ("echo", {"prompt": "Briefly: {{q}}"})
    assert refund["passed"] is False
    assert "errors" not in refund, "a failed assertion is not a failed call"
    assert not {"passed", "tokens_out", "refusal"} & set(hello)


def test_several_providers_or_prompts_need_where(read, samples):
    with pytest.raises(DedriftError, match=r"--where.*'echo' prompt='terse'.*provider='flaky'"):
        read(samples / "promptfoo.json.gz")
    with pytest.raises(DedriftError, match=r"promptIdx=0.*promptIdx=1\)\.$"):
        read(samples / "promptfoo.json.gz", where={"provider": "echo"})


def test_promptfoos_cached_answers_errors_and_tool_calls(read, samples):
    records = read(samples / "promptfoo.json.gz", where={"promptIdx": "3"})
    assert "2 of 6 as cached" in records.notes
    assert records.partial
    refund, hello = by_canary(records).values()
    assert refund["tool_calls"] == [{"name": "refund", "arguments": '{"order":7}'}]
    assert (hello["errors"], "passed" in hello) == (["HTTP 500"], False)
    with pytest.raises(DedriftError, match="--no-cache"):
        read(samples / "promptfoo.json.gz", where={"promptIdx": "3", "description": "hours"})


def test_promptfoo_tests_that_share_a_description_stay_apart(read, samples):
    run = loaded(samples / "promptfoo.json.gz")
    for result in run["results"]["results"]:
        result["testCase"]["description"] = "same"
    assert len(by_canary(read([run], where=ECHO))) == 3


def test_a_key_in_a_providers_url_is_dropped(read, samples):
    run = loaded(samples / "promptfoo.json.gz")
    for result in run["results"]["results"]:
        result["provider"] = {"id": "https://me:secret@example.com/chat?key=secret"}
    assert read([run], where={"promptIdx": "0"})[0]["model"] == "https://example.com/chat"
