"""A streamed reply, joined into the reply that the request would have had without streaming."""

import json
import re
from collections.abc import Iterator
from typing import Any

from dedrift.records.plain import items, members
from dedrift.records.replies import error_within, malformed

DONE = "[DONE]"


def events_of(text: str, content_type: str) -> list[Any] | None:
    """The events of server-sent events, or of JSON lines. None if the text is not a stream."""
    if "event-stream" in content_type or re.match(r"\s*(data: ?\{|event: ?[\w.]+\r?\ndata:)", text):
        return list(_server_sent(text))
    if "ndjson" in content_type or "jsonl" in content_type:
        return [_parsed(line) for line in text.split("\n") if line.strip()]
    return None


def _server_sent(text: str) -> Iterator[Any]:
    for block in re.sub(r"\r\n?", "\n", text).split("\n\n"):
        lines = [line.partition(":") for line in block.split("\n")]
        data = [value.removeprefix(" ") for name, _, value in lines if name == "data"]
        if any(name == "event" and value.strip() == "error" for name, _, value in lines):
            raise error_within(" ".join(data))
        if data:
            yield _parsed("\n".join(data))


def _parsed(data: str) -> Any:
    try:
        return json.loads(data) if data.lstrip()[:1] in ("{", '"') else data
    except (ValueError, RecursionError):
        return data


def joined(events: list[Any]) -> dict[str, Any] | None:
    """None for a stream of no known provider. One that failed or broke off raises `CallError`."""
    objects = [event for event in events if isinstance(event, dict)]
    for event in objects:
        if event.get("error") or event.get("type") == "error":
            raise error_within(event)
    kinds = {str(event.get("type")) for event in objects}
    if any(items(event, "choices") for event in objects):
        reply = _chat(objects)
        whole = DONE in events or reply["choices"][0]["finish_reason"]
    elif "message_start" in kinds:
        reply, whole = _anthropic(objects), "message_stop" in kinds
    elif any(kind.startswith("response.") for kind in kinds):
        reply = {"object": "response", **members(objects[-1], "response")}
        whole = "status" in reply
    elif any("candidates" in event or "promptFeedback" in event for event in objects):
        found = [first for event in objects for first in items(event, "candidates")[:1]]
        parts = [part for candidate in found for part in items(candidate, "content", "parts")]
        last = _merged(found)
        reply = _merged(objects) | {"candidates": [last | {"content": {"parts": parts}}]}
        whole = last.get("finishReason") or not found
    elif objects and all("done" in event and "model" in event for event in objects):  # Ollama
        said = [
            members(event, "message") or {"content": event.get("response")} for event in objects
        ]
        calls = _listed(said, "tool_calls")
        message = {"role": "assistant", "content": _text(said, "content"), "tool_calls": calls}
        reply, whole = objects[-1] | {"message": message}, objects[-1]["done"]
    else:
        return None
    if not whole:
        raise malformed("the stream broke off", reply)
    return reply


def concatenated(pieces: list[str]) -> str:
    """Some services send the whole text so far each time, or once more at the end."""
    *earlier, last = filter(None, pieces) if any(pieces) else [""]
    pairs = zip(earlier, [*earlier[1:], last], strict=False)
    snapshots = all(b.startswith(a) for a, b in pairs) and len({*earlier, last}) > 2
    repeated = len(earlier) > 1 and "".join(earlier) == last
    return last if snapshots or repeated else "".join(pieces)


def _merged(objects: list[Any]) -> dict[str, Any]:
    return {key: value for each in objects for key, value in members(each).items() if value}


def _text(holders: list[Any], key: str) -> str | None:
    texts = [text for holder in holders if isinstance(text := members(holder).get(key), str)]
    return "".join(texts) if texts else None


def _listed(holders: list[Any], key: str) -> list[Any]:
    return [item for holder in holders for item in items(holder, key)]


def _chat(chunks: list[dict[str, Any]]) -> dict[str, Any]:
    every = map(members, _listed(chunks, "choices"))
    choices = [choice for choice in every if not choice.get("index")]
    deltas = [members(choice, "delta") or {"content": choice.get("text")} for choice in choices]
    fragments: dict[str, list[Any]] = {}
    for call in map(members, _listed(deltas, "tool_calls")):
        fragments.setdefault(str(call.get("index", call.get("id"))), []).append(call)
    calls = []
    for parts in fragments.values():
        functions = [members(part, "function") for part in parts]
        function = _merged(functions) | {"arguments": _text(functions, "arguments") or ""}
        calls.append(
            {k: v for k, v in _merged(parts).items() if k != "index"} | {"function": function}
        )
    said = {key: _text(deltas, key) for key in ("content", "refusal", "reasoning_content")}
    lists = {key: _listed(deltas, key) for key in ("annotations", "reasoning_details")}
    message = {"role": "assistant", **said, **lists, "tool_calls": calls}
    choice = {"finish_reason": None, **_merged(choices), "message": message}
    return _merged(chunks) | {"choices": [choice]}


def _anthropic(events: list[dict[str, Any]]) -> dict[str, Any]:
    by_block: dict[str, list[dict[str, Any]]] = {}
    for event in events:
        by_block.setdefault(str(event.get("index")), []).append(event)
    outer, content = by_block.pop("None", []), []
    for block in by_block.values():
        deltas = [event.get("delta") for event in block]
        filled = {
            "text": _text(deltas, "text"),
            "input": _parsed(_text(deltas, "partial_json") or ""),
            "citations": [cited for delta in deltas if (cited := members(delta, "citation"))],
        }
        content.append(_merged([{"type": "text"}, block[0].get("content_block"), filled]))
    start = _merged([event.get("message") for event in outer])
    usage = members(start, "usage") | _merged([event.get("usage") for event in outer])
    end = _merged([event.get("delta") for event in outer])
    return start | end | {"role": "assistant", "content": content, "usage": usage}
