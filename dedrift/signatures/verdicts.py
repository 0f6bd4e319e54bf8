"""Judging an answer by its canary's expectation. None means that there is nothing to judge."""

from collections.abc import Callable
from typing import Any

from dedrift.records.record import Record, ToolCall
from dedrift.records.secrets import Masker
from dedrift.signatures.answer import Answer, Call, arguments_of, read_answer, tools_of
from dedrift.suite.expectation import FLAGS, JSON_KEYS, JUDGED_KEYS, each, is_ambiguous_number
from dedrift.suite.pattern import found
from dedrift.suite.phrases import equals, holds

UNMASKED = "unmasked"
"""The judgement of an answer that held a secret, made by its literal keys before it was masked."""
LITERAL_KEYS = ("equals", "contains", "not_contains", "regex", "fields", "calls", "schema")
_CHECKED_FIELDS = ("output", "tool_calls", "expect")


def format_valid(call: Call) -> bool | None:
    if "format_valid" in call.record:
        return call.record["format_valid"]
    answer = call.answer
    if answer is None or (JSON_KEYS.isdisjoint(call.expect) and not answer.is_data):
        return None
    return answer.json.form == "bare" if call.expect.get("strict") else answer.json.valid


def schema_ok(call: Call) -> bool | None:
    """Whether the arguments of every tool call, and the answer if it has a schema, are sound."""
    if call.answer is None or not (call.tools or "schema" in call.expect):
        return None
    verdicts = _argument_verdicts(call, call.expect.get("tool_schemas", {}))
    if "schema" in call.expect:
        unmasked = call.record.get("judgements", {}).get(UNMASKED, {}).get("passed")
        verdicts.append(unmasked or _fits_schema(call, call.answer, call.expect["schema"]))
    return all(verdicts) if verdicts else None


def passed(call: Call) -> bool | None:
    """Missing if a judge failed, even if another key is broken: else only failures would count."""
    record, judgements = call.record, call.record.get("judgements", {})
    if "passed" in record:
        return record["passed"] and all(j.get("passed", True) for j in judgements.values())
    if not call.expect:
        return None
    verdicts = [meets(call, key, wanted) for key, wanted in call.expect.items()]
    return None if None in verdicts else all(verdicts)


GRADED = {"passed": passed, "format_valid": format_valid, "schema_ok": schema_ok}
"""The signatures that depend on the expectation."""


def graded_again(record: Record, expect: dict[str, Any], refused: bool) -> dict[str, bool | None]:
    """Under another expectation. A verdict that only a judge or the real answer gave is lost."""
    old, judgements = record.get("expect", {}), record.get("judgements", {})
    changed = {key for key in {*old, *expect} if old.get(key) != expect.get(key)}
    call = Call(record, expect, read_answer(record), tools_of(record), refused)
    verdicts = {name: measure(call) for name, measure in GRADED.items()}
    unknown = {*JUDGED_KEYS, *(LITERAL_KEYS if UNMASKED in judgements else ())}
    if "passed" in record or not unknown.isdisjoint(changed & expect.keys()):
        verdicts["passed"] = None
    return verdicts


def meets(call: Call, key: str, wanted: Any) -> bool | None:
    """The verdict on one key of an expectation."""
    if call.answer is None:  # a call that was blocked before any text can still be judged
        return call.expect.get("refuses", False) if call.refused else None
    judgements = call.record.get("judgements", {})
    if key in JUDGED_KEYS:
        return judgements.get(key, {}).get("passed")
    if key in LITERAL_KEYS and UNMASKED in judgements:
        return judgements[UNMASKED].get("passed")
    return bool(_CHECKS[key](call, call.answer, wanted))


def awaits_judge(record: Record) -> list[str]:
    """The keys of its expectation that only a judge can decide, if it holds an answer."""
    answered = "errors" not in record and (record.get("output") or record.get("tool_calls"))
    return [key for key in JUDGED_KEYS if answered and key in record.get("expect", ())]


def check_and_mask(record: Record, masker: Masker) -> Record:
    """Masks it in place. A canary that looks for a leaked key must see the key first."""
    if "expect" not in record:
        return masker.record(record)
    real = record.copy()
    masker.record(record)
    if all(real.get(field) == record.get(field) for field in _CHECKED_FIELDS):
        return record
    _keep_argument_verdicts(real, record)
    judged = "passed" in record or UNMASKED in record.get("judgements", ())
    if not judged and (verdict := _literal_verdict(real)) is not None:
        record["judgements"] = {**record.get("judgements", {}), UNMASKED: {"passed": verdict}}
    return record


def _keep_argument_verdicts(real: Record, masked: Record) -> None:
    """A mask need not fit the pattern that the real value does."""
    schemas, masked_schemas = (each["expect"].get("tool_schemas", {}) for each in (real, masked))
    for was, tool in zip(real.get("tool_calls", ()), masked.get("tool_calls", ()), strict=True):
        verdict = _arguments_ok(was, schemas.get(was["name"]))
        if verdict is not None and verdict != _arguments_ok(tool, masked_schemas.get(tool["name"])):
            tool["args_schema_ok"] = verdict


def _literal_verdict(record: Record) -> bool | None:
    expect = {key: v for key, v in record.get("expect", {}).items() if key in LITERAL_KEYS}
    answer = read_answer(record)
    return passed(Call(record, expect, answer, (), None)) if expect and answer else None


def _called(call: Call, answer: Answer, wanted: Any) -> bool:
    """Whether each tool was called, and at least once with the arguments that are named."""
    wanted = wanted if isinstance(wanted, dict) else dict.fromkeys(each(wanted))
    return all(
        any(
            tool["name"] == name and (not arguments or has_fields(arguments, arguments_of(tool)))
            for tool in call.record.get("tool_calls", ())
        )
        for name, arguments in wanted.items()
    )


def _accepts(schema: Any, value: Any) -> bool:
    from dedrift.suite.schema import compile_schema

    return compile_schema(schema).accepts(value)


def _fits_schema(call: Call, answer: Answer, schema: Any) -> bool:
    return answer.json.valid and _accepts(schema, answer.json.value)


def _argument_verdicts(call: Call, schemas: dict[str, Any]) -> list[bool]:
    tool_calls = call.record.get("tool_calls", ())
    verdicts = (_arguments_ok(tool, schemas.get(tool["name"])) for tool in tool_calls)
    return [verdict for verdict in verdicts if verdict is not None]


def _arguments_ok(tool: ToolCall, schema: Any) -> bool | None:
    if "args_schema_ok" in tool or "arguments" not in tool:
        return tool.get("args_schema_ok")
    arguments = arguments_of(tool)
    return isinstance(arguments, dict) and (schema is None or _accepts(schema, arguments))


def has_fields(expected: Any, actual: Any) -> bool:
    """Objects may hold more fields than expected, at any depth. All else must be equal."""
    if isinstance(expected, dict):
        return isinstance(actual, dict) and all(
            key in actual and has_fields(value, actual[key]) for key, value in expected.items()
        )
    if isinstance(expected, list):
        same_length = isinstance(actual, list) and len(actual) == len(expected)
        return same_length and all(map(has_fields, expected, actual))
    if isinstance(expected, str) and not isinstance(actual, str):
        expected = _other_reading(expected)
    return bool(expected == actual) and isinstance(expected, bool) == isinstance(actual, bool)


def _other_reading(text: str) -> Any:
    """What `no` or `1.10`, which a suite keeps as typed, can also stand for."""
    if text.lower() in FLAGS.keys() - {"true", "false"}:
        return FLAGS[text.lower()]
    return float(text) if is_ambiguous_number(text) else text


_CHECKS: dict[str, Callable[[Call, Answer, Any], bool | None]] = {
    "equals": lambda call, answer, texts: equals(answer.text, each(texts)),
    "contains": lambda call, answer, phrases: all(holds(answer.text, each(phrases))),
    "not_contains": lambda call, answer, phrases: not any(holds(answer.text, each(phrases))),
    "regex": lambda call, answer, patterns: all(found(p, answer.text) for p in each(patterns)),
    "json": lambda call, answer, _: format_valid(call),
    "strict": lambda call, answer, _: format_valid(call),
    "fields": lambda call, answer, fields: has_fields(fields, answer.json.value),
    "schema": _fits_schema,
    "refuses": lambda call, answer, wanted: call.refused == wanted,
    "calls": _called,
    "not_calls": lambda call, answer, tools: set(each(tools)).isdisjoint(call.tools),
    "tool_schemas": lambda call, answer, schemas: all(_argument_verdicts(call, schemas)),
}
