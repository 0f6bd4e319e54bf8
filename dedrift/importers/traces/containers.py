"""The spans in OTLP, Tempo, Jaeger and Langfuse files, and in flat lists of spans."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from dedrift.records.plain import dig, items, members
from dedrift.records.questions import decoded
from dedrift.records.spelling import get
from dedrift.tabular.json_stream import JsonStream
from dedrift.tabular.text import MAX_DEPTH, TOO_DEEP
from dedrift.tabular.values import parse_time

_HOLDERS = (
    *("resourceSpans", "resource_spans", "scopeSpans", "scope_spans", "batches", "spans"),
    *("instrumentationLibrarySpans", "data", "result", "traces", "trace", "observations"),
)
_TRACE = ("traceId", "trace_id", "traceID", "context.trace_id")
_SPAN = ("spanId", "span_id", "spanID", "context.span_id", "id")
_PARENT = ("parentSpanId", "parent_span_id", "parent_id", "parentId", "parentSpanID")
_START = ("startTimeUnixNano", "start_time_unix_nano", "start_time", "startTime", "timestamp")
_END = ("endTimeUnixNano", "end_time_unix_nano", "end_time", "endTime")
_ERROR_MESSAGES = (
    *("otel.status_description", "langfuse.observation.status_message"),
    *("exception.message", "error.type"),
)
_LANGFUSE_TRACE = "trace"
# Frameworks raise these to wait for a person, or to hand over to another agent.
_PAUSE = re.compile(
    r"[(\[]?(\w+\.)*(GraphInterrupt|NodeInterrupt|GraphBubbleUp|GraphDrained|ParentCommand"
    r"|ApprovalRequired|CallDeferred|(Interrupt|Command)(?=\())\b"
).match

Attributes = dict[str, Any]


class Span(NamedTuple):
    trace: str
    id: str
    parent: str
    name: str
    start: float  # 0 if it is not known
    end: float
    attributes: Attributes
    events: list[tuple[str, Attributes]]
    error: str


def spans(stream: JsonStream) -> Iterator[Span]:
    while stream.peek():
        for part in _parts(stream, 0):
            try:
                yield from _within(part)
            except (ValueError, OverflowError) as error:
                raise stream.text.error(stream.line, f"a span is malformed: {error}") from None
            except RecursionError:
                raise stream.text.error(stream.line, f"a span is {TOO_DEEP}") from None


def _parts(stream: JsonStream, depth: int) -> Iterator[Any]:
    """The next value, whole if it is small, and else a part at a time."""
    first = stream.peek()
    if (whole := stream.buffered()) is not None:
        yield whole
    elif depth > MAX_DEPTH:
        raise stream.text.error(stream.line, f"the file is {TOO_DEEP}")
    elif first == "[":
        for _ in stream.items():
            yield from _parts(stream, depth + 1)
    elif first == "{":
        rest = {}
        for key in stream.keys():  # noqa: SIM118
            if key in _HOLDERS:
                yield from _parts(stream, depth + 1)
            else:
                rest[key] = stream.value()
        yield rest
    else:
        stream.value()


def _within(value: Any) -> Iterator[Span]:
    if isinstance(value, list):
        for item in value:
            yield from _within(item)
    elif isinstance(value, dict):
        held = [value[key] for key in _HOLDERS if key in value]
        if _is_observation(value):
            yield _observation(value)
        elif not held and (trace := _first(value, _TRACE) or dig(value, "context", "trace_id")):
            if _first(value, ("name", "operationName", "attributes")):
                yield _span(str(trace), value)
        elif "id" in value and "timestamp" in value and ("input" in value or "output" in value):
            yield _langfuse_trace(value)
        yield from _within(held)


def _is_observation(value: dict[str, Any]) -> bool:
    is_span = "attributes" in value or get(value, "span_id")
    return bool("type" in value and get(value, "trace_id") and not is_span)


def _first(holder: dict[str, Any], keys: tuple[str, ...]) -> Any:
    for key in keys:
        if value := holder.get(key):
            return value
    return None


def _span(trace: str, given: dict[str, Any]) -> Span:
    attributes = _attributes_of(given) or _attributes(given.get("tags"))
    events = [_event(e) for key in ("events", "span_events", "logs") for e in items(given, key)]
    reference = next(iter(items(given, "references")), None)
    above = _first(given, _PARENT) or dig(given, "parent", "span_id") or dig(reference, "spanID")
    parent = str(above or "")
    start, end = parse_time(_first(given, _START)) or 0.0, parse_time(_first(given, _END))
    if end is None:  # Jaeger and Zipkin count microseconds
        end = start + (length / 1e6 if isinstance(length := given.get("duration"), int) else 0)
    return Span(
        trace,
        str(_first(given, _SPAN) or dig(given, "context", "span_id") or ""),
        parent if parent.strip("0") else "",
        str(given.get("name") or given.get("operationName") or ""),
        start,
        end,
        attributes,
        events,
        _error(given, attributes, events),
    )


def _event(given: Any) -> tuple[str, Attributes]:
    attributes = _attributes(dig(given, "attributes") or dig(given, "fields"))
    name = dig(given, "name") or dig(given, "event_name") or attributes.get("event")
    return str(attributes.get("event.name") or name), attributes


def _error(given: dict[str, Any], attributes: Attributes, events: list[tuple[str, Any]]) -> str:
    status = members(given, "status")
    code = _first(status, ("code", "status_code")) or given.get("status_code")
    code = str(code or attributes.get("otel.status_code") or given.get("status")).upper()
    flags = (attributes.get(key) for key in ("error", "langfuse.observation.level"))
    flagged = any(flag is True or flag in ("true", "ERROR") for flag in flags)
    if not (code == "2" or code.endswith("ERROR") or flagged or attributes.get("error.type")):
        return ""
    known = attributes | next((found for name, found in events if name == "exception"), {})
    return _failure(
        _first(status, ("message", "description"))
        or given.get("status_message")
        or _first(known, _ERROR_MESSAGES)
        or "the span ended in an error",
        _first(known, ("exception.type", "error.type")),
    )


def _failure(message: Any, exception: Any = None) -> str:
    """Nothing for a pause or a hand-over, which tracers mark as errors too."""
    if _PAUSE(text := str(message)) or _PAUSE(str(exception)):
        return ""
    return text.partition("Traceback (most recent call last)")[0].strip() or text


def _attributes_of(holder: dict[str, Any]) -> Attributes:
    """Under one key, or in columns of their own."""
    columns = {key[11:]: value for key, value in holder.items() if key[:11] == "attributes."}
    return _attributes(decoded(holder.get("attributes"))) | columns


def _attributes(given: Any) -> Attributes:
    if isinstance(given, list):
        pairs = (pair for pair in given if isinstance(pair, dict))
        return {str(pair.get("key")): _any_value(pair.get("value")) for pair in pairs}
    flat: Attributes = {}
    for key, value in members(given).items():
        if isinstance(value, dict) and "." not in key:  # Phoenix nests them
            flat |= {f"{key}.{name}": inner for name, inner in _attributes(value).items()}
        else:
            flat[key] = value
    return flat


def _any_value(value: Any) -> Any:
    """OTLP wraps each value in its type, and writes whole numbers as text."""
    if not isinstance(value, dict):
        return value
    for kind, inner in value.items():
        if kind.startswith("array"):
            return [_any_value(item) for item in items(inner, "values")]
        if kind.startswith("kvlist"):
            return _attributes(items(inner, "values"))
        return int(inner) if kind.startswith("int") and isinstance(inner, str) else inner
    return None


def _observation(given: dict[str, Any]) -> Span:
    """A Langfuse observation, in the attributes that Langfuse itself reads."""
    totals = {"input": get(given, "prompt_tokens"), "output": get(given, "completion_tokens")}
    usage = members(decoded(get(given, "usage_details"))) or {
        side: count for side, count in (totals | members(given, "usage")).items() if count
    }
    cost = get(given, "total_cost") or get(given, "calculated_total_cost")
    own = {
        "langfuse.observation.type": given["type"],
        "langfuse.observation.model.name": given.get("model") or get(given, "provided_model_name"),
        "langfuse.observation.usage_details": usage,
        "langfuse.observation.cost_details": get(given, "cost_details") or {"total": cost},
        "gen_ai.response.finish_reasons": get(given, "model_parameters.finish_reason"),
    }
    start = parse_time(get(given, "start_time")) or 0.0
    message = get(given, "status_message") or "the observation ended in an error"
    return Span(
        str(get(given, "trace_id")),
        str(given.get("id") or ""),
        str(get(given, "parent_observation_id") or _LANGFUSE_TRACE),
        str(given.get("name") or ""),
        start,
        parse_time(get(given, "end_time")) or start,
        _langfuse_attributes(given, own),
        [],
        _failure(message) if given.get("level") == "ERROR" else "",
    )


def _langfuse_attributes(given: dict[str, Any], own: Attributes) -> Attributes:
    """Langfuse keeps the attributes of a span that it was sent among the metadata."""
    metadata = members(decoded(given.get("metadata")))
    sent = _attributes_of(metadata)
    own = own | {f"langfuse.observation.{side}": given.get(side) for side in ("input", "output")}
    known = {key: value for key, value in own.items() if value is not None}
    return sent | _attributes({"metadata": metadata}) | known


def _langfuse_trace(given: dict[str, Any]) -> Span:
    scores = {
        str(dig(score, "name")): dig(score, "value")
        for score in items(given, "scores")
        if isinstance(dig(score, "value"), (int, float))
        and dig(score, "dataType") != "CATEGORICAL"
        and not dig(score, "observationId")
    }
    own = {"langfuse.observation.type": "trace", "langfuse.scores": scores}
    start = parse_time(given["timestamp"]) or 0.0
    end = start + (latency if isinstance(latency := given.get("latency"), (int, float)) else 0)
    name = str(given.get("name") or "")
    attributes = _langfuse_attributes(given, own)
    return Span(str(given["id"]), _LANGFUSE_TRACE, "", name, start, end, attributes, [], "")
