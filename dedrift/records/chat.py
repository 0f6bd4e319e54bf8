"""What chat messages say: the answer, the tool calls, the steps, and a provider's refusal."""

from typing import Any

from dedrift.records.plain import items, members, name, plain
from dedrift.records.record import ToolCall
from dedrift.tabular.values import parse_boolean, quoted

_TEXT_PARTS = ("text", "output_text")
_CALL_PARTS = ("tool_use", "function_call")


def tool_call(call: Any) -> ToolCall:
    """One call: a bare name, `{name, arguments}`, or as chat completions nest it."""
    if isinstance(call, str):
        call = {"name": call}
    if not isinstance(call, dict):
        raise ValueError(f"{quoted(call)} is not a tool call")
    body = call.get("function") or call.get("custom") or call
    if not isinstance(body, dict):  # Inspect AI keeps the name under `function`
        body = {**call, "name": body}
    if (tool := name(body.get("name"))) is None:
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


def read_transcript(messages: list[Any]) -> dict[str, Any]:
    """The record fields that the assistant's turns imply."""
    if not all(isinstance(message, dict) for message in messages):
        raise ValueError("each message must be an object with a `role`")
    turns = [message for message in messages if message.get("role") == "assistant"]
    if not turns:
        return {}
    last = _read_message(turns[-1])
    if last["tool_calls"]:  # it ended on a tool, so the answer is what the user heard last
        last["output"] = {"text": next(filter(None, map(_text, reversed(turns))), "")}
    return last | {
        "tool_calls": [call for turn in turns for call in _calls(turn)],
        "steps": len(turns),
    }


def read_reply(reply: Any) -> dict[str, Any] | None:
    """The record fields in a chat completion, a message or its content. None for anything else."""
    if isinstance(reply, list):
        kinds = [part.get("type") if isinstance(part, dict) else None for part in reply]
        is_content = all(kinds) and any(kind in (*_TEXT_PARTS, *_CALL_PARTS) for kind in kinds)
        return _read_message({"content": reply}) if is_content else None
    if reply.get("role") == "assistant":
        return _usage(reply) | _read_message(reply)
    match reply:
        case {"choices": [{"message": dict(message)} as choice, *_]}:
            stop = {"finish_reason": choice.get("finish_reason")}
            return _usage(reply) | _read_message(message | stop)
    return None


def _read_message(message: dict[str, Any]) -> dict[str, Any]:
    found: dict[str, Any] = {"output": {"text": _text(message)}, "tool_calls": _calls(message)}
    if _refusal(message):
        found["refusal"] = True
    if reason := message.get("finish_reason") or message.get("stop_reason"):
        found["finish_reason"] = reason
    return found


def _usage(reply: dict[str, Any]) -> dict[str, Any]:
    usage = members(reply, "usage")
    return {
        "model": reply.get("model"),
        "tokens_in": usage.get("prompt_tokens", usage.get("input_tokens")),
        "tokens_out": usage.get("completion_tokens", usage.get("output_tokens")),
    }


def _parts(message: dict[str, Any], kinds: tuple[str, ...]) -> list[dict[str, Any]]:
    parts = items(message, "content")
    return [part for part in parts if isinstance(part, dict) and part.get("type") in kinds]


def _text(message: dict[str, Any]) -> str:
    content = message.get("content")
    if not isinstance(content, str):
        content = "\n".join(str(part.get("text") or "") for part in _parts(message, _TEXT_PARTS))
    refusal = _refusal(message)
    return content or (refusal if isinstance(refusal, str) else "")


def _refusal(message: dict[str, Any]) -> Any:
    holders = [message, *_parts(message, ("refusal", *_TEXT_PARTS))]
    return next((holder["refusal"] for holder in holders if holder.get("refusal")), None)


def _calls(message: dict[str, Any]) -> list[ToolCall]:
    calls = message.get("tool_calls") or message.get("function_call") or []
    calls = calls if isinstance(calls, list) else [calls]
    return [tool_call(call) for call in calls or _parts(message, _CALL_PARTS)]
