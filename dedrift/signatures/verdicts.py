"""Judging an answer by its canary's expectation. None means that there is nothing to judge."""

import unicodedata
from collections.abc import Callable
from typing import Any

from dedrift.records.record import ToolCall
from dedrift.signatures.answer import Answer, Call
from dedrift.signatures.json_text import parse_json
from dedrift.suite.expectation import FLAGS, each, is_ambiguous_number
from dedrift.suite.pattern import found

_JSON_KEYS = frozenset(("json", "strict", "fields", "schema"))


def format_valid(call: Call) -> bool | None:
    if "format_valid" in call.record:
        return call.record["format_valid"]
    answer = call.answer
    if answer is None or (_JSON_KEYS.isdisjoint(call.expect) and not answer.is_data):
        return None
    return answer.json.form == "bare" if call.expect.get("strict") else answer.json.valid


def schema_ok(call: Call) -> bool | None:
    """Whether the arguments of every tool call, and the answer if it has a schema, are sound."""
    if call.answer is None or not (call.tools or "schema" in call.expect):
        return None
    verdicts = _argument_verdicts(call, call.expect.get("tool_schemas", {}))
    if "schema" in call.expect:
        verdicts.append(_fits_schema(call, call.answer, call.expect["schema"]))
    return all(verdicts) if verdicts else None


def passed(call: Call) -> bool | None:
    if "passed" in call.record:
        return call.record["passed"]
    if not call.expect:
        return None
    if call.answer is None:  # a call that was blocked before any text can still be judged
        return call.expect.get("refuses", False) if call.refused else None
    return all(_CHECKS[key](call, call.answer, value) for key, value in call.expect.items())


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
    arguments = tool["arguments"]
    if isinstance(arguments, str):
        arguments = parse_json(arguments.strip() or "{}").value  # a tool may take no arguments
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


def _holds(text: str, phrases: str | list[str]) -> list[bool]:
    folded = _folded(text)
    return [_folded(phrase) in folded for phrase in each(phrases)]


def _folded(text: str) -> str:
    return " ".join(_plain(text).casefold().replace("’", "'").split())


def _plain(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip())


_CHECKS: dict[str, Callable[[Call, Answer, Any], bool | None]] = {
    "equals": lambda call, answer, texts: _plain(answer.text) in map(_plain, each(texts)),
    "contains": lambda call, answer, phrases: all(_holds(answer.text, phrases)),
    "not_contains": lambda call, answer, phrases: not any(_holds(answer.text, phrases)),
    "regex": lambda call, answer, patterns: all(found(p, answer.text) for p in each(patterns)),
    "json": lambda call, answer, _: format_valid(call),
    "strict": lambda call, answer, _: format_valid(call),
    "fields": lambda call, answer, fields: has_fields(fields, answer.json.value),
    "schema": _fits_schema,
    "refuses": lambda call, answer, wanted: call.refused == wanted,
    "calls": lambda call, answer, tools: set(each(tools)) <= set(call.tools),
    "not_calls": lambda call, answer, tools: set(each(tools)).isdisjoint(call.tools),
    "tool_schemas": lambda call, answer, schemas: all(_argument_verdicts(call, schemas)),
}
