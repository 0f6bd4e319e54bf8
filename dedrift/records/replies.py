"""The one reader of replies: any provider's envelope, message or transcript, as record fields.

Each envelope is reduced to one message and the objects that describe it.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from dedrift.records.failures import (
    CallError,
    from_finish_reason,
    from_message,
    from_status,
    is_blocked,
)
from dedrift.records.messages import (
    ASSISTANT,
    CALL_PARTS,
    TEXT_PARTS,
    calls_of,
    is_call,
    joined,
    parts_of,
    pending_of,
    refusal_of,
    role_of,
    text_of,
    unserialized,
)
from dedrift.records.messages import tool_call as tool_call
from dedrift.records.plain import items, members, plain, spelled
from dedrift.records.record import ToolCall
from dedrift.records.spelling import every, first, get
from dedrift.records.usage import COUNTS, read_counts, summed
from dedrift.tabular.values import parse_embedded

Fields = dict[str, Any]

EXTRAS = (  # no fields of a record, but the runner wants them
    *("response_id", "system_fingerprint"),
    "pending",  # the tool calls that wait for a result
    "verbatim",  # the message as it goes back in the next request, under the name of its API
)
_OTHERS = ("human", "system", "tool", "function_call_output")  # as a `type`, in place of a role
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

_IN_ENVELOPE = r"""(chat\.completion|(choices|candidates)["']: ?\[\s*\{|role["']: ?["']assistant)"""
# An envelope that was cut off, a stream as it came, or a client's object as Python prints it
_UNPARSED = re.compile(
    rf"""[{{\[](.{{0,400}}"|.{{0,400}}'){_IN_ENVELOPE}"""  # quicker for each quote by itself
    r"""|data: ?\{"|(ChatCompletion\w*|\w*Message|\w*Response)\(\w+="""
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
    provider alone would write is an envelope. The `EXTRAS` come with them.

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
    if role_of(message := unserialized(value)) in ASSISTANT and _holds_content(message):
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
        role_of(inner) in ASSISTANT or "choices" in members(inner) for inner in value.values()
    )
    marked = not _MARKS.isdisjoint(value) or len(_WEAK_MARKS.intersection(value) - {"id"}) > 1
    return wrapped or marked or value.get("role") == "assistant"


def read_batch_row(row: dict[str, Any]) -> Fields | None:
    """A line of the results of OpenAI's, Anthropic's, Gemini's or Bedrock's batch API."""
    if "body" in row and not row.keys() <= {"status_code", "body", "request_id", "headers"}:
        return None
    match row:
        case {"status_code": int(status), "body": body} if not 200 <= status < 300:
            text = body if isinstance(body, str) else spelled(body)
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
            return _read_message(message, choice, reply) | {"verbatim": {"chat": message}}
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
            output = items(reply, "output")
            found = _read_message(joined(output), {"finish_reason": reason}, reply)
            return found | {"verbatim": {"responses": output}}
        case {"output": {"message": {"role": "assistant"} as message, **rest}} if (
            not rest
        ):  # Bedrock
            return _read_message(message, reply) | {"verbatim": {"converse": message}}
        case {"output": dict(), "stopReason": str()}:
            return _read_message({}, reply)
        case {"message": {"role": "assistant"} as message}:  # Ollama, Cohere
            return _read_message(message, reply)
        case {"response": str(text), "done": bool(), "model": _}:  # Ollama's /api/generate
            return _read_message({"content": text}, reply)
        case {"generations": [[{"message": dict(message)}, *_], *_]}:  # LangChain
            return _read_message(unserialized(message))
    if blocked := get(reply, "prompt_feedback.block_reason"):  # Gemini
        return _read_message({}, {"finish_reason": f"content_filter: {blocked}"}, reply)
    return None


def _read_list(reply: list[Any], asks_json: bool) -> Fields | None:
    if not reply or not all(isinstance(item, dict) for item in reply):
        return None
    if len(reply) == 1 and (reply[0].keys() == {"error"} or "candidates" in reply[0]):
        return read_reply(reply[0], asks_json=asks_json)  # as Gemini wraps them
    if asks_json and not any(_has_part(item, "output_text") for item in reply):
        return None
    roles = [role_of(unserialized(item)) for item in reply]
    said = [role for role, item in zip(roles, reply, strict=True) if "role" in item]
    if any(role in ASSISTANT for role in roles) and (
        len(said) == len(reply) or not said or set(roles) & {*_OTHERS, "user"}
    ):
        return read_transcript(reply) or None
    message = joined(reply)
    typed = all("type" in part or len(_given(part)) <= 2 for part in reply)
    bare = all(_given(part) <= _BARE_PARTS for part in reply if "type" not in part)
    known = _has_part(message, *TEXT_PARTS, *CALL_PARTS, "refusal")
    return _read_message(message) if typed and bare and known else None


_BARE_PARTS = {
    *("text", "thought", "thoughtSignature", "thought_signature", "functionCall", "function_call"),
    *("toolUse", "reasoningContent", "citationsContent", "executableCode", "codeExecutionResult"),
}


def _has_part(message: dict[str, Any], *kinds: str) -> bool:
    return any(part["type"] in kinds for part in parts_of(message))


def _given(part: dict[str, Any]) -> set[str]:
    return {key for key, value in part.items() if value is not None}


def read_transcript(messages: list[Any]) -> Fields:
    """The record fields that the assistant's turns imply."""
    if not all(isinstance(message, dict) for message in messages):
        raise ValueError("each message must be an object with a `role`")
    turns = [
        {"content": [message]} if is_call(message.get("type")) else message
        for message in map(unserialized, messages)
        if role_of(message) in ASSISTANT or is_call(role_of(message))
    ]
    if not turns:
        return {}
    last = _read_message(turns[-1] | {"content": turns[-1].get("content") or ""})
    if last["tool_calls"]:  # it ended on a tool, so the answer is what the user heard last
        last["output"] = {"text": next(filter(None, map(text_of, reversed(turns))), "")}
    last |= summed([read_counts(_about(turn), parts_of(turn)) for turn in turns])
    calls = [call for turn in turns for call in _calls(turn, _about(turn))]
    return last | {"tool_calls": calls, "steps": len(turns)}


def _read_message(message: dict[str, Any], *envelopes: dict[str, Any]) -> Fields:
    about = _about(message, *envelopes)
    if error := next((holder["error"] for holder in envelopes if holder.get("error")), None):
        raise error_within(error)
    reason = first(about, str, *_REASONS)
    native = first(about, str, "native_finish_reason")  # OpenRouter keeps the provider's own
    guarded = first(about, str, "amazon-bedrock-guardrailAction") == "INTERVENED"
    refused = bool(refusal_of(message)) or is_blocked(reason) or is_blocked(native) or guarded
    if not refused and (failure := from_finish_reason(reason)):
        raise failure
    text, calls = text_of(message), _calls(message, about)
    silent = all(message.get(key) is None for key in ("content", "parts", "text"))
    if silent and not (refused or calls or reason == "length"):
        raise CallError("no answer", f"the message has no content (finish reason: {reason})")
    return {
        "output": {"text": text} if text or calls or not refused else None,
        "tool_calls": calls,
        "refusal": refused or None,
        "pending": pending_of(message) if calls else [],
        "response_id": first(envelopes[-1:] or [message], str, "id", "response_id"),
        "system_fingerprint": first(about, str, "system_fingerprint"),
        **_described(about, parts_of(message)),
    }


def read_beside(holders: list[dict[str, Any]]) -> Fields:
    """The fields in the objects around an answer that an agent wraps in a shape of its own."""
    about = [*holders, *every(holders, dict, "metadata", "meta", "response_metadata")]
    found: Fields = {}
    with suppress(CallError, ValueError):  # the answer stands, whatever these turn out to be
        turns = first(about, list, "messages") or []
        asked = [n for n, turn in enumerate(turns) if role_of(turn) in ("user", "human")]
        latest = read_transcript(turns[max(asked, default=0) :])
        found |= {key: latest.get(key) for key in ("tool_calls", "model", *COUNTS)}
    with suppress(ValueError):
        if calls := first(about, list, "tool_calls"):
            found["tool_calls"] = list(map(tool_call, calls))
    return found | {key: value for key, value in _described(about).items() if value is not None}


def _described(about: list[dict[str, Any]], parts: Sequence[Any] = ()) -> Fields:
    return {
        "finish_reason": first(about, str, *_REASONS),
        "model": first(about, str, "model", "model_name", "model_version"),
        **read_counts(about, parts),
    }


def _about(message: dict[str, Any], *envelopes: dict[str, Any]) -> list[dict[str, Any]]:
    """The objects that may hold the finish reason, the model and the counts."""
    inner = (members(message, key) for key in ("response_metadata", "additional_kwargs"))
    return [holder for holder in (*envelopes, message, *inner) if holder]


def _calls(message: dict[str, Any], about: list[dict[str, Any]]) -> list[ToolCall]:
    """Unless it is asked to show them as parts, Gemini tells of its searches only beside them."""
    calls = calls_of(message)
    queries = first(about, list, "grounding_metadata.web_search_queries")
    if queries and not any(call["name"].startswith("google_search") for call in calls):
        calls.insert(0, {"name": "google_search", "arguments": {"queries": queries}})
    return calls


def _holds_content(message: dict[str, Any]) -> bool:
    keys = (
        ("content", "parts")
        if message.get("role") != "assistant"
        else ("content", "parts", "text", "tool_calls", "function_call", "refusal")
    )
    return any(key in message for key in keys)


def malformed(problem: str, body: Any) -> CallError:
    quote = " ".join(body.split()) if isinstance(body, str) else spelled(body)
    return CallError("malformed response", f"{problem}: {quote}", transient=True)


def error_within(error: Any) -> CallError:
    """The failure that a body tells of, whatever its HTTP status said."""
    text = error if isinstance(error, str) else spelled(error)
    return from_message("error in the reply", text, transient=True)
