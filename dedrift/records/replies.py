"""The one reader of replies: any provider's envelope, message or transcript, as record fields.

Each envelope is reduced to one message and the objects that describe it.
"""

import json
import re
from contextlib import suppress
from typing import Any

from dedrift.records.failures import (
    CallError,
    from_finish_reason,
    from_message,
    from_status,
    is_blocked,
)
from dedrift.records.plain import items, members, name, plain
from dedrift.records.record import ToolCall
from dedrift.records.spelling import first, get
from dedrift.records.usage import read_counts, summed
from dedrift.tabular.values import parse_boolean, parse_embedded, quoted

Fields = dict[str, Any]

_ASSISTANT = ("assistant", "model", "ai", "AIMessage", "AIMessageChunk")
_OTHERS = ("human", "system", "tool", "function_call_output")  # as a `type`, in place of a role
_TEXT_PARTS = ("text", "output_text")
_CALL_PARTS = (
    *("tool_use", "server_tool_use", "mcp_tool_use", "function_call", "custom_tool_call"),
    *("mcp_call", "tool_call", "tool-call"),
)
_REASONS = ("finish_reason", "stop_reason", "done_reason")
# What envelopes hold beside the answer, and an agent's own JSON seldom does
_MARKS = frozenset(
    (
        *("usage", "usageMetadata", "usage_metadata", "token_usage", "response_metadata"),
        *("finish_reason", "finishReason", "stop_reason", "stopReason", "system_fingerprint"),
        *("generated_text", "generations", "completion", "delta", "tool_calls"),
    )
)
_WEAK_MARKS = frozenset(("id", "object", "created", "model", "choices", "candidates", "role"))
_AROUND_AN_ERROR = _MARKS | _WEAK_MARKS | {"error", "type", "request_id", "user_id", "provider"}
_MAY_BE_WRAPPED = re.compile(
    r"""["'](role|type|choices|candidates|prompt_?[fF]eedback|error|done|lc|output|status_code"""
    rf"""|text|toolUse|function_?[cC]all|{"|".join(sorted(_MARKS))})\\?["']"""
).search

# An envelope that was cut off, a stream as it came, or a client's object as Python prints it
_UNPARSED = re.compile(
    r"""[{\[].{0,400}?["'](chat\.completion|(choices|candidates)["']: ?\[\s*\{"""
    r"""|role["']: ?["']assistant)|data: ?\{"|(ChatCompletion\w*|\w*Message|\w*Response)\(\w+="""
    r"""|content=["'].* (additional_kwargs|response_metadata)=\{""",
    re.DOTALL,
).match


def unpacked(reply: Any) -> Any:
    """What a reply that is JSON in a string, or as Python prints it, holds. Else the reply."""
    if isinstance(reply, str) and reply.lstrip()[:1] in ("{", "[") and _MAY_BE_WRAPPED(reply):
        with suppress(ValueError):
            return plain(parse_embedded(reply))
    return reply


def read_reply(reply: Any, *, asks_json: bool = False) -> Fields | None:
    """The record fields in a reply of any known shape. None for text, or the agent's own JSON.

    A reply that tells of a failure raises `CallError`. Where the canary `asks_json`, only what a
    provider alone would write is an envelope. `response_id` and `system_fingerprint` are extra.

    >>> read_reply('{"type": "ai", "content": "Hello"}')["output"]
    {'text': 'Hello'}
    >>> read_reply({"choices": ["red", "green"]})
    """
    value = unpacked(reply)
    if isinstance(value, list):
        return _read_list(value, asks_json)
    if not isinstance(value, dict):
        return None
    if found := read_batch_row(value) or _read_envelope(value):
        return found
    if asks_json and _MARKS.isdisjoint(value) and "lc" not in value:
        return None
    if _role(message := _unserialized(value)) in _ASSISTANT and _holds_content(message):
        return _read_message(message)
    if value.keys() <= _AROUND_AN_ERROR:
        error = value.get("error")
        if members(error).get("message") or (error and value is reply):
            raise error_within(value)
        if [] in (value.get("choices"), value.get("candidates")):
            raise malformed("it holds no finished message", value)
    return None


def is_unread_envelope(value: Any) -> bool:
    """Whether what `read_reply` passed over seems to be a wrapper around the answer."""
    if isinstance(value, str):
        return bool(_UNPARSED(value))
    value = value[0] if isinstance(value, list) and value else value
    if not isinstance(value, dict):
        return False
    wrapped = any(
        _role(inner) in _ASSISTANT or "choices" in members(inner) for inner in value.values()
    )
    marked = not _MARKS.isdisjoint(value) or len(_WEAK_MARKS.intersection(value) - {"id"}) > 1
    return wrapped or marked or value.get("role") == "assistant"


def read_batch_row(row: dict[str, Any]) -> Fields | None:
    """A line of the results of OpenAI's, Anthropic's, Gemini's or Bedrock's batch API."""
    if "body" in row and not row.keys() <= {"status_code", "body", "request_id", "headers"}:
        return None
    match row:
        case {"status_code": int(status), "body": body} if not 200 <= status < 300:
            text = body if isinstance(body, str) else _json(body)
            raise from_status(status, text) if status else malformed("its status is 0", body)
        case {"status_code": int(), "body": body} | {"recordId": _, "modelOutput": body} if body:
            return read_reply(body)
        case {"status_code": int(), "body": body}:
            raise malformed("it is empty", body)
        case {"custom_id": _, "result": {"type": "succeeded", "message": body}}:
            return read_reply(body)
        case {"custom_id": _, "result": {"type": "errored" | "canceled" | "expired"} as result}:
            raise error_within(result)
        case {"custom_id": _, "error": dict(error)} | {"recordId": _, "error": dict(error)} if (
            error
        ):
            raise error_within(error)
        case {"key": _, "error": {"message": _} as error}:
            raise error_within(error)
        case {"request": {"contents": _}, "status": str(error)} if error:
            raise error_within(error)
        case {"response": {"status_code": int(), "body": _} as response}:
            return read_batch_row(response)
        case {"response": dict(response)} if "key" in row or "request" in row:
            return _read_envelope(response)
    return None


def _read_envelope(reply: dict[str, Any]) -> Fields | None:
    match reply:
        case {"choices": [dict(choice), *_]} if "role" in members(choice, "message") or (
            "finish_reason" in choice or "content" in members(choice, "message")
        ):
            if "delta" in choice and "message" not in choice:
                return None
            message = members(choice, "message") or {"content": choice.get("text")}
            return _read_message(message, choice, reply)
        case {"candidates": [dict(best), *_]} if get(best, "finish_reason") or items(
            best, "content", "parts"
        ):
            ended = get(best, "finish_reason") in ("STOP", "MAX_TOKENS")  # perhaps in silence
            parts = items(best, "content", "parts") or ([] if ended else None)
            return _read_message({"parts": parts}, best, reply)
        case {"object": "response"} | {"output": list(), "status": _, "usage": _}:
            reason = members(reply, "incomplete_details").get("reason") or reply.get("status")
            if reason in ("cancelled", "queued", "in_progress"):
                raise malformed(f"its status is {reason}", reply)
            return _read_message(_joined(items(reply, "output")), {"finish_reason": reason}, reply)
        case {"output": {"message": {"role": "assistant"} as message, **rest}} if (
            not rest
        ):  # Bedrock
            return _read_message(message, reply)
        case {"output": dict(), "stopReason": str()}:
            return _read_message({}, reply)
        case {"message": {"role": "assistant"} as message}:  # Ollama, Cohere
            return _read_message(message, reply)
        case {"response": str(text), "done": bool(), "model": _}:  # Ollama's /api/generate
            return _read_message({"content": text}, reply)
        case {"generations": [[{"message": dict(message)}, *_], *_]}:  # LangChain
            return _read_message(_unserialized(message))
    if blocked := get(reply, "prompt_feedback.block_reason"):  # Gemini
        return _read_message({}, {"finish_reason": f"content_filter: {blocked}"}, reply)
    return None


def _read_list(reply: list[Any], asks_json: bool) -> Fields | None:
    if not reply or not all(isinstance(item, dict) for item in reply):
        return None
    if len(reply) == 1 and (reply[0].keys() == {"error"} or "candidates" in reply[0]):
        return read_reply(reply[0], asks_json=asks_json)  # as Gemini wraps them
    if asks_json and not any(_parts(item, "output_text") for item in reply):
        return None
    roles = [_role(_unserialized(item)) for item in reply]
    said = [role for role, item in zip(roles, reply, strict=True) if "role" in item]
    if any(role in _ASSISTANT for role in roles) and (
        len(said) == len(reply) or not said or set(roles) & {*_OTHERS, "user"}
    ):
        return read_transcript(reply) or None
    message = _joined(reply)
    typed = all("type" in part or len(_given(part)) <= 2 for part in reply)
    bare = all(_given(part) <= _BARE_PARTS for part in reply if "type" not in part)
    known = _parts(message, *_TEXT_PARTS, "refusal") or _calls(message)
    return _read_message(message) if typed and bare and known else None


_BARE_PARTS = {
    *("text", "thought", "thoughtSignature", "thought_signature", "functionCall", "function_call"),
    *("toolUse", "reasoningContent"),
}


def _given(part: dict[str, Any]) -> set[str]:
    return {key for key, value in part.items() if value is not None}


def _joined(output: list[Any]) -> dict[str, Any]:
    """The items of the Responses API, as the parts of one message."""
    nested = (items(item, "content") if _role(item) in _ASSISTANT else [item] for item in output)
    return {"content": [part for parts in nested for part in parts]}


def read_transcript(messages: list[Any]) -> Fields:
    """The record fields that the assistant's turns imply."""
    if not all(isinstance(message, dict) for message in messages):
        raise ValueError("each message must be an object with a `role`")
    turns = [
        {"content": [message]} if message.get("type") in _CALL_PARTS else message
        for message in map(_unserialized, messages)
        if _role(message) in (*_ASSISTANT, *_CALL_PARTS)
    ]
    if not turns:
        return {}
    last = _read_message(turns[-1] | {"content": turns[-1].get("content") or ""})
    if last["tool_calls"]:  # it ended on a tool, so the answer is what the user heard last
        last["output"] = {"text": next(filter(None, map(_text, reversed(turns))), "")}
    last |= summed([_counts(turn) for turn in turns])
    calls = [call for turn in turns for call in _calls(turn)]
    return last | {"tool_calls": calls, "steps": len(turns)}


def _read_message(message: dict[str, Any], *envelopes: dict[str, Any]) -> Fields:
    about = _about(message, *envelopes)
    if error := next((holder["error"] for holder in envelopes if holder.get("error")), None):
        raise error_within(error)
    reason = first(about, str, *_REASONS)
    native = first(about, str, "native_finish_reason")  # OpenRouter keeps the provider's own
    guarded = first(about, str, "amazon-bedrock-guardrailAction") == "INTERVENED"
    refused = bool(_refusal(message)) or is_blocked(reason) or is_blocked(native) or guarded
    if not refused and (failure := from_finish_reason(reason)):
        raise failure
    text, calls = _text(message), _calls(message)
    silent = all(message.get(key) is None for key in ("content", "parts", "text"))
    if silent and not (refused or calls or reason == "length"):
        raise CallError("no answer", f"the message has no content (finish reason: {reason})")
    return {
        "output": {"text": text} if text or calls or not refused else None,
        "tool_calls": calls,
        "refusal": refused or None,
        "finish_reason": reason,
        "model": first(about, str, "model", "model_name", "model_version"),
        **_counts(message, *envelopes),
        "response_id": first(list(envelopes[-1:]) or [message], str, "id", "response_id"),
        "system_fingerprint": first(about, str, "system_fingerprint"),
    }


def _about(message: dict[str, Any], *envelopes: dict[str, Any]) -> list[dict[str, Any]]:
    """The objects that may hold the finish reason, the model and the counts."""
    inner = (members(message, key) for key in ("response_metadata", "additional_kwargs"))
    return [holder for holder in (*envelopes, message, *inner) if holder]


def _counts(message: dict[str, Any], *envelopes: dict[str, Any]) -> Fields:
    return read_counts(_about(message, *envelopes), items(message, "content"))


def _unserialized(message: dict[str, Any]) -> dict[str, Any]:
    """A LangChain message, out of the wrappers of `dumpd` and `message_to_dict`."""
    match message:
        case {"lc": _, "id": [*_, str(kind)], "kwargs": dict(inner)}:
            return {"type": kind, **inner}
        case {"type": str(kind), "data": {"content": _} as inner}:
            return {**inner, "type": kind}
    return message


def _role(message: Any) -> str | None:
    role = (message.get("role") or message.get("type")) if isinstance(message, dict) else None
    return role if isinstance(role, str) else None


def _holds_content(message: dict[str, Any]) -> bool:
    keys = (
        ("content", "parts")
        if message.get("role") != "assistant"
        else ("content", "parts", "text", "tool_calls", "function_call", "refusal")
    )
    return any(key in message for key in keys)


def _parts(message: dict[str, Any], *kinds: str) -> list[dict[str, Any]]:
    """Gemini's and Bedrock's parts have no `type`: their one key says what they are."""
    found = []
    for part in (
        items(message, "content") or items(message, "parts") or [members(message, "content")]
    ):
        if isinstance(part, str):
            part = {"text": part}
        if not isinstance(part, dict) or part.get("thought"):
            continue
        if "type" not in part:
            call = get(part, "function_call") or get(part, "tool_use")
            kind = "tool_use" if call else "text" if isinstance(part.get("text"), str) else None
            part = {**members(call), "type": kind} if call else {**part, "type": kind}
        if part["type"] in kinds:
            found.append(part)
    return found


def _text(message: dict[str, Any]) -> str:
    content = message.get("content") or message.get("text")
    if not isinstance(content, str):
        texts = (part.get("text") or part.get("content") for part in _parts(message, *_TEXT_PARTS))
        content = "".join(str(members(text).get("value", text) or "") for text in texts)
    return content or (refusal if isinstance(refusal := _refusal(message), str) else "")


def _refusal(message: dict[str, Any]) -> Any:
    holders = [
        message,
        members(message, "additional_kwargs"),
        *_parts(message, "refusal", *_TEXT_PARTS),
    ]
    return next((holder["refusal"] for holder in holders if holder.get("refusal")), None)


def _calls(message: dict[str, Any]) -> list[ToolCall]:
    for holder in (message, members(message, "additional_kwargs")):
        calls = get(holder, "tool_calls") or holder.get("function_call") or []
        calls = [
            *(calls if isinstance(calls, list) else [calls]),
            *items(holder, "invalid_tool_calls"),
        ]
        if calls:
            return list(map(tool_call, calls))
    return list(map(tool_call, _parts(message, *_CALL_PARTS)))


def tool_call(call: Any) -> ToolCall:
    """One call: a bare name, `{name, arguments}`, or as chat completions nest it."""
    if isinstance(call, str):
        call = {"name": call}
    if not isinstance(call, dict):
        raise ValueError(f"{quoted(call)} is not a tool call")
    body = call.get("function") or call.get("custom") or call
    if not isinstance(body, dict):  # Inspect AI keeps the name under `function`
        body = {**call, "name": body}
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


def malformed(problem: str, body: Any) -> CallError:
    quote = " ".join(body.split()) if isinstance(body, str) else _json(body)
    return CallError("malformed response", f"{problem}: {quote}", transient=True)


def error_within(error: Any) -> CallError:
    """The failure that a body tells of, whatever its HTTP status said."""
    text = error if isinstance(error, str) else _json(error)
    return from_message("error in the reply", text, transient=True)


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
