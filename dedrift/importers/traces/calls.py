"""One call of a model, from the spans of all the layers that traced it."""

import json
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from dedrift.importers.traces.conventions import REDACTED, first, inputs, outputs
from dedrift.importers.traces.counts import counts
from dedrift.importers.traces.cuts import is_whole
from dedrift.importers.traces.tree import Node
from dedrift.records.failures import CallError, is_blocked
from dedrift.records.plain import dig, items, members
from dedrift.records.questions import decoded
from dedrift.records.replies import Fields, read_reply

NOTHING = ("None", "null")  # what tracers write for a function that returned nothing


class ModelCall:
    """A framework and the client under it may each record it, and each know a part of it."""

    def __init__(self, node: Node) -> None:
        self.node = node
        self.layers = node.layers()  # the innermost first
        self.end = node.span.end
        self._outputs = [value for span in self.layers for value in outputs(span)]
        self._replies = list(map(reply_in, self._outputs))

    def inputs(self) -> Iterator[Any]:
        return (value for span in self.layers for value in inputs(span))

    @cached_property
    def text(self) -> str | None:
        """None if the trace does not hold it."""
        bare = (v for v, reply in zip(self._outputs, self._replies, strict=True) if not reply)
        texts: list[str | None] = [dig(reply, "output", "text") for reply in self._replies]
        texts += sorted(map(as_text, bare), key=NOTHING.__contains__)
        if self.tool_calls or self.refused:
            texts = [text for text in texts if text not in NOTHING]
        if whole := [text for text in texts if text and is_whole(text)]:
            return whole[0]
        hidden = any(REDACTED in span.attributes.values() for span in self.layers)
        return "" if "" in texts and not (hidden or self.error or any(texts)) else None

    @property
    def tool_calls(self) -> list[dict[str, Any]]:
        return items(self._said("tool_calls"))

    @property
    def is_read(self) -> bool:
        """Whether its reply is known, and so which tools it asked for."""
        return not self._outputs or any(map(is_whole, self._outputs))

    @property
    def finish_reason(self) -> str | None:
        stated = decoded(first(self.layers[::-1], "finish_reason"))
        stated = next(iter(stated), None) if isinstance(stated, list) else stated
        return stated if isinstance(stated, str) else self._said("finish_reason")

    @property
    def refused(self) -> bool:
        return bool(self._said("refusal")) or is_blocked(self.finish_reason)

    @property
    def error(self) -> str:
        errors = (span.error for span in reversed(self.layers))
        return next(filter(None, errors), "") or self._said("error") or ""

    @property
    def model(self) -> Any:
        """The one that answered. A call that failed knows only the alias that it asked for."""
        served = first(self.layers, "model") or self._said("model") or self.alias
        return None if self.error else served

    @property
    def alias(self) -> Any:
        asked = dig(decoded(first(self.layers, "request")), "model")
        return first(self.layers, "alias") or asked or first(self.layers, "model")

    @property
    def counts(self) -> Fields:
        return counts(self.layers, self._replies)

    def _said(self, field: str) -> Any:
        return next(filter(None, (reply.get(field) for reply in self._replies)), None)


def reply_in(output: Any) -> Fields:
    """The record fields in an output that is a reply. None in one that is the answer itself."""
    try:
        return read_reply(_as_reply(decoded(output))) or {}
    except CallError as error:
        silent = str(error).startswith("no answer")  # tracers leave a refusal's words out
        return {"output": {"text": ""}} if silent else {"error": str(error)}
    except ValueError:
        return {}


def as_text(output: Any) -> str:
    if not isinstance(output, str):
        return json.dumps(output, ensure_ascii=False)
    return inner if isinstance(inner := decoded(output), str) else output


def _as_reply(value: Any) -> Any:
    """Tracers reshape a reply. This gives it a shape that a provider would."""
    match value:
        case {"content": {"parts": list(parts)}}:  # Google's ADK
            return _message({"parts": parts, "finish_reason": value.get("finish_reason")})
        case {"type": "function_call", "call_id": _}:  # Langfuse unpacks a list of one
            return [value]
        case {"tool_calls": [_, *_]} if "type" not in value:
            return _message(value)
        case [{"toolName": _}, *_]:  # Vercel
            return _message({"tool_calls": value})
        case [{"tool.name": _}, *_]:  # any-agent
            calls = [{"name": dig(c, "tool.name"), "args": dig(c, "tool.args")} for c in value]
            return _message({"tool_calls": calls})
        case [{"role": _} | {"finish_reason": _}, *_]:
            return [_message(message) for message in value if isinstance(message, dict)]
    return value


def _message(given: dict[str, Any]) -> dict[str, Any]:
    refusals = (
        part for part in map(members, items(given, "parts")) if part.get("type") == "refusal"
    )
    return {"role": "assistant", "refusal": dig(next(refusals, None), "content"), **given}
