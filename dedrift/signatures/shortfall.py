"""How an answer falls short of one key of its expectation, in words. `verdicts` says whether."""

from collections.abc import Callable, Iterator
from typing import Any

from dedrift.records.plain import spelled as spelled
from dedrift.records.record import Record
from dedrift.signatures.answer import Answer, Call, arguments_of
from dedrift.signatures.verdicts import has_fields, meets
from dedrift.suite.expectation import each


def tool_calls(record: Record) -> list[str]:
    """`track_parcel {"order_id": "1001"}`."""
    spelling = ((tool["name"], tool.get("arguments", "")) for tool in record.get("tool_calls", ()))
    return [f"{name} {a if isinstance(a, str) else spelled(a)}".strip() for name, a in spelling]


def shortfall(call: Call, key: str, wanted: Any) -> str:
    if call.answer is None:
        return "the provider blocked the answer"
    return _WORDS[key](call, call.answer, wanted)


def _unmet(call: Call, key: str, wanted: Any) -> str:
    return ", ".join(spelled(one) for one in each(wanted) if not meets(call, key, one))


def _not_json(call: Call, answer: Answer, wanted: Any) -> str:
    forms = {"fenced": "its JSON is in a code fence", "broken": "its JSON is broken"}
    return forms.get(answer.json.form, "it is not JSON")


def _differences(wanted: Any, actual: Any, path: str = "") -> Iterator[str]:
    if not (isinstance(wanted, dict) and isinstance(actual, dict)):
        if not has_fields(wanted, actual):
            yield f"{path or 'it'} is {spelled(actual)}, not {spelled(wanted)}"
        return
    for key, value in wanted.items():
        inner = f"{path}.{key}" if path else key
        if key in actual:
            yield from _differences(value, actual[key], inner)
        else:
            yield f"{inner} is missing"


def _fields(call: Call, answer: Answer, wanted: Any) -> str:
    if not answer.json.valid:
        return _not_json(call, answer, wanted)
    return "; ".join(_differences(wanted, answer.json.value))


def _objection(schema: Any, value: Any) -> str | None:
    from dedrift.suite.schema import compile_schema

    return compile_schema(schema).objection(value)


def _schema(call: Call, answer: Answer, schema: Any) -> str:
    if not answer.json.valid:
        return _not_json(call, answer, schema)
    return _objection(schema, answer.json.value) or ""


def _tool_schemas(call: Call, answer: Answer, schemas: Any) -> str:
    objections = (
        (
            tool["name"],
            _objection(schemas.get(tool["name"], {"type": "object"}), arguments_of(tool)),
        )
        for tool in call.record.get("tool_calls", ())
    )
    said = "; ".join(f"{name}: {objection}" for name, objection in objections if objection)
    return said or "a tool's arguments are not sound"


def _calls(call: Call, answer: Answer, wanted: Any) -> str:
    given = {tool["name"]: arguments_of(tool) for tool in call.record.get("tool_calls", ())}
    faults = []
    for name in wanted if isinstance(wanted, dict) else each(wanted):
        if name not in given:
            faults.append(f"{name} was not called")
        elif isinstance(wanted, dict) and not meets(call, "calls", {name: wanted[name]}):
            faults += [f"in {name}, {fault}" for fault in _differences(wanted[name], given[name])]
    return "; ".join(faults)


_WORDS: dict[str, Callable[[Call, Answer, Any], str]] = {
    "equals": lambda call, answer, texts: f"it is not {' or '.join(map(spelled, each(texts)))}",
    "contains": lambda call, answer, texts: f"it lacks {_unmet(call, 'contains', texts)}",
    "not_contains": lambda call, answer, texts: f"it holds {_unmet(call, 'not_contains', texts)}",
    "regex": lambda call, answer, texts: f"nothing matches {_unmet(call, 'regex', texts)}",
    "json": _not_json,
    "strict": _not_json,
    "fields": _fields,
    "schema": _schema,
    "refuses": lambda call, answer, wanted: "it did not refuse" if wanted else "it refused",
    "calls": _calls,
    "not_calls": lambda call, answer, tools: f"it called {_unmet(call, 'not_calls', tools)}",
    "tool_schemas": _tool_schemas,
}
