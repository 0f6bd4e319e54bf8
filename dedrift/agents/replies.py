"""From whatever an agent returned to the fields of a record."""

import json
from collections.abc import AsyncIterator, Iterator, Mapping
from typing import Any, cast

from pydantic_core import to_jsonable_python

from dedrift.records.failures import CallError, from_message
from dedrift.records.reading import to_record
from dedrift.records.secrets import Masker
from dedrift.text import listed

MAX_REPLY_BYTES = 2 << 20
ANSWER_FIELDS = frozenset(
    ["text", "structured", "output", "messages", "tool_calls", "refusal", "error", "errors"]
)
_OTHER_FIELDS = frozenset(
    [
        *("id", "latency_ms", "latency_s", "tokens_in", "tokens_out", "steps", "retries"),
        *("finish_reason", "passed", "format_valid", "metrics", "model", "config"),
    ]
)
_PLACEHOLDERS = {"cycle_id": "-", "canary_id": "-"}


async def read_bounded(chunks: AsyncIterator[bytes]) -> bytes:
    body = bytearray()
    async for chunk in chunks:
        body += chunk
        _check_size(len(body))
    return bytes(body)


def _check_size(size: int) -> None:
    if size > MAX_REPLY_BYTES:
        raise CallError("too large", f"the reply is over the limit of {MAX_REPLY_BYTES >> 20} MiB")


def unread_fields(reply: object) -> set[str]:
    keys = map(str, reply) if isinstance(reply, Mapping) else ()
    return set(keys) - ANSWER_FIELDS - _OTHER_FIELDS


def read_reply(reply: object, masker: Masker) -> dict[str, Any]:
    """Canonical fields, free of secrets. A reply that holds no answer raises `CallError`."""
    if isinstance(reply, str):
        reply = {"text": reply}
    if not isinstance(reply, Mapping):
        kind = "None" if reply is None else f"a value of type {type(reply).__name__}"
        raise CallError("no answer", f"the agent returned {kind}, not text or a dict with `text`")
    given = {key: reply[key] for key in ANSWER_FIELDS | _OTHER_FIELDS if reply.get(key) is not None}
    try:
        raw = masker.data(_plain(given))
        if output := {key: raw.pop(key) for key in ("text", "structured") if key in raw}:
            raw["output"] = output
        record = cast(dict[str, Any], to_record(raw | _PLACEHOLDERS))
    except (ValueError, TypeError, RuntimeError) as error:
        raise CallError("bad reply", str(error)) from None
    fields = {key: value for key, value in record.items() if key not in _PLACEHOLDERS}
    if "errors" in fields:
        raise from_message("; ".join(fields["errors"]), "")
    if not any(map(fields.get, ("output", "tool_calls", "refusal"))):
        unread = listed(sorted(unread_fields(reply)))
        detail = "the reply has no `text`, `structured` or `tool_calls`"
        raise CallError("no answer", detail + (f"; it has {unread}" if unread else ""))
    return {"tool_calls": [], **fields}


def _plain(fields: dict[str, Any]) -> Any:
    """As JSON data, so that pydantic models, dataclasses and numpy numbers may be returned."""
    text = json.dumps(fields, default=_jsonable, ensure_ascii=False)
    _check_size(len(text))
    return json.loads(text, parse_constant=lambda _: None)


def _jsonable(value: Any) -> Any:
    if isinstance(value, Iterator):
        raise TypeError("it holds a stream. Return the whole answer")
    if isinstance(value, BaseException):
        return f"{type(value).__name__}: {value}"
    return value.tolist() if hasattr(value, "tolist") else to_jsonable_python(value)
