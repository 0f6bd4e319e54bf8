"""A chat request as Bedrock's Converse API takes it. Its chat route reaches only some models."""

import json
from contextlib import suppress
from typing import Any

from dedrift.agents.agent import Prompt
from dedrift.agents.parameters import placed
from dedrift.records.plain import items, members

_OWN_KEYS = (
    *("system", "inferenceConfig", "toolConfig", "guardrailConfig", "outputConfig"),
    *("additionalModelRequestFields", "additionalModelResponseFieldPaths", "promptVariables"),
    *("requestMetadata", "performanceConfig", "serviceTier", "projectIdentifier"),
)
_PLACES = {
    **{key: key for key in _OWN_KEYS},
    **dict.fromkeys(
        ("max_tokens", "max_completion_tokens", "maxTokens"), "inferenceConfig.maxTokens"
    ),
    **dict.fromkeys(("stop", "stop_sequences", "stopSequences"), "inferenceConfig.stopSequences"),
    **dict.fromkeys(("top_p", "topP"), "inferenceConfig.topP"),
    **dict.fromkeys(("tool_choice", "toolChoice"), "toolConfig.toolChoice"),
    "temperature": "inferenceConfig.temperature",
    "response_format": "outputConfig.textFormat",
}


def converse_request(
    prompt: Prompt, tools: list[Any], parameters: dict[str, Any]
) -> dict[str, Any]:
    system = [block for message in prompt.preamble for block in _blocks(message)]
    turns: list[dict[str, Any]] = []
    for place, message in enumerate(prompt.messages):
        role = "assistant" if message["role"] == "assistant" else "user"
        blocks = items(prompt.verbatim.get(place), "converse", "content") or _blocks(message)
        blocks = [block for block in blocks if not _is_blank(block)]
        if message["role"] in ("system", "developer"):
            system += blocks
        elif turns and turns[-1]["role"] == role:  # the roles must alternate
            turns[-1]["content"] += blocks
        elif blocks:
            turns.append({"role": role, "content": blocks})
    specs = [{"toolSpec": _spec(members(t, "function"))} if "function" in t else t for t in tools]
    request = {"system": system, "messages": turns, "toolConfig": specs and {"tools": specs}}
    return placed(
        {key: value for key, value in request.items() if value},
        {name: _parameter(name, value) for name, value in parameters.items()},
        lambda name: _PLACES.get(name, f"additionalModelRequestFields.{name}"),
    )


def _is_blank(block: Any) -> bool:
    """Converse may give such a block, and does not take one."""
    return isinstance(text := members(block).get("text"), str) and not text.strip()


def _parameter(name: str, value: Any) -> Any:
    match name, value:
        case "stop", str():
            return [value]
        case "tool_choice", "auto":
            return {"auto": {}}
        case "tool_choice", "required":
            return {"any": {}}
        case "tool_choice", {"function": {"name": tool}}:
            return {"tool": {"name": tool}}
        case "response_format", {"json_schema": {"schema": schema} as given}:
            described = _named(given, "name", "description") | {"schema": json.dumps(schema)}
            return {"type": "json_schema", "structure": {"jsonSchema": described}}
    return value


def _named(given: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {key: given[key] for key in keys if given.get(key)}


def _spec(function: dict[str, Any]) -> dict[str, Any]:
    named = _named(function, "name", "description")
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
