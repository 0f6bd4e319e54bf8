"""Reading a chat completion. Servers differ, so no field depends on another being there."""

import json
from typing import Any

from dedrift.records.failures import CallError

_TOKENS = {"tokens_in": "prompt_tokens", "tokens_out": "completion_tokens"}
_EMPTY_FOR_A_REASON = ("length", "content_filter")


def read_completion(body: bytes) -> dict[str, Any]:
    """The response as record fields, with None for what it does not say."""
    try:
        completion = json.loads(body)
    except (ValueError, RecursionError):
        raise _malformed("it is not JSON", body) from None
    choices = _field(completion, "choices", list)
    choice = choices[0] if choices else None
    message = _field(choice, "message", dict)
    reason = _field(choice, "finish_reason", str)
    if reason == "error" or (message is None and reason not in _EMPTY_FOR_A_REASON):
        raise _malformed("it holds no finished message", body)
    refusal = _field(message, "refusal", str)
    text = _text(message) or refusal or _text(message)
    usage = _field(completion, "usage", dict)
    return {
        "id": _field(completion, "id", str),
        "text": "" if text is None and reason == "length" else text,
        "tool_calls": _field(message, "tool_calls", list),
        "refusal": True if refusal or reason == "content_filter" else None,
        "finish_reason": reason,
        "model": _field(completion, "model", str),
        "config": {"system_fingerprint": _field(completion, "system_fingerprint", str)},
        **{ours: _count(usage, theirs) for ours, theirs in _TOKENS.items()},
    }


def _field(holder: object, name: str, kind: type | tuple[type, ...]) -> Any:
    value = holder.get(name) if isinstance(holder, dict) else None
    return value if isinstance(value, kind) else None


def _count(usage: object, name: str) -> float | None:
    count = _field(usage, name, (int, float))
    return count if count is not None and 0 <= count < 1e12 else None


def _text(message: object) -> str | None:
    parts = _field(message, "content", list)
    if not parts:
        text: str | None = _field(message, "content", str)
        return text
    return "".join(_field(part, "text", str) or "" for part in parts)


def _malformed(problem: str, body: bytes) -> CallError:
    quoted = " ".join(body.decode(errors="replace").split())
    return CallError("malformed response", f"{problem}: {quoted}", transient=True)
