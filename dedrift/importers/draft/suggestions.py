"""Expectations that may be worth holding: guessed from one run, and kept while each run agrees."""

import json
import re
from typing import Any

from dedrift.records.plain import members
from dedrift.records.questions import decoded
from dedrift.records.record import Record
from dedrift.signatures.answer import Call, answer_text, read_answer
from dedrift.signatures.refusal import Refusals
from dedrift.signatures.verdicts import meets
from dedrift.suite.expectation import Expectation

_FACT = re.compile(r"(?<![\w.,])\d[\d.,:]*\d(?!\w)|(?<=[a-z,] )[A-Z][a-z]{2,}")
_MOST_FIELDS = 5


def as_call(record: Record) -> Call:
    answer = read_answer(record)
    tools = tuple(tool["name"] for tool in record.get("tool_calls", ()))
    return Call({**record, "judgements": {}}, {}, answer, tools, Refusals().judge(record, answer))


def guessed(call: Call, asked: str, results: dict[str, Any]) -> Expectation:
    if call.refused:
        return {"refuses": True}
    calls: dict[str, Any] = {}
    for tool in call.record.get("tool_calls", []):
        arguments = decoded(tool.get("arguments"))
        pairs = arguments.items() if isinstance(arguments, dict) else ()
        calls.setdefault(tool["name"], {key: v for key, v in pairs if _is_quoted(v, asked)})
    text, told = answer_text(call.record), json.dumps(results, ensure_ascii=False)
    facts = (fact for fact in _FACT.findall(text[:2000]) if fact in told and fact not in asked)
    if call.answer and call.answer.is_data:
        values = members(call.answer.json.value).items()
        quoted = [(key, v) for key, v in values if key.isidentifier() and _is_quoted(v, asked)]
        guess: Expectation = {"json": True, "fields": dict(quoted[:_MOST_FIELDS])}
    else:
        guess = ({"contains": fact} if (fact := next(facts, None)) else {}) | {"refuses": False}
    return upheld({"calls": calls} | guess, call)


def upheld(expect: Expectation, call: Call) -> Expectation:
    """As much of it as this run meets."""
    if call.answer is None:
        return {"refuses": True} if call.refused and expect.get("refuses") else {}
    calls = {
        tool: _upheld_arguments(tool, arguments, call)
        for tool, arguments in expect.get("calls", {}).items()
        if tool in call.tools
    }
    fields = {k: v for k, v in expect.get("fields", {}).items() if meets(call, "fields", {k: v})}
    parts: Expectation = {"calls": calls, "fields": fields}
    rest = {key: v for key, v in expect.items() if key not in parts and meets(call, key, v)}
    return {key: part for key, part in parts.items() if part} | rest


def _upheld_arguments(tool: str, arguments: dict[str, Any], call: Call) -> dict[str, Any]:
    kept: dict[str, Any] = {}
    for name, value in arguments.items():
        if meets(call, "calls", {tool: kept | {name: value}}):
            kept[name] = value
    return kept


def _is_quoted(argument: Any, asked: str) -> bool:
    """Only an argument that the user spelled out will be the same in every run."""
    short = argument.__class__ in (str, int, float) and 0 < len(str(argument)) <= 40
    if not short or str(argument).count(" ") > 1 or str(argument) not in asked:
        return False
    return bool(re.search(rf"(?<!\w){re.escape(str(argument))}(?!\w)", asked))
