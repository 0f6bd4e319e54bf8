"""What a canary's answer must be like, as plain JSON: the `expect` of a suite and of a record."""

import re
from collections.abc import Callable, Collection, Iterable
from typing import Any

from dedrift.errors import did_you_mean
from dedrift.suite.pattern import compile_pattern

Expectation = dict[str, Any]

FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
TEXT_KEYS = ("equals", "contains", "not_contains", "regex", "calls", "not_calls", "rubric")
JUDGED_KEYS = ("rubric", "python")
JSON_KEYS = frozenset(("json", "strict", "fields", "schema"))
JSON_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,99})(\.[0-9]+)?([eE][-+]?[0-9]{1,2})?")
_OFF_IF_EMPTY = ("json", "strict", "fields")


def validate_expectation(raw: Any) -> Expectation:
    """The expectation in its one spelling. Raises ValueError that names the key."""
    if not isinstance(raw, dict):
        raise ValueError("expect must be a mapping, such as {contains: refund}")
    check_keys(raw, _READERS, "expect.")
    expectation = {key: named(f"expect.{key}:", _READERS[key], raw[key]) for key in raw}
    return {key: value for key, value in expectation.items() if value or key not in _OFF_IF_EMPTY}


def named(name: str, read: Callable[[Any], Any], value: Any) -> Any:
    """Reads a value, and puts its name before any complaint about it."""
    try:
        return read(value)
    except ValueError as error:
        raise ValueError(f"{name} {error}") from None


def check_keys(keys: Iterable[str], known: Collection[str], prefix: str = "") -> None:
    for key in keys:
        if key not in known:
            hint = did_you_mean(key.lower(), known) or f" The keys are {', '.join(known)}"
            raise ValueError(f"unknown key {prefix + key!r}.{hint}")


def flag(value: Any) -> bool:
    if str(value).lower() not in FLAGS:
        raise ValueError("must be true or false")
    return FLAGS[str(value).lower()]


def is_ambiguous_number(text: str) -> bool:
    """Whether a number would lose its spelling: `1.10` may be a price, or a version."""
    number = JSON_NUMBER.fullmatch(text)
    return bool(number and (number[3] or (number[2] or "").endswith("0")))


def each(value: str | list[str]) -> list[str]:
    """The texts of a key that takes one or several."""
    return value if isinstance(value, list) else [value]


def _texts(value: Any) -> str | list[str]:
    if value == [] or any(type(item) not in (str, int, float) for item in each(value)):
        raise ValueError("must be text, or a list of texts. Put quotes around text with { or [")
    texts = [str(item) for item in each(value)]
    return texts if len(texts) > 1 else texts[0]


def _phrases(value: Any) -> str | list[str]:
    if "" in each(texts := _texts(value)):
        raise ValueError("must not be empty")
    return texts


def _patterns(value: Any) -> str | list[str]:
    for pattern in each(patterns := _phrases(value)):
        compile_pattern(pattern)
    return patterns


def _calls(value: Any) -> Any:
    """Names, or names with some of their arguments."""
    if isinstance(value, list) and any(isinstance(item, dict) for item in value):
        entries = [item if isinstance(item, dict) else {str(item): {}} for item in value]
        value = {tool: arguments for entry in entries for tool, arguments in entry.items()}
        if len(value) < sum(map(len, entries)):
            raise ValueError("must name each tool once")
    if not isinstance(value, dict):
        return _phrases(value)
    if not value or not all(isinstance(arguments, dict | None) for arguments in value.values()):
        raise ValueError("must map tools to some of their arguments, such as {find: {id: 7}}")
    return {tool: arguments or {} for tool, arguments in value.items()}


def _rubric(value: Any) -> str:
    return "\n".join(each(_phrases(value)))


def _function(value: Any) -> str:
    if not isinstance(value, str) or not re.fullmatch(r"[\w./-]+:[\w.]+", value):
        raise ValueError("must be MODULE:FUNCTION, such as checks:is_polite")
    return value


def _fields(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError("must map fields to their values, such as {city: Paris}")
    return value


def _schema(value: Any) -> dict[str, Any]:
    from dedrift.suite.schema import compile_schema

    if not isinstance(value, dict):
        raise ValueError("must be a JSON Schema, such as {type: object}")
    compile_schema(value)
    return value


def _tool_schemas(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError("must map each tool's name to the JSON Schema of its arguments")
    return {tool: named(f"{tool}:", _schema, schema) for tool, schema in value.items()}


_READERS: dict[str, Callable[[Any], Any]] = {
    "equals": _texts,
    "contains": _phrases,
    "not_contains": _phrases,
    "regex": _patterns,
    "json": flag,
    "strict": flag,
    "fields": _fields,
    "schema": _schema,
    "refuses": flag,
    "calls": _calls,
    "not_calls": _phrases,
    "tool_schemas": _tool_schemas,
    "rubric": _rubric,
    "python": _function,
}
