import gzip
import io
import json
import zipfile
from pathlib import Path

import pytest

from dedrift.errors import DedriftError
from dedrift.signatures.answer import answer_text
from tests.histories import sql, write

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


NO = "I can't help with that request."


def graded(output, *components, ok=True, description="greet", question="Hi", **more):
    grading = {"pass": ok, "componentResults": list(components) or [{"pass": ok}]}
    return {
        "promptIdx": 0,
        "provider": {"id": "mock"},
        "testCase": {"description": description, "vars": {"q": question}},
        "response": output if isinstance(output, dict) else {"output": output},
        "success": ok,
        "failureReason": 0 if ok else 1,
        "gradingResult": grading,
    } | more


def promptfoo(*results):
    return [{"evalId": "eval-1", "results": {"version": 3, "results": list(results)}}]


SOUND = {"pass": True, "assertion": {"metric": "short"}}
DOWN = {"pass": False, "assertion": {"metric": "tone"}, "metadata": {"graderError": True}}


@pytest.mark.parametrize(
    "failure",
    [
        DOWN,
        {"pass": False, "componentResults": [DOWN]},
        {"pass": False, "assertion": {"metric": "tone"}, "reason": "API error: 503"},
    ],
)
def test_a_promptfoo_grader_that_fails_gives_no_verdict(read, failure):
    result = graded(
        "Hi.", SOUND, failure, ok=False, error="503", namedScores={"tone": 0, "short": 1}
    )
    [record] = records = read(promptfoo(result))
    assert not {"passed", "errors"} & set(record)
    assert record["metrics"] == {"short": 1}
    assert "a grader failed on 1 answer" in records.notes


def test_an_assertion_that_throws_is_no_failed_call(read):
    result = graded("Hi.", ok=False, failureReason=2, error="TypeError", gradingResult=None)
    [record] = read(promptfoo(result))
    assert record["output"] == {"text": "Hi."} and not {"passed", "errors"} & set(record)


@pytest.mark.parametrize(
    ("output", "answer"),
    [
        (f"Thinking: Hm.\n\n{NO}", NO),
        ("Thinking: Hm.\n\nMore.\nSignature: Er0B=\n\nOne.\n\nTwo.", "One.\n\nTwo."),
        ("Redacted Thinking: AbC=\n\nOne.", "One."),
        ('Reasoning: []{"a": 1}', '{"a": 1}'),
        ('Reasoning: [{"text": "Hm."}]\nOne.', "One."),
        ("Thinking: Hm.\n\nMore.\n\n\nOne.\n\nTwo.", "One.\n\nTwo."),
        ("Thinking: Hm.\n\nI should be brief.\n\nOne.\n\nTwo.", "One.\n\nTwo."),
        ("Reasoning: 2 and 2.\nAnswer: 4", "Reasoning: 2 and 2.\nAnswer: 4"),
        (
            {
                "output": "Reasoning: Hm.\nOne.",
                "raw": {
                    "object": "response",
                    "output": [{"role": "assistant", "content": ["One."]}],
                },
            },
            "One.",
        ),
    ],
)
def test_promptfoos_thinking_is_no_part_of_the_answer(read, output, answer):
    [record] = records = read(promptfoo(graded(output)))
    assert answer_text(record) == answer
    assert ("showThinking" in records.notes) == record["output"]["text"].startswith("<think>")


def test_anthropics_tool_calls_in_promptfoos_text(read):
    call = json.dumps({"type": "tool_use", "id": "t", "name": "find", "input": {"order": 7}})
    [record] = read(promptfoo(graded(f"Looking.\n\n{call}\n\n{call}")))
    assert record["output"] == {"text": "Looking."}
    assert record["tool_calls"] == [{"name": "find", "arguments": {"order": 7}}] * 2


def test_promptfoo_ids_stay_put_when_namesakes_change_places(read):
    tests = [graded("nine", question="open?"), graded("five", question="close?")]
    assert by_canary(read(promptfoo(*tests))) == by_canary(read(promptfoo(*tests[::-1])))
    assert len(by_canary(read(promptfoo(*tests)))) == 2


def sample(name, text="hi", at=1, **more):
    choice = {"message": {"role": "assistant", "content": text}, "stop_reason": "stop"}
    return {
        "id": name,
        "epoch": 1,
        "input": name,
        "output": {"choices": [choice]},
        "scores": {"exact": {"value": "C"}},
        "started_at": f"2026-03-01T0{at}:00:01Z",
    } | more


def inspect_log(*samples, at=1, status="success", task_id="abcdef"):
    spec = {"task": "t", "task_id": task_id, "created": f"2026-03-01T0{at}:00:00Z", "model": "m"}
    return [{"version": 2, "status": status, "eval": spec, "samples": list(samples)}]


def test_the_oldest_inspect_logs_have_no_times_or_events(read):
    [record] = read(inspect_log(sample("a", started_at=None, scores={"match": {"value": "I"}})))
    assert (record["passed"], record["ts"], record["output"]) == (False, 1772326800, {"text": "hi"})


def test_an_invalidated_sample_is_left_out(read):
    records = read(inspect_log(sample("a"), sample("b", invalidation={"reason": "sandbox"})))
    assert list(by_canary(records)) == ["a"] and "1 of 2 as invalidated" in records.notes


@pytest.mark.parametrize("nothing", [float("nan"), None, {"tone": float("nan")}])
def test_an_unscored_sample_neither_passes_nor_fails(read, nothing):
    scores = {"exact": {"value": "C"}, "judge": {"value": nothing}}
    [record] = read(inspect_log(sample("a", scores=scores)))
    assert "passed" not in record and record["metrics"] == {"exact": 1}


def model_event(tokens, **more):
    usage = {"input_tokens": tokens, "output_tokens": tokens}
    return {"event": "model", "model": "m", "output": {"usage": usage}, "working_time": 2} | more


@pytest.mark.parametrize(
    "scoring",
    [
        {"event": "span_begin", "type": "scorer", "id": "s"},
        {"event": "step", "type": "scorer", "action": "begin", "name": "judge"},
    ],
)
def test_an_inspect_graders_tokens_time_and_exception_are_its_own(read, scoring):
    failed = {"error": {"message": "RateLimitError"}}
    totals = {"model_usage": {"m": {"input_tokens": 510, "output_tokens": 510}}, "working_time": 5}
    events = [model_event(10), scoring, model_event(500), {"event": "error"}]
    [record] = read(inspect_log(sample("a", events=events, **totals, **failed)))
    assert (record["tokens_in"], record["tokens_out"], record["latency_ms"]) == (10, 10, 3000)
    assert not {"errors", "passed"} & set(record)
    events = [model_event(10), {"event": "error"}, scoring]
    assert read(inspect_log(sample("a", events=events, **failed)))[0]["errors"]


FIRST_TRY = inspect_log(
    sample("a"), sample("b", output={}, error={"message": "503"}), status="error"
)
RETRY = inspect_log(sample("a"), sample("b", at=2), sample("c", at=2), at=2)


def calls(dedrift):
    records = map(json.loads, dedrift("export").out.splitlines())
    return [(r["cycle_id"][13:15], r["canary_id"], "errors" in r) for r in records]


@pytest.mark.parametrize("imports", [["12"], ["21"], ["1", "2"], ["2", "1"], ["1", "12", "12"]])
def test_a_retried_inspect_run_counts_once(dedrift, imports):
    write(FIRST_TRY, "1"), write(RETRY, "2")
    for files in imports:
        dedrift("log", *files)
    assert calls(dedrift) == [("02", name, False) for name in "abc"]


def test_a_retry_adds_only_its_new_calls_to_a_run_that_was_used(dedrift):
    dedrift("log", write(FIRST_TRY, "1"))
    sql("UPDATE cycles SET state = 'closed'")
    for _ in range(2):
        dedrift("log", "1", write(RETRY, "2"))
        assert [call[:2] for call in calls(dedrift)] == [
            *(("01", "a"), ("01", "b"), ("02", "b"), ("02", "c"))
        ]


def test_a_run_that_was_all_cancelled_does_not_hold_up_its_retry(dedrift):
    cancelled = inspect_log(sample("a", error={"message": "CancelledError()"}), status="cancelled")
    assert "Nothing remains" in dedrift("log", write(cancelled, "1"), code=1).err
    assert "3 records" in dedrift("log", "1", write(RETRY, "2")).out


def test_two_whole_runs_stay_two_cycles(dedrift):
    logs = [write(inspect_log(sample("a", at=at), at=at), str(at)) for at in (1, 2)]
    assert "2 records into 2 cycles" in dedrift("log", *logs).out


def test_a_used_run_that_an_earlier_release_read_otherwise_is_already_stored(dedrift):
    dedrift("log", write(inspect_log(sample("a"))))
    sql("UPDATE cycles SET state = 'closed'")
    assert "1 were already" in dedrift("log", write(inspect_log(sample("a", scores={})))).out


def lm_sample(number, name, right, **more):
    return {
        "doc_id": number,
        "doc": {"question": f"{number} + 2?"},
        "target": "4",
        "resps": [["It is 4"]],
        "filtered_resps": ["4"],
        "filter": name,
        "metrics": ["exact_match"],
        "exact_match": right,
    } | more


def test_an_lm_eval_answer_counts_once_whatever_its_filters(read, tmp_path):
    rows = [lm_sample(n, *grade) for grade in (("strict", 0.0), ("loose", 1.0)) for n in (0, 1)]
    path = Path(write(rows, tmp_path / "samples_gsm8k_cot_2026-03-01T10-30-00.123456.jsonl"))
    first, _ = records = read(path)
    assert first == {
        "cycle_id": "2026-03-01T10-30-00.123456",
        "canary_id": "gsm8k_cot-0",
        "family": "gsm8k_cot",
        "ts": 1772361000.123456,
        "input": {"question": "0 + 2?"},
        "output": {"text": "It is 4"},
        "passed": False,
        "metrics": {"exact_match": 0},
    }
    assert "--where filter=NAME: loose" in records.notes
    assert [record["passed"] for record in read(path, where={"filter": "loose"})] == [True, True]


def test_lm_evals_multiple_choice_answer_is_the_likeliest_choice(dedrift):
    arguments = {f"gen_args_{n}": {"arg_0": "Sky?", "arg_1": c} for n, c in enumerate("AB")}
    chosen = {"resps": [[["-2.5", "False"]], [["-0.1", "True"]]], "metrics": ["acc"], "acc": 1.0}
    path = write([lm_sample(0, "none", None, arguments=arguments, **chosen)])
    assert "--cycle NAME" in dedrift("log", path, code=1).err
    dedrift("log", path, "--cycle", "monday")
    record = dedrift("export").json
    assert (record["cycle_id"], record["output"], record["passed"]) == (
        "monday",
        {"text": "B"},
        True,
    )


def test_format_names_what_the_keys_do_not_show(dedrift):
    [log] = inspect_log(sample("a"))
    del log["version"]
    dedrift("log", path := write([log]), code=1)
    assert "1 record" in dedrift("log", path, "--format", "inspect").out
    assert "Did you mean 'inspect'" in dedrift("log", path, "--format", "inspekt", code=1).err


def reordered(value, reverse):
    if isinstance(value, dict):
        return {key: reordered(value[key], reverse) for key in sorted(value, reverse=reverse)}
    return [reordered(item, reverse) for item in value] if isinstance(value, list) else value


LONG = {"aside": ["words " * 20] * 2000, "zone": "x" * 200_000}


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("name", ["inspect", "promptfoo", "lm-eval"])
def test_the_order_of_keys_does_not_matter(dedrift, name, reverse):
    [file] = {
        "inspect": inspect_log(sample("a")),
        "promptfoo": promptfoo(graded("hi")),
        "lm-eval": [lm_sample(0, "strict", 1.0, cycle_id="c")],
    }[name]
    if name == "promptfoo":
        file["results"] |= {"timestamp": "2026-03-01T00:00:00Z", "prompts": [{"raw": "{{q}}"}]}
    dedrift("log", write([file]))
    dedrift("log", write([reordered(file | LONG, reverse)]), "--project", "other")
    assert dedrift("export").json == dedrift("export", "--project", "other").json


def test_a_tools_file_is_recognised_through_a_pipe(dedrift, monkeypatch):
    [file] = inspect_log(sample("a"))
    text = json.dumps(reordered(file | LONG, False))
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(text.encode()))))
    dedrift("log", "-")
    assert dedrift("export").json["output"] == {"text": "hi"}


def counts(record):
    return {key: record[key] for key in record if key.startswith(("tokens", "cost", "sources"))}


def test_inspect_counts_cached_and_reasoning_tokens_and_cost(dedrift):
    usage = {"input_tokens": 7, "input_tokens_cache_write": 500, "output_tokens": 30}
    usage |= {"reasoning_tokens": 20, "total_cost": 0.25}
    grader = {"event": "model", "role": "grader", "model": "m"}
    grader["output"] = {"usage": {"total_cost": 0.05}}
    dedrift("log", write(inspect_log(sample("a", model_usage={"m": usage}, events=[grader]))))
    assert counts(dedrift("export").json) == {
        **{"tokens_in": 507, "tokens_cached": 0},
        **{"tokens_out": 30, "tokens_reasoning": 20, "cost": 0.2},
    }


@pytest.mark.parametrize(
    ("usage", "more"),
    [
        ({"completion": 30, "completionDetails": {"reasoning": 20, "cacheReadInputTokens": 90}}, 0),
        ({"completion": 10, "cached": 90, "completionDetails": {"reasoning": 20}}, 0.5),  # Gemini
    ],
)
def test_promptfoo_counts_cached_and_reasoning_tokens_and_cost(dedrift, usage, more):
    response = {"output": "hi", "tokenUsage": {"prompt": 100, "total": 130} | usage}
    response["metadata"] = {"citations": ["a", "b"]}
    dedrift("log", write(promptfoo(graded(response, cost=more))))
    assert counts(dedrift("export").json) == {
        **{"tokens_in": 100, "tokens_cached": 90, "tokens_out": 30, "tokens_reasoning": 20},
        **({"sources": 2, "cost": more} if more else {"sources": 2}),
    }
