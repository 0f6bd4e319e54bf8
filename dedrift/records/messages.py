"""One message of any provider: who speaks, the text, and the tools that it calls."""

from typing import Any

from dedrift.records.plain import items, members, name, plain
from dedrift.records.record import ToolCall
from dedrift.records.spelling import first, get
from dedrift.tabular.values import parse_boolean, quoted

Message = dict[str, Any]

ASSISTANT = ("assistant", "model", "ai", "AIMessage", "AIMessageChunk")
TEXT_PARTS = ("text", "output_text")
# The caller runs these. Any other call is of a tool that the provider has built in.
_ASKING_PARTS = (
    *("tool_use", "function_call", "custom_tool_call"),
    *("tool_call", "tool-call", "invalid_tool_call"),
)
CALL_PARTS = (*_ASKING_PARTS, "server_tool_use", "mcp_tool_use", "mcp_call")
_BUILT_IN_ARGUMENTS = ("queries", "code", "operation")


def unserialized(message: Message) -> Message:
    """A LangChain message, out of the wrappers of `dumpd` and `message_to_dict`."""
    match message:
        case {"lc": _, "id": [*_, str(kind)], "kwargs": dict(inner)}:
            return {"type": kind, **inner}
        case {"type": str(kind), "data": {"content": _} as inner}:
            return {**inner, "type": kind}
    return message


def role_of(message: Any) -> str | None:
    role = (message.get("role") or message.get("type")) if isinstance(message, dict) else None
    return role if isinstance(role, str) else None


def is_call(kind: object) -> bool:
    """By its `type`. The Responses API names the call of each built-in tool TOOL_call."""
    return isinstance(kind, str) and (kind in CALL_PARTS or kind.endswith("_call"))


def joined(output: list[Any]) -> Message:
    """The items of the Responses API, as the parts of one message."""
    nested = (parts_of(item) if role_of(item) in ASSISTANT else [item] for item in output)
    return {"content": [part for parts in nested for part in parts]}


def parts_of(message: Message) -> list[Message]:
    """Each with a `type`. Thoughts are left out, as is commentary on the way to the answer."""
    given = items(message, "content") or items(message, "parts") or [members(message, "content")]
    parts = []
    for part in given:
        if isinstance(part, str):
            part = {"text": part}
        if not isinstance(part, dict) or not part or part.get("thought"):
            continue
        if part.get("phase", message.get("phase")) != "commentary":
            parts.append(part if "type" in part else _typed(part))
    return parts


def _typed(part: Message) -> Message:
    """Gemini's and Bedrock's parts have no `type`: their one key says what they are."""
    if call := members(get(part, "function_call") or get(part, "tool_use")):
        return call | {"type": call.get("type") or "tool_use"}
    if call := members(get(part, "tool_call")):
        tool = first([call], str, "tool_name", "tool_type") or "tool"
        return {"name": tool.lower(), **call, "type": "server_tool_use"}
    if code := get(part, "executable_code"):
        return {"type": "server_tool_use", "name": "code_execution", "input": code}
    if cited := members(get(part, "citations_content")):
        return cited | {"type": "text", "text": text_of(cited)}
    return part | {"type": "text" if isinstance(part.get("text"), str) else None}


def text_of(message: Message) -> str:
    content = message.get("content") or message.get("text")
    if not isinstance(content, str):
        said = (part for part in parts_of(message) if part["type"] in TEXT_PARTS)
        texts = (part.get("text") or part.get("content") for part in said)
        content = "".join(str(members(text).get("value", text) or "") for text in texts)
    elif message.get("phase") == "commentary":
        content = ""
    return content or (refusal if isinstance(refusal := refusal_of(message), str) else "")


def refusal_of(message: Message) -> Any:
    parts = (part for part in parts_of(message) if part["type"] in ("refusal", *TEXT_PARTS))
    holders = [message, members(message, "additional_kwargs"), *parts]
    return next((holder["refusal"] for holder in holders if holder.get("refusal")), None)


def calls_of(message: Message) -> list[ToolCall]:
    """Those that the provider ran, and those that it asks the caller to run."""
    groq = items(message, "executed_tools")
    ran = [{"name": members(tool).get("type"), **members(tool)} for tool in groq]
    parts = [part for part in parts_of(message) if is_call(part["type"])]
    if listed := _listed(message):  # LangChain repeats these among the parts
        parts = [*(part for part in parts if not _asks(part)), *listed]
    return list(map(tool_call, [*ran, *parts]))


def pending_of(message: Message) -> list[dict[str, Any]]:
    """The calls that wait for a result, each with its `id`, if it has one."""
    calls = _listed(message) or filter(_asks, parts_of(message))
    ids = "call_id", "tool_use_id", "tool_call_id", "id"
    return [{**tool_call(call), "id": first([call], str, *ids)} for call in calls]


def _asks(part: Message) -> bool:
    return part["type"] in _ASKING_PARTS and not get(part, "provider_executed")


def _listed(message: Message) -> list[Any]:
    """The calls that a message keeps beside its content."""
    for holder in (message, members(message, "additional_kwargs")):
        calls = get(holder, "tool_calls") or holder.get("function_call") or []
        calls = calls if isinstance(calls, list) else [calls]
        if calls := [*calls, *items(holder, "invalid_tool_calls")]:
            return list(calls)
    return []


def tool_call(call: Any) -> ToolCall:
    """One call: a bare name, `{name, arguments}`, or as a provider writes it.

    >>> tool_call({"type": "file_search_call", "queries": ["returns"]})
    {'name': 'file_search', 'arguments': {'queries': ['returns']}}
    """
    if isinstance(call, str):
        call = {"name": call}
    if not isinstance(call, dict):
        raise ValueError(f"{quoted(call)} is not a tool call")
    body = call.get("function") or call.get("custom") or call
    if not isinstance(body, dict):  # Inspect AI keeps the name under `function`
        body = {**call, "name": body}
    if not body.get("name") and is_call(kind := body.get("type")) and kind not in CALL_PARTS:
        body = _built_in(body)
    if (tool := name(body.get("name", body.get("toolName")))) is None:
        raise ValueError("a tool call has no `name`")
    found: ToolCall = {"name": tool}
    for key in ("arguments", "args", "input"):
        if key in body and (arguments := plain(body[key])) is not None:
            found["arguments"] = arguments
            break
    if (verdict := call.get("args_schema_ok")) is not None and (
        verdict := parse_boolean(verdict)
    ) is not None:
        found["args_schema_ok"] = verdict
    return found


def _built_in(call: Message) -> Message:
    """What it was asked to do, without what it found."""
    asked = members(call, "action") | {
        key: call.get(key) for key in _BUILT_IN_ARGUMENTS if key in call
    }
    arguments = {key: value for key, value in asked.items() if value and key != "sources"}
    return {"input": arguments or None, **call, "name": call["type"].removesuffix("_call")}
