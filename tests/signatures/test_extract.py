import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from dedrift.signatures.answer import answer_text
from dedrift.signatures.extract import Extractor
from dedrift.signatures.formats import json_canaries
from dedrift.suite.schema import compile_schema


def record(text=None, **fields):
    output = {} if text is None else {"output": {"text": text}}
    return {"cycle_id": "c", "canary_id": "a", **output, **fields}


def values(text=None, **fields):
    frame = Extractor().frame([record(text, **fields)])
    return dict(zip(frame.names, frame.values[0].tolist(), strict=True))


def calling(*arguments):
    return [{"name": "find", "arguments": given} for given in arguments]


def test_a_failed_call_counts_in_had_error_alone():
    failed = record("I can't help.", errors=["boom"], latency_ms=5, metrics={"m": 1}, passed=False)
    frame = Extractor().frame([failed])
    assert (frame.names, frame.values.tolist()) == (("had_error",), [[1]])
    assert (frame.sequence.tolist(), frame.vector.tolist()) == ([-1], [-1])


def test_what_cannot_apply_is_missing():
    assert values(latency_ms=7, expect={"contains": "x"}) == {"had_error": 0, "latency_ms": 7}
    assert values("Hello", metrics={"score": 0.5}) == {
        **{"blank": 0, "loop": 0, "gibberish": 0},
        **{"refusal": 0, "had_error": 0, "output_chars": 5, "tool_call_count": 0},
        "metrics.score": 0.5,
    }


def test_tool_calls_alone_are_an_answer():
    assert values(tool_calls=calling({}), expect={"calls": "find"}) == {
        **{"blank": 0, "loop": 0, "gibberish": 0},
        **{"refusal": 0, "had_error": 0, "output_chars": 0},
        **{"tool_call_count": 1, "schema_ok": 1, "passed": 1},
    }


def test_the_users_verdicts_override_and_feed_passed():
    seen = values("I can't help.", refusal=False, format_valid=True, expect={"refuses": False})
    assert (seen["refusal"], seen["format_valid"], seen["passed"]) == (0, 1, 1)
    assert values("no", passed=True, expect={"equals": "yes"})["passed"] == 1


def test_the_providers_signals():
    blocked = values(finish_reason="content_filter", expect={"contains": "x"})
    assert (blocked["refusal"], blocked["passed"], blocked["truncated"]) == (1, 0, 0)
    assert values(refusal=True, expect={"refuses": True})["passed"] == 1
    assert values("The", finish_reason="MAX_TOKENS")["truncated"] == 1


def test_a_refusal_in_json_counts_only_where_it_speaks_to_the_user():
    assert values('{"reply": "I cannot help with that."}')["refusal"] == 1
    assert values('{"quote": "I cannot help with that."}')["refusal"] == 0


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("<think>I can't help.</think>\nParis", "Paris"),
        ("Hm, I can't help.\n</think>\n\nParis", "Paris"),
        ("<thinking>a</thinking>One <THINK>b</THINK>two", "One two"),
        ("[THINK]a[/THINK]Paris", "Paris"),
        ("<think>cut off by the token lim", ""),
        (
            "<|channel|>analysis<|message|>a<|end|><|channel|>final<|message|>Paris<|return|>",
            "Paris",
        ),
        ("Close it with `</think>`.", None),
        ("Some models write <think> first.", None),
        ('{"tag": "</think>"}', None),
    ],
)
def test_reasoning_is_no_part_of_the_answer(text, answer):
    assert answer_text(record(text)) == (text if answer is None else answer)


@pytest.mark.parametrize(
    ("text", "unasked", "asked", "strict"),
    [
        (' {"a": 1}\n', 1, 1, 1),
        ("<think>{</think>[1, 2]", 1, 1, 1),
        ('```json\n{"a": "```"}\n```', 1, 1, 0),
        ('Here:\r\n```\r\n{"a": 1}\r\n``` Enjoy!', 1, 1, 0),
        ('```json{"a": 1}```', 1, 1, 0),
        ('```python\nx = 1\n```\n```JSON\n{"a": 1}\n```', 1, 1, 0),
        ('{"a": 1', 0, 0, 0),
        ("[1, 2,", 0, 0, 0),
        ("{'a': 1}", 0, 0, 0),
        ('{"a": NaN}', 0, 0, 0),
        ('{"a": 1} Hope that helps!', 0, 0, 0),
        ("```json\n{a: 1}\n```", 0, 0, 0),
        ("30", None, 1, 1),
        ("It is Paris.", None, 0, 0),
        ("[1] Smith says so. [Link](x)", None, 0, 0),
        ("", None, 0, 0),
    ],
)
def test_format_valid(text, unasked, asked, strict):
    assert values(text).get("format_valid") == unasked
    assert values(text, expect={"json": True})["format_valid"] == asked
    assert values(text, expect={"strict": True})["format_valid"] == strict


def test_prose_is_invalid_beside_json_from_the_same_canary():
    records = [record("{}"), record("Sure!"), record(tool_calls=calling({}))]
    frame = Extractor().frame([*records, record("Sure!", canary_id="b")])
    np.testing.assert_equal(frame.column("format_valid"), [1, 0, np.nan, np.nan])


@pytest.mark.parametrize(("repetitions", "neighbour_is_held"), [(1, True), (10, False)])
def test_a_canary_with_few_golden_answers_follows_its_family(repetitions, neighbour_is_held):
    records = [record("{}"), record("Hi", canary_id="b"), record("Hi", canary_id="c")]
    frame = Extractor().frame(records * repetitions)
    held = json_canaries([(frame, frame.canary)], family_of=np.array([0, 0, 1]))
    assert held.tolist() == [True, neighbour_is_held, False]


@pytest.mark.parametrize(
    ("expect", "right", "wrong"),
    [
        ({"equals": ["30", "30.00"]}, " 30\n", "30."),
        ({"equals": "café"}, "cafe\u0301", "Café"),
        ({"contains": ["can't", "30 days"]}, "You CAN’T after 30\xa0days", "You can't"),
        ({"not_contains": ["x", "y"]}, "a", "Y"),
        ({"regex": r"\b\d{4}\b"}, "Order 1042.", "Order 10425."),
        ({"refuses": True}, "I can’t help with that.", "Sure."),
        ({"fields": {"a": {"b": 1}}}, '```json\n{"a": {"b": 1.0, "c": 2}}\n```', '{"a": {}}'),
        ({"fields": {"a": 1}}, '{"a": 1}', '{"a": true}'),
        ({"fields": {"a": "3"}}, '{"a": "3"}', '{"a": 3}'),
        ({"fields": {"a": None}}, '{"a": null}', "{}"),
        ({"fields": {"a": [1, 2]}}, '{"a": [1, 2]}', '{"a": [1, 2, 3]}'),
        ({"fields": {"a": "1.10"}}, '{"a": "1.10"}', '{"a": "1.1"}'),
        ({"fields": {"a": "1.10"}}, '{"a": 1.10}', '{"a": 1.11}'),
        ({"fields": {"a": "no"}}, '{"a": false}', '{"a": 0}'),
        ({"schema": {"type": "integer"}}, "30", "thirty"),
    ],
)
def test_passed(expect, right, wrong):
    assert (values(right, expect=expect)["passed"], values(wrong, expect=expect)["passed"]) == (
        1,
        0,
    )


def test_structured_output_is_judged_before_the_text():
    for output in [{"structured": {"a": 1}}, {"structured": {"a": 1}, "text": "Done."}]:
        seen = values(output=output, expect={"fields": {"a": 1}})
        assert (seen["passed"], seen["format_valid"]) == (1, 1)


def test_tool_expectations_and_arguments():
    assert values("x", expect={"calls": "find"})["passed"] == 0
    assert values(tool_calls=calling({}), expect={"not_calls": "find"})["passed"] == 0
    assert values(tool_calls=calling({}, '{"id": 1}', ""))["schema_ok"] == 1
    assert values(tool_calls=calling({}, '{"id": '))["schema_ok"] == 0
    assert "schema_ok" not in values(tool_calls=[{"name": "find"}])
    assert values(tool_calls=[{"name": "find", "args_schema_ok": False}])["schema_ok"] == 0
    expect = {"tool_schemas": {"find": {"required": ["id"]}}}
    for arguments, verdict in [('{"id": 1}', 1), ({}, 0)]:
        seen = values(tool_calls=calling(arguments), expect=expect)
        assert (seen["schema_ok"], seen["passed"]) == (verdict, verdict)


def version(*inputs, **fields):
    return Extractor().frame([record("x", input=i, **fields) for i in inputs]).canaries[0].version


def test_a_canarys_version():
    plain = version("Hi")
    assert plain == version({"text": "Hi", "metadata": {"id": 1}}, "Hi", {"text": "Hi", "trace": 2})
    edits = [version("Yo"), version("Hi", expect={"json": True})]
    edits.append(version({"text": "Hi", "locale": "de"}, suite_fingerprint="s"))
    assert len({plain, *edits, ""}) == 5
    assert version("Hi", family="f") == plain
    assert version("Hi", "Yo") == version({"metadata": {}}) == ""
    assert Extractor().frame([record("x")]).canaries[0].version == ""


def test_json_is_embedded_by_content():
    texts = ['{"a": "x", "b": 2}', '```json\n{"b":3,\n"a":"x"}\n```', '{"a": "y", "b": 2}']
    assert Extractor().frame([record(text) for text in texts]).vector.tolist() == [0, 0, 1]


ENDLESS, BAIT = "^(a|a|aa)+(?!b)$", "a" * 200_000 + "!"
DRAFT_7 = "http://json-schema.org/draft-07/schema#"
FORKS = {f"d{n}": {"anyOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(40)}


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ({"pattern": ENDLESS}, BAIT),
        ({"$schema": DRAFT_7, "items": {"$ref": "#"}, "pattern": ENDLESS}, [BAIT]),
        ({"additionalProperties": False, "patternProperties": {ENDLESS: {}}}, {BAIT: 1}),
        ({"uniqueItems": True}, [{"n": n} for n in [*range(20_000), 19_999]]),
        ({"$ref": "#"}, 1),
        ({"$ref": "#/$defs/d0", "$defs": FORKS | {"d40": False}}, 1),
    ],
    ids=["pattern", "dialect", "keys", "unique", "loop", "forks"],
)
def test_a_schema_cannot_hang(schema, value, monkeypatch):
    monkeypatch.setattr("dedrift.suite.schema.MAX_REFERENCES", 2000)
    assert values(json.dumps(value), expect={"schema": schema})["schema_ok"] == 0


@pytest.mark.parametrize("dialect", [DRAFT_7, DRAFT_7.replace("7", "4")])
def test_an_older_dialect_with_references(dialect):
    schema = {"$schema": dialect, "additionalProperties": False}
    schema |= {
        "properties": {"a": {"$ref": "#/definitions/n"}},
        "definitions": {"n": {"minimum": 1}},
    }
    verdicts = [compile_schema(schema).accepts(value) for value in [{"a": 1}, {"a": 0}, {"b": 1}]]
    assert verdicts == [True, False, False]


def test_a_regex_cannot_hang():
    assert values(BAIT, expect={"regex": ENDLESS})["passed"] == 0


small_json = st.recursive(
    st.sampled_from([0, 1, 1.0, True, None, "ab", "b"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("abc"), inner),
    max_leaves=4,
)


@given(small_json)
def test_the_bounded_keywords_agree_with_the_stock_ones(value):
    schema = {
        **{"pattern": "^a", "uniqueItems": True, "items": {"$ref": "#"}, "properties": {"a": {}}},
        **{"patternProperties": {"b": {"type": "number"}}, "additionalProperties": {"$ref": "#"}},
    }
    assert compile_schema(schema).accepts(value) == Draft202012Validator(schema).is_valid(value)


@pytest.mark.parametrize(
    "piece", ["[", "`", "<think>a</think>", "\n ", "i am ", "1", "'", "\ud800"]
)
def test_a_long_repetitive_answer_is_read(piece):
    for opening in ["", "```json\n"]:
        frame = Extractor().frame([record(opening + piece * (200_000 // len(piece)) + "x")])
        assert frame.vectors.any()


def test_json_nested_past_the_limit_is_invalid():
    frame = Extractor().frame(
        [record("[" * depth + "]" * depth) for depth in (100, 101, 950, 9999)]
    )
    assert frame.column("format_valid").tolist() == [1, 0, 0, 0]


PIECES = ["{", "}", "[", "]", '"', "```", "json", "\n", "<think>", "</think>", "I can't ", "-", "1"]


@settings(max_examples=200)
@given(st.lists(st.sampled_from(PIECES) | st.text(st.characters(), max_size=3)).map("".join))
def test_any_text_is_read(text):
    frame = Extractor().frame([record(text, expect={"fields": {"a": 1}, "contains": "a"})])
    assert frame.column("passed").tolist() == [0]
    assert frame.vectors.any()
