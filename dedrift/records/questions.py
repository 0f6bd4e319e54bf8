"""What a user asked and what the tools returned, out of the wrappers that logs put around them."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from dedrift.records.failures import CallError
from dedrift.records.messages import is_call, tool_call
from dedrift.records.plain import items, members
from dedrift.records.replies import read_reply
from dedrift.suite.canary import Canary, digest
from dedrift.tabular.columns import find_key

_NAMES = (
    *("question", "query", "user_input", "user_message", "user_query", "task", "prompt", "input"),
    *("message", "text", "q", "messages", "contents", "inputs", "vars", "kwargs", "args"),
)
_USERS = ("user", "human")
_RESULT_ROLES = ("tool", "function", "function_call_output")
_RESULT_PARTS = ("tool_result", "tool-result", "tool_call_response")
_RESULT_KEYS = ("response", "result", "output", "content")
_CALL_KEYS = (
    *("tool_calls", "toolCalls", "function_call", "functionCall", "toolUse"),
    *("intermediate_steps", "intermediateSteps"),
)
_LONGEST_SLUG = 40


def decoded(value: Any) -> Any:
    """Logs hold JSON as text, and Langfuse encodes that text once more."""
    for _ in range(2):
        if isinstance(value, str) and value.lstrip()[:1] in ("{", "[", '"'):
            with suppress(ValueError, RecursionError):
                value = json.loads(value)
    return value


def question_column(row: dict[str, Any]) -> Any:
    """The value under a name such as `question`, if there is one."""
    return next((row[key] for name in _NAMES if (key := find_key(row, name)) and row[key]), None)


def spoken(message: Any) -> tuple[str, str]:
    """A message's role, as chat completions name it, and its text."""
    if not isinstance(message, dict):
        return "", ""
    for wrapper in ("kwargs", "data"):  # LangChain's
        if isinstance(inner := message.get(wrapper), dict):
            message = {"type": message.get("type"), **inner}
    role = str(message.get("role") or message.get("type") or "").lower()
    role = "user" if role in _USERS else "assistant" if role in ("ai", "model") else role
    content = message.get("content") or message.get("parts") or ""
    if not isinstance(content, str):
        try:
            reply = read_reply({"role": "assistant", "content": content}) or {}
        except (CallError, ValueError):
            reply = {}
        content = (reply.get("output") or {}).get("text", "")
    return role, content


def question(value: Any) -> str | list[dict[str, str]] | None:
    """The user's text, or the conversation up to the user's last words if it has several turns."""
    if isinstance(value, str):
        return value if value.strip() else None
    if isinstance(value, dict):
        if "role" in value:
            return question([value])
        inner = next(iter(value.values())) if len(value) == 1 else question_column(value)
        return question(inner)
    if not isinstance(value, list) or not value:
        return None
    if not isinstance(value[0], dict):
        return question(value[-1] if value[0] in _USERS else value[0])
    turns = [(role, text) for role, text in map(spoken, value) if text.strip()]
    turns = [turn for turn in turns if turn[0] in ("user", "assistant")]
    while turns and turns[-1][0] != "user":
        turns.pop()
    if len(turns) < 2:
        return turns[0][1] if turns else None
    return [{"role": role, "content": text} for role, text in turns]


def tool_results(messages: Any) -> list[tuple[str | None, Any]]:
    """What the tools returned in a transcript, in order, each after its tool's name, if given."""
    found = []
    for message in map(members, items(messages)):
        parts = items(message, "parts") or items(message, "content")
        parts = [
            members(part, "function_response") or members(part, "functionResponse") or part
            for part in map(members, parts)
            if part.get("type") in _RESULT_PARTS
            or part.keys() & {"function_response", "functionResponse"}
        ]
        is_result = (message.get("role") or message.get("type")) in _RESULT_ROLES
        for holder in parts or [message] * is_result:
            name = holder.get("name") or holder.get("function") or holder.get("toolName")
            result = next((holder[key] for key in _RESULT_KEYS if key in holder), None)
            found.append((name if isinstance(name, str) else None, result))
    return found


def tools_within(value: Any) -> Iterator[str]:
    """The tools that any part of this data shows to have been called, wherever the log put that."""
    waiting = [decoded(value)]
    for each in waiting:  # it grows on the way
        if isinstance(each, list):
            waiting += each
        elif isinstance(each, dict):
            calls = [each] * is_call(each.get("type"))
            for key in filter(each.get, _CALL_KEYS):
                calls += each[key] if isinstance(each[key], list) else [each[key]]
            yield from map(_tool_name, calls)
            waiting += (inner for key, inner in each.items() if key not in _CALL_KEYS)


def _tool_name(call: Any) -> str:
    call = call[0] if isinstance(call, list) and call else call  # LangChain's (action, result)
    with suppress(ValueError):
        return tool_call(members(call).get("tool", call))["name"]
    return "an unnamed tool"


def canary_id(asked: str | list[dict[str, str]]) -> str:
    """
    >>> canary_id("Where is order 1001?")[:-7]
    'where-is-order-1001'
    """
    text = asked if isinstance(asked, str) else asked[0]["content"]
    words = re.findall(r"[^\W_]+", re.sub("['’]", "", text[:200].lower()))[:6]
    return f"{'-'.join(words)[:_LONGEST_SLUG].rstrip('-') or 'ask'}-{digest(asked)[:6]}"


def id_in_traces(canary: Canary) -> str:
    """The id that its question is logged under."""
    asked = question(canary.input.get("text") or canary.input.get("messages"))
    return canary_id(asked) if asked else canary.id
