"""A chat request as Bedrock's Converse API takes it. Its chat route reaches only some models."""

import json
from contextlib import suppress
from typing import Any

from dedrift.records.plain import items, members


def converse_request(messages: list[Any], tools: list[Any] | None) -> dict[str, Any]:
    system: list[Any] = []
    turns: list[dict[str, Any]] = []
    for message in messages:
        role = "assistant" if message["role"] == "assistant" else "user"
        if message["role"] in ("system", "developer"):
            system += _blocks(message)
        elif turns and turns[-1]["role"] == role:  # the roles must alternate
            turns[-1]["content"] += _blocks(message)
        else:
            turns.append({"role": role, "content": _blocks(message)})
    specs = [
        {"toolSpec": _spec(members(t, "function"))} if "function" in t else t for t in tools or ()
    ]
    request = {"system": system, "messages": turns, "toolConfig": specs and {"tools": specs}}
    return {key: value for key, value in request.items() if value}


def _spec(function: dict[str, Any]) -> dict[str, Any]:
    named = {key: function[key] for key in ("name", "description") if function.get(key)}
    return named | {"inputSchema": {"json": function.get("parameters") or {"type": "object"}}}


def _blocks(message: dict[str, Any]) -> list[Any]:
    content = message.get("content") or []
    parts = [{"text": content}] if isinstance(content, str) else content
    blocks = [{"text": part["text"]} if "text" in part else part for part in parts]
    if message["role"] == "tool":
        return [{"toolResult": {"toolUseId": message.get("tool_call_id"), "content": blocks}}]
    for call in items(message, "tool_calls"):
        use = {"toolUseId": call.get("id"), "name": call["function"]["name"], "input": {}}
        with suppress(ValueError):
            use["input"] = json.loads(call["function"].get("arguments") or "{}")
        blocks.append({"toolUse": use})
    return blocks
