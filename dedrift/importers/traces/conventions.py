"""What a span holds, whichever convention it follows."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, Literal

from dedrift.importers.traces.containers import Attributes, Span
from dedrift.importers.traces.names import NAMES
from dedrift.records.plain import items, members
from dedrift.records.questions import decoded
from dedrift.tabular.columns import at

Kind = Literal["model", "tool", "agent", "step", "aside", ""]
"""An `aside`, such as a judge, is no part of the answer. Other programs' spans have no kind."""

REDACTED = "__REDACTED__"

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("chat", "text_completion", "generate_content", "completion"), "model"),
    **dict.fromkeys(("llm", "call_llm", "generation", "dogenerate", "dostream"), "model"),
    **dict.fromkeys(("execute_tool", "tool", "toolcall"), "tool"),
    **dict.fromkeys(("invoke_agent", "agent"), "agent"),
    **dict.fromkeys(("embeddings", "embedding", "embed", "embedmany", "rerank"), "aside"),
    **dict.fromkeys(("evaluator", "create_agent"), "aside"),
}
_ABSENT = (None, "", REDACTED)
_FLATTENED = ("llm.input_messages", "llm.output_messages", "gen_ai.prompt", "gen_ai.completion")
_MESSAGE_EVENT = re.compile(r"gen_ai\.(system|user|assistant|tool)\.message").fullmatch
# OpenInference wraps each item of a list in its type: `0.message.tool_calls.0.tool_call.id`.
_WRAPPERS = ("message", "message_content", "tool_call")


def kind(span: Span) -> Kind:
    stated = [str(word).rpartition(".")[2].lower() for word in values(span, "kind")]
    if stated[:1] == ["trace"]:  # Langfuse's, which repeats the attributes of its first span
        return "step"
    if known := [_KINDS[word] for word in stated if word in _KINDS]:
        return "aside" if "aside" in known else known[0]
    if first([span], "tool"):
        return "tool"
    if stated:
        return "step"
    completes = any(key.startswith("gen_ai.completion") for key in span.attributes)
    if completes or first([span], "model", "alias"):
        return "model"
    return "step" if first([span], "input", "output", "transcript") else ""


def values(span: Span, thing: str) -> Iterator[Any]:
    """Each form in which the span has this, the best first."""
    attributes = span.attributes
    for _, body in span.events:
        attributes = body | attributes
    for name in NAMES[thing]:
        value = attributes.get(name)
        if value is None and name in _FLATTENED:
            value = _unflattened(attributes, f"{name}.") or None
        if name == "gen_ai.output.messages" and value == "[]":  # elsewhere that may be the answer
            value = [{"role": "assistant", "content": ""}]
        if value not in _ABSENT:
            yield value


def first(spans: Iterable[Span], *things: str) -> Any:
    return next(
        (value for span in spans for thing in things for value in values(span, thing)), None
    )


def inputs(span: Span) -> Iterator[Any]:
    yield from map(decoded, values(span, "input"))
    events = ((_MESSAGE_EVENT(name), body) for name, body in _events(span))
    if messages := [{"role": role[1], **_message(body)} for role, body in events if role]:
        yield messages


def outputs(span: Span) -> Iterator[Any]:
    """As they were written, since text that is JSON may be the model's own."""
    yield from values(span, "output")
    for name, body in _events(span):
        if name == "gen_ai.choice":
            message = decoded(body.get("message", body))
            message = _message(message) if isinstance(message, dict) else {"content": message}
            yield {"role": "assistant", "finish_reason": body.get("finish_reason"), **message}


def label(attributes: Attributes, name: str) -> Any:
    """What the owner gave as `dedrift.NAME`: an attribute, or in a framework's metadata."""
    paths = [f"dedrift.{name}"]
    paths += [f"{where}.{key}" for where in NAMES["metadata"] for key in (paths[0], name)]
    found = [attributes.get(path) for path in paths]
    found += [at(attributes[key], paths[0]) for key in NAMES["metadata"] if key in attributes]
    return next((decoded(value) for value in found if value not in _ABSENT), None)


def _events(span: Span) -> list[tuple[str, Attributes]]:
    """Older conventions keep messages in events, and Pydantic AI kept those in an attribute."""
    listed = map(members, items(decoded(span.attributes.get("events"))))
    return [
        (name, members(decoded(body.get("gen_ai.event.content") or body.get("body"))) or body)
        for name, body in span.events + [(str(event.get("event.name")), event) for event in listed]
        if name.startswith("gen_ai.")
    ]


def _message(body: dict[str, Any]) -> dict[str, Any]:
    message = {key: body[key] for key in ("content", "id") if key in body}
    if isinstance(parts := decoded(body.get("content")), list):
        message["content"] = parts
    return message | {"tool_calls": decoded(body.get("tool_calls"))}


def _unflattened(attributes: Attributes, prefix: str) -> Any:
    """The list that `prefix0.role`, `prefix0.tool_calls.0.name` and their like spell."""
    tree: dict[str, Any] = {}
    for key, value in attributes.items():
        if key.startswith(prefix) and value != REDACTED:
            names = key[len(prefix) :].split(".")[:8]
            *path, leaf = ["content" if n == "contents" else n for n in names]
            holder = tree
            for name in (name for name in path if name not in _WRAPPERS):
                if not isinstance(holder.get(name), dict):
                    holder[name] = {}
                holder = holder[name]
            holder[leaf] = value
    return _as_lists({key: item for key, item in tree.items() if key.isdecimal()})


def _as_lists(tree: Any) -> Any:
    if not isinstance(tree, dict):
        return tree
    if all(key.isdecimal() and len(key) < 10 for key in tree):
        return [_as_lists(tree[key]) for key in sorted(tree, key=int)]
    return {key: _as_lists(item) for key, item in tree.items()}
