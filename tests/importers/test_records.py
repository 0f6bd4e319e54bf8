import json
from dataclasses import dataclass
from datetime import date

import numpy as np
import pytest

from dedrift.records.reading import Converter

IDS = {"cycle_id": "c", "canary_id": "k"}
CALL = {"id": "1", "type": "function", "function": {"name": "find", "arguments": '{"a": 1'}}
READ_CALL = {"name": "find", "arguments": '{"a": 1'}


def fields(**raw):
    return {key: value for key, value in Converter().record(IDS | raw).items() if key not in IDS}


def said(content, **more):
    return {"role": "assistant", "content": content, **more}


def test_missing_values_have_no_key():
    nothing = dict.fromkeys(["family", "ts", "output", "tool_calls", "passed", "metrics", "model"])
    assert fields(**nothing, latency_ms=float("nan"), steps="", retries="NA", other=1) == {}


def test_ids_are_text():
    assert {
        Converter().record(IDS | {"canary_id": one})["canary_id"] for one in (1, 1.0, "1", " 1")
    } == {"1"}
    assert Converter().record(IDS | {"canary_id": "1.10"})["canary_id"] == "1.10"
    assert fields(repetition="2.0") == fields(repetition=2) == {"repetition": 2}


def test_lone_surrogates_stay_in_answers_and_out_of_names():
    odd = "a\ud83d"
    record = fields(family=odd, model=odd, tool_calls=[{"name": odd}], metrics={odd: 1}, output=odd)
    assert record.pop("output") == {"text": odd}
    assert json.dumps(record, ensure_ascii=False).encode().count(rb"a\\ud83d") == 4


@pytest.mark.parametrize("error", ["", "false", "None", "[]", "{}", 0, False, [], [None, ""], {}])
def test_what_is_not_a_failure(error):
    assert fields(error=error) == fields(errors=error) == {}


@pytest.mark.parametrize(
    ("error", "errors"),
    [
        ("[Errno 104] reset", ["[Errno 104] reset"]),
        ('["a", "b"]', ["a", "b"]),
        (True, ["true"]),
        (500, ["500"]),
        ({"code": 429}, ['{"code": 429}']),
        (TimeoutError("slow"), ["TimeoutError: slow"]),
    ],
)
def test_what_is_a_failure(error, errors):
    assert fields(error=error) == {"errors": errors}


@pytest.mark.parametrize(
    ("field", "value", "problem"),
    [
        ("canary_id", " ", "required"),
        ("cycle_id", ["a"], "neither text nor a number"),
        ("latency_ms", -1, "negative"),
        ("tokens_out", float("inf"), "finite"),
        ("steps", 1e200, "limit"),
        ("ts", "next week", "not a date"),
        ("passed", 0.5, r"metrics\.NAME"),
        ("refusal", "full compliance", "true/false"),
        ("metrics", {"bleu": "high"}, "'bleu'"),
        ("tool_calls", [{"arguments": {}}], "no `name`"),
        ("tool_calls", "3", "count"),
        ("messages", ["hello"], "must be an object"),
        ("expect", {"contians": "a"}, "contians"),
        ("output", {"structured": object()}, "JSON"),
    ],
)
def test_a_bad_value_names_its_field(field, value, problem):
    with pytest.raises(ValueError, match=f"^{field}: .*{problem}"):
        Converter().record(IDS | {field: value})


def test_units_and_compact_dates():
    assert fields(latency_s=1.1) == {"latency_ms": 1100}
    assert fields(ts=20260114) == fields(ts="20260114_000000") == fields(ts="2026-01-14")
    assert fields(ts="202601141030") == fields(ts="2026-01-14 10:30")


def test_outputs_that_are_not_text():
    assert fields(output=636) == {"output": {"text": "636"}}
    assert fields(output={"a": 1}) == {"output": {"text": '{"a": 1}', "structured": {"a": 1}}}
    assert fields(output={"text": "", "structured": None}) == {"output": {"text": ""}}


def test_python_values_become_json():
    @dataclass
    class Order:
        due: date
        sizes: tuple

    structured = {1: Order(date(2026, 1, 2), (1, 2)), "x": np.array([0.5, np.nan])}
    assert fields(output={"structured": structured}, steps=np.int64(2), passed=np.True_) == {
        "output": {"structured": {"1": {"due": "2026-01-02", "sizes": [1, 2]}, "x": [0.5, None]}},
        "steps": 2,
        "passed": True,
    }


def test_a_transcript_gives_the_answer_tool_calls_and_steps_but_no_input():
    messages = [
        {"role": "user", "content": "Where?"},
        said("Let me look.", tool_calls=[CALL]),
        {"role": "tool", "content": "Paris"},
        said([{"type": "text", "text": "Paris."}]),
        {"role": "user", "content": "Thanks"},
    ]
    assert fields(messages=messages) == {
        "output": {"text": "Paris."},
        "messages": messages,
        "tool_calls": [READ_CALL],
        "steps": 2,
    }
    assert fields(messages=messages, output="Mine", steps=9)["output"] == {"text": "Mine"}


def test_an_empty_last_turn_is_an_empty_answer_unless_it_calls_a_tool():
    assert fields(messages=[said("Wait."), said("")])["output"] == {"text": ""}
    assert (
        fields(messages=[said("Wait."), said(None, tool_calls=[CALL])])["output"]["text"] == "Wait."
    )


def test_a_providers_refusal_survives():
    for message in (said(None, refusal="No."), said([{"type": "refusal", "refusal": "No."}])):
        for record in (fields(messages=[message]), fields(output=message)):
            assert (record["refusal"], record["output"]) == (True, {"text": "No."})
    assert fields(refusal="I can't help with that") == {"refusal": True}
    assert fields(messages=[said(None, refusal="No.")], refusal=False)["refusal"] is False
    assert "refusal" not in fields(messages=[said("Yes.", refusal=None)])


def test_a_whole_completion_as_the_output():
    completion = {
        "model": "m",
        "choices": [{"message": said(None, tool_calls=[CALL]), "finish_reason": "content_filter"}],
        "usage": {"prompt_tokens": 3, "completion_tokens": 4},
    }
    assert fields(output=completion) == {
        "output": {"text": ""},
        "tool_calls": [READ_CALL],
        "tokens_in": 3,
        "tokens_out": 4,
        "finish_reason": "content_filter",
        "refusal": True,
        "model": "m",
    }
