"""Reading a suite of canaries from YAML."""

import json
from collections.abc import Callable
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from dedrift.errors import DedriftError
from dedrift.suite.canary import DEFAULT_FAMILY, Canary, Suite, input_mapping
from dedrift.suite.expectation import (
    JSON_NUMBER,
    TEXT_KEYS,
    Expectation,
    check_keys,
    each,
    flag,
    is_ambiguous_number,
    named,
    validate_expectation,
)
from dedrift.suite.yaml_tree import Mapping, TreeError, Unquoted, parse_tree

MAX_SUITE_BYTES = 32 << 20

_SUITE_KEYS = ("canaries", "version", "name", "description", "anchors")
_ASKING_KEYS = ("input", "turns", "tool_results", "called_tools")
_CANARY_KEYS = ("id", "family", *_ASKING_KEYS, "expect", "critical", "description")
_INPUT_KEYS = ("text", "messages")
_OLDER_KEYS = ("expected", "rubric_id")  # as dedrift 0.5.0 wrote them
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}


def read_suite(path: Path) -> Suite:
    try:
        return _suite(parse_tree(_text(path)))
    except TreeError as error:
        stop = "" if str(error).endswith((".", "?")) else "."
        raise DedriftError(f"{path}, {error}{stop}") from None


def _text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_SUITE_BYTES + 1)
        if len(data) > MAX_SUITE_BYTES:
            raise DedriftError(f"{path} is larger than the limit of {MAX_SUITE_BYTES >> 20} MiB.")
        return data.decode("utf-8-sig")
    except FileNotFoundError:
        raise DedriftError(f"There is no suite at {path}. `dedrift init` writes one.") from None
    except OSError as error:
        raise DedriftError(f"Cannot read the suite {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise DedriftError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def _suite(tree: Any) -> Suite:
    if not isinstance(tree, Mapping):
        raise TreeError(1, "a suite starts with `canaries:`, followed by a list of them")
    try:
        check_keys(tree, _SUITE_KEYS)
    except ValueError as error:
        raise TreeError(tree.line, str(error)) from None
    entries = tree.get("canaries")
    if not entries or not isinstance(entries, list):
        raise TreeError(tree.line, "`canaries` must list at least one canary")
    canaries: list[Canary] = []
    lines: dict[str, int] = {}
    for number, entry in enumerate(entries, 1):
        if not isinstance(entry, Mapping):
            raise TreeError(tree.line, f"canary {number} must be a mapping with an id and an input")
        try:
            canaries.append(canary := _canary(entry))
            if canary.id in lines:
                raise ValueError(f"line {lines[canary.id]} has the same id. Rename one")
        except ValueError as error:
            name = repr(entry["id"]) if isinstance(entry.get("id"), str) else number
            raise TreeError(entry.line, f"canary {name}: {error}") from None
        lines[canary.id] = entry.line
    return Suite(tuple(canaries))


def _canary(entry: Mapping) -> Canary:
    check_keys((key for key in entry if key not in _OLDER_KEYS), _CANARY_KEYS)
    canary = Canary(
        id=_name(entry, "id"),
        family=_name(entry, "family") if _given(entry, "family") else DEFAULT_FAMILY,
        input=(_turns(entry) if "turns" in entry else _input(entry)) | _tool_results(entry),
        expect=_expectation(entry),
        critical=named("`critical`", flag, entry.get("critical", False)),
        called_tools=_called_tools(entry),
    )
    if canary.critical and not canary.expect:
        raise ValueError("it is critical, but has no expectation to break. Add `expect`")
    return canary


def _given(entry: Mapping, key: str) -> bool:
    return key in entry and _typed(entry[key], _as_json) is not None


def _name(entry: Mapping, key: str) -> str:
    value = entry.get(key)
    if not isinstance(value, str) or not value.strip():
        raise ValueError(f"`{key}` must be given, as text")
    return value.strip()


def _called_tools(entry: Mapping) -> tuple[str, ...]:
    tools = each(entry["called_tools"]) if _given(entry, "called_tools") else []
    if not all(isinstance(tool, str) for tool in tools):
        raise ValueError("`called_tools` must list the names of tools, as in [issue_refund]")
    return tuple(map(str, tools))


def _turns(entry: Mapping) -> dict[str, Any]:
    turns = entry["turns"]
    if "input" in entry:
        raise ValueError("`turns` stands in place of `input`. Keep one of them")
    if not turns or not isinstance(turns, list) or not all(t and isinstance(t, str) for t in turns):
        raise ValueError("`turns` must list what the user says, as texts. Put quotes around each")
    return {"turns": list(map(str, turns))}


def _tool_results(entry: Mapping) -> dict[str, Any]:
    if not _given(entry, "tool_results"):
        return {}
    if not isinstance(entry["tool_results"], dict):
        raise ValueError("`tool_results` must map tools to results, as in {find: {city: Ghent}}")
    return {"tool_results": _typed(entry["tool_results"], _as_json)}


def _input(entry: Mapping) -> dict[str, Any]:
    if not _given(entry, "input") or not input_mapping(entry["input"]):
        raise ValueError("`input` must be given, as text or as a list of chat messages")
    given = input_mapping(entry["input"])
    typed: dict[str, Any] = _typed(given, _as_json)
    if given.keys().isdisjoint(_INPUT_KEYS):  # an agent may take other keys, but not near misses
        near = (key for key in given if get_close_matches(key.lower(), _INPUT_KEYS, cutoff=0.8))
        check_keys((key for key in near if key != "message"), _INPUT_KEYS, "input.")
    if "text" in given:
        if not isinstance(given["text"], str):
            raise ValueError("`input.text` must be text. Put quotes around it")
        typed["text"] = str(given["text"])
    if "messages" in given:
        if not isinstance(given["messages"], list) or not given["messages"]:
            raise ValueError("`input.messages` must list at least one message")
        typed["messages"] = [_message(message) for message in given["messages"]]
    return typed


def _message(given: Any) -> dict[str, Any]:
    if not isinstance(given, dict) or "role" not in given:
        raise ValueError("each message needs a role, as in {role: user, content: Hello}")
    if "content" not in given and "tool_calls" not in given:
        raise ValueError(f"the message on line {getattr(given, 'line', 0)} has no `content`")
    return {key: _typed(value, _as_text_or_null) for key, value in given.items()}


def _expectation(entry: Mapping) -> Expectation:
    given = entry["expect"] if _given(entry, "expect") else {}
    if not isinstance(given, dict):
        return validate_expectation(given)
    if _given(entry, "expected"):
        if "fields" in given or not isinstance(entry["expected"], dict):
            raise ValueError(
                "`expected` must map JSON fields to values, and cannot stand beside"
                " `expect.fields`. Did you mean 'expect'?"
            )
        given = given | {"fields": entry["expected"]}
    readers = dict.fromkeys(TEXT_KEYS, _as_text) | {"fields": _as_field}
    if any(isinstance(call, dict) for call in each(given.get("calls", []))):
        readers["calls"] = _as_field
    return validate_expectation(
        {key: _typed(value, readers.get(key, _as_json)) for key, value in given.items()}
    )


def _typed(value: Any, read: Callable[[str], Any]) -> Any:
    """Plain JSON data, with `read` saying what unquoted text stands for."""
    if isinstance(value, dict):
        return {key: _typed(item, read) for key, item in value.items()}
    if isinstance(value, list):
        return [_typed(item, read) for item in value]
    return read(str(value)) if isinstance(value, Unquoted) else value


def _as_text(text: str) -> Any:
    return text or None


def _as_text_or_null(text: str) -> str | None:
    return None if _as_json(text) is None else text


def _as_json(text: str) -> Any:
    if JSON_NUMBER.fullmatch(text):
        return json.loads(text)
    return _WORDS.get(text.lower(), text)


def _as_field(text: str) -> Any:
    """An ambiguous number stays as typed, and later matches both the text and the number."""
    return text if is_ambiguous_number(text) else _as_json(text)
