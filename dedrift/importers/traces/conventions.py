"""What a span's attributes mean, under OpenTelemetry GenAI and the conventions beside it."""

import re
from typing import Any, Literal

from dedrift.importers.questions import decoded
from dedrift.importers.traces.containers import Attributes, Span
from dedrift.records.plain import members

Kind = Literal["model", "tool", "agent", "step", "aside", ""]
"""An `aside`, such as a judge, is no part of the answer. Other programs' spans have no kind."""

_KIND_KEYS = (
    *("gen_ai.operation.name", "openinference.span.kind", "langfuse.observation.type"),
    *("llm.request.type", "traceloop.span.kind", "ai.operationId"),
)
_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("chat", "text_completion", "generate_content", "completion"), "model"),
    **dict.fromkeys(("llm", "generation", "dogenerate", "dostream"), "model"),
    **dict.fromkeys(("execute_tool", "tool", "toolcall"), "tool"),
    **dict.fromkeys(("invoke_agent", "agent"), "agent"),
    **dict.fromkeys(("embeddings", "embedding", "evaluator", "create_agent", "rerank"), "aside"),
}
_GIVEN = ("input.value", "langfuse.observation.input", "traceloop.entity.input")
_RETURNED = ("output.value", "langfuse.observation.output", "traceloop.entity.output")
_INPUTS = (
    *("gen_ai.input.messages", "llm.input_messages", "gen_ai.prompt", "ai.prompt.messages"),
    *("gcp.vertex.agent.llm_request", *_GIVEN, "ai.prompt"),
)
_OUTPUTS = (
    *("final_result", "gen_ai.output.messages", "llm.output_messages", "gen_ai.completion"),
    *("gcp.vertex.agent.llm_response", *_RETURNED, "ai.response.text"),
)
_ARGUMENTS = ("gen_ai.tool.call.arguments", "gcp.vertex.agent.tool_call_args", "ai.toolCall.args")
_RESULTS = ("gen_ai.tool.call.result", "gcp.vertex.agent.tool_response", "ai.toolCall.result")
_TOOL_NAMES = ("gen_ai.tool.name", "tool.name", "ai.toolCall.name", "traceloop.entity.name")
MODELS = ("gen_ai.response.model", "llm.model_name", "gen_ai.request.model")
TOKENS = {
    "tokens_in": (
        *("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt"),
        "gen_ai.aggregated_usage.input_tokens",
    ),
    "tokens_out": (
        *("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens"),
        *("llm.token_count.completion", "gen_ai.aggregated_usage.output_tokens"),
    ),
}
_ABSENT = (None, "", "__REDACTED__")
_MESSAGE_EVENT = re.compile(r"gen_ai\.(system|user|assistant|tool)\.message").fullmatch
# OpenInference wraps each item of a list in its type: `0.message.tool_calls.0.tool_call.id`.
_WRAPPERS = ("message", "message_content", "tool_call")


def kind(span: Span) -> Kind:
    attributes = span.attributes
    for key in _KIND_KEYS:
        if key in attributes:
            return _KINDS.get(str(attributes[key]).rpartition(".")[2].lower(), "step")
    if first(attributes, _TOOL_NAMES[:2]):
        return "tool"
    if first(attributes, MODELS) or any(key.startswith("gen_ai.completion") for key in attributes):
        return "model"
    return "step" if first(attributes, _INPUTS + _OUTPUTS) else ""


def first(attributes: Attributes, keys: tuple[str, ...]) -> Any:
    for key in keys:
        if (value := attributes.get(key)) not in _ABSENT:
            return value
    return None


def input_of(span: Span) -> Any:
    events = ((_MESSAGE_EVENT(name), body) for name, body in _events(span))
    messages = [{"role": role[1], **_message(body)} for role, body in events if role]
    return _content(span, _INPUTS) or messages or None


def output_of(span: Span) -> Any:
    found = _content(span, _OUTPUTS)
    if isinstance(parts := members(found, "content").get("parts"), list):  # Google's ADK
        return {"role": "assistant", "parts": parts, "finish_reason": found.get("finish_reason")}
    for name, body in _events(span) if found is None else ():
        if name == "gen_ai.choice":
            message = decoded(body.get("message", body))
            message = _message(message) if isinstance(message, dict) else {"content": message}
            return {"role": "assistant", "finish_reason": body.get("finish_reason"), **message}
    return found


def tool_use(span: Span) -> dict[str, Any]:
    """The tool's `name`, its `arguments` and its `result`."""
    given, gave = (first(span.attributes, keys) for keys in (_ARGUMENTS, _RESULTS))
    arguments = _content(span, _GIVEN) if given is None else decoded(given)
    if members(arguments).keys() >= {"args", "kwargs"}:  # those of a Python function
        arguments = arguments["kwargs"] or arguments["args"]
    result = _content(span, _RETURNED) if gave is None else decoded(gave)
    return {
        "name": first(span.attributes, _TOOL_NAMES) or span.name.removeprefix("execute_tool "),
        "arguments": arguments,
        "result": {"error": span.error} if result is None and span.error else result,
    }


def _events(span: Span) -> list[tuple[str, Attributes]]:
    """Older conventions keep messages in events, and Pydantic AI kept those in an attribute."""
    listed = decoded(span.attributes.get("events"))
    held = [(str(members(e).get("event.name")), e) for e in listed] if type(listed) is list else []
    return [
        (name, members(decoded(body.get("gen_ai.event.content") or body.get("body"))) or body)
        for name, body in span.events + held
        if name.startswith("gen_ai.")
    ]


def _message(body: dict[str, Any]) -> dict[str, Any]:
    message = {key: body[key] for key in ("content", "id") if key in body}
    if isinstance(parts := decoded(body.get("content")), list):
        message["content"] = parts
    return message | {"tool_calls": decoded(body.get("tool_calls"))}


def _content(span: Span, keys: tuple[str, ...]) -> Any:
    attributes = span.attributes
    for _, body in span.events:
        attributes = body | attributes
    for key in keys:
        value = attributes.get(key)
        if value is None and key.endswith(("_messages", "prompt", "completion")):
            value = _unflattened(attributes, f"{key}.") or None
        if value not in _ABSENT:
            return decoded(value)
    return None


def _unflattened(attributes: Attributes, prefix: str) -> list[Any]:
    """The list that `prefix0.role`, `prefix0.tool_calls.0.name` and their like spell."""
    tree: dict[str, Any] = {}
    for key, value in attributes.items():
        if key.startswith(prefix) and value != _ABSENT[-1]:
            names = key[len(prefix) :].split(".")[:8]
            *path, leaf = ["content" if n == "contents" else n for n in names]
            holder = tree
            for name in (name for name in path if name not in _WRAPPERS):
                if not isinstance(holder.get(name), dict):
                    holder[name] = {}
                holder = holder[name]
            holder[leaf] = value
    found = _as_lists({key: item for key, item in tree.items() if key.isdecimal()})
    return found or []


def _as_lists(tree: Any) -> Any:
    if not isinstance(tree, dict):
        return tree
    if all(key.isdecimal() and len(key) < 10 for key in tree):
        return [_as_lists(tree[key]) for key in sorted(tree, key=int)]
    return {key: _as_lists(item) for key, item in tree.items()}
