"""A chat request as OpenAI's Responses API takes it."""

from typing import Any

from dedrift.agents.agent import Prompt
from dedrift.agents.parameters import placed
from dedrift.records.plain import items, members

_PLACES = {
    "max_tokens": "max_output_tokens",
    "max_completion_tokens": "max_output_tokens",
    "reasoning_effort": "reasoning.effort",
    "response_format": "text.format",
    "verbosity": "text.verbosity",
}


def responses_request(
    model: str | None, prompt: Prompt, tools: list[Any], parameters: dict[str, Any]
) -> dict[str, Any]:
    request = {"model": model, "input": [*prompt.preamble, *responses_input(prompt)]}
    request |= {"tools": responses_tools(tools)} if tools else {}
    nested = parameters.keys() & {"response_format", "tool_choice"}
    parameters = parameters | {name: _flat(parameters[name]) for name in nested}
    return placed(request, parameters, lambda name: _PLACES.get(name, name))


def responses_input(prompt: Prompt) -> list[Any]:
    """The model's own items go back as they came, with their reasoning and their phase."""
    sent: list[Any] = []
    for place, message in enumerate(prompt.messages):
        if message.get("role") == "tool":
            sent.append(_result(message, sent))
        else:
            sent += items(prompt.verbatim.get(place), "responses") or _items(message)
    return sent


def responses_tools(tools: list[Any]) -> list[Any]:
    """A function is strict here unless it says otherwise, and in chat completions it is not."""
    lenient = {"strict": False, "parameters": None}
    return [lenient | _flat(tool) if "function" in tool else _flat(tool) for tool in tools]


def _flat(value: Any) -> Any:
    """Chat completions nest the details of a tool, a call or a format under its type.

    >>> _flat({"type": "function", "function": {"name": "find"}})
    {'type': 'function', 'name': 'find'}
    """
    kind = str(members(value).get("type", "function"))
    return {"type": kind, **details} if (details := members(value, kind)) else value


def _items(message: dict[str, Any]) -> list[Any]:
    role, content = message.get("role"), message.get("content")
    if isinstance(content, list):
        content = [_part(part, role) for part in content]
    calls = [
        {"type": "function_call", "call_id": call.get("id"), **members(call, "function")}
        for call in items(message, "tool_calls")
    ]
    return calls if calls and not content else [{"role": role, "content": content or ""}, *calls]


def _part(part: Any, role: str | None) -> Any:
    match part:
        case {"type": "text", "text": text}:
            return {"type": "output_text" if role == "assistant" else "input_text", "text": text}
        case {"type": "image_url", "image_url": {"url": url, **rest}}:
            return {"type": "input_image", "image_url": url, "detail": "auto", **rest}
        case {"type": "file", "file": dict(file)}:
            return {"type": "input_file", **file}
    return part


def _is_custom(item: Any) -> bool:
    return members(item).get("type") == "custom_tool_call"


def _result(message: dict[str, Any], sent: list[Any]) -> dict[str, Any]:
    call = message.get("tool_call_id")
    custom = call in (members(item).get("call_id") for item in sent if _is_custom(item))
    kind = "custom_tool_call_output" if custom else "function_call_output"
    return {"type": kind, "call_id": call, "output": _items(message)[0]["content"]}
