"""The spans of one trace as runs of an agent: the question, the tool calls and the answer."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from dedrift.importers.questions import canary_id, decoded, question, tool_results
from dedrift.importers.traces import conventions
from dedrift.importers.traces.containers import Span
from dedrift.importers.traces.conventions import Kind, first, input_of, output_of
from dedrift.records.failures import CallError
from dedrift.records.plain import members
from dedrift.records.replies import read_reply
from dedrift.records.secrets import Masker

_ANSWERS = ("answer", "final_output", "output", "outputs", "response", "result", "messages")
_STATE = ("input", "inputs", "question", "query", "context", "kwargs", "messages")
_OWN = ("cycle_id", "canary_id", "family")


@dataclass
class _Node:
    span: Span
    kind: Kind
    above: "_Node | None"  # the nearest span of a model, a tool or an agent that holds it
    root: Span
    models: list["_Node"] = field(default_factory=list)  # those that it holds, with none between
    top: "_Node | None" = None


def runs(spans: list[Span], masker: Masker) -> Iterator[dict[str, Any]]:
    nodes = sorted(_nodes(spans), key=lambda node: node.span.start)
    apart = all(_is_next_run(*pair) for pair in pairwise(n for n in nodes if n.above is None))
    by_top = defaultdict(list)
    for node in nodes:
        by_top[id(node.top or node) if apart else 0].append(node)
    return (_row(run, masker) for run in by_top.values())


def _is_next_run(one: _Node, other: _Node) -> bool:
    """A script that asks one agent several things in turn may put them all in one trace."""
    again = one.kind == other.kind == "agent" and one.span.name == other.span.name
    unrelated = one.root is not other.root and not (one.root.parent or other.root.parent)
    return (again or unrelated) and one.span.end <= other.span.start


def _nodes(spans: list[Span]) -> Iterator[_Node]:
    """Each span that has a kind, once, and before those that it holds."""
    known = {span.id or str(number): span for number, span in enumerate(spans)}
    children = defaultdict(list)
    for span in known.values():
        children[span.parent if span.parent in known else None].append(span)
    waiting: list[tuple[Span, _Node | None, _Node | None, Span]]
    waiting = [(span, None, None, span) for span in reversed(children[None])]
    while waiting:
        span, above, model, root = waiting.pop()
        if (kind := conventions.kind(span)) == "aside":
            continue
        if kind:
            above = _Node(span, kind, above, root, top=above and (above.top or above))
            if kind == "model" and model:
                model.models.append(above)
            model = above if kind == "model" else None if kind == "tool" else model
            yield above
        waiting += [(child, above, model, root) for child in reversed(children.pop(span.id, []))]


def _row(run: list[_Node], masker: Masker) -> dict[str, Any]:
    calls = [_with_wrappers(node) for node in run if node.kind == "model" and not node.models]
    tops = [node.span for node in run if node.above is None]
    outer = [n.span for n in run if n.kind != "tool" and _is_outer(n) and not _is_call(n)]
    last = max(reversed(calls), key=lambda span: span.end, default=None)
    asked = next(filter(None, (question(input_of(span)) for span in outer + calls)), None)
    said = _reply(last) if last else {}
    answer = _answer(sorted(outer, key=lambda span: -span.end), said)
    error = _error(tops, last, run[0].root, answered=answer is not None)
    uses = _tool_uses(run, calls)
    start, end = min(span.start for span in tops), max(span.end for span in tops)
    attributes = {k: v for span in (*tops[::-1], run[0].root) for k, v in span.attributes.items()}
    reason = first(last.attributes, ("gen_ai.response.finish_reasons",)) if last else None
    if isinstance(reason := decoded(reason), list):
        reason = next(iter(reason), None)
    # A span is written when it ends, so a run that is still going lacks its outer ones.
    midway = run[0].root.parent and not outer and said.get("tool_calls")
    known = answer is not None or (asked and (error or said))
    own = {key: first(attributes, (f"dedrift.{key}", f"metadata.{key}")) for key in _OWN}
    return {
        "canary_id": canary_id(masker.data(asked, speech=True)) if asked else tops[0].name or "run",
        "id": f"{tops[0].trace}/{tops[0].id}",
        "ts": start or None,
        "input": asked,
        "output": answer,
        "messages": _transcript(uses) if answer is not None else None,
        "tool_calls": uses if uses or (calls and not error) else None,
        "error": error,
        "latency_ms": round((end - start) * 1000, 3) if start and end > start else None,
        **{
            name: _tokens(calls, keys) or _tokens(tops, keys)
            for name, keys in conventions.TOKENS.items()
        },
        "steps": len(calls) or None,
        "finish_reason": said.get("finish_reason") or reason,
        "refusal": said.get("refusal"),
        "model": next(filter(None, (first(s.attributes, conventions.MODELS) for s in calls)), None),
        "metrics": attributes.get("langfuse.scores"),
        "name": tops[0].name,
        "trace_id": tops[0].trace,
        "attributes": attributes,
        "left_out": "unfinished" if midway and not error else "" if known else "empty",
    } | {key: value for key, value in own.items() if value is not None}


def _is_call(node: _Node) -> bool:
    return node.kind == "model" and not node.models


def _is_outer(node: _Node) -> bool:
    """Whether it spans the whole run, so that its input is the user's and its output the last."""
    return node.above is None or (
        node.kind == "agent" and node.above.above is None and node.above.kind != "tool"
    )


def _with_wrappers(node: _Node) -> Span:
    """A framework and the client under it may each record one call, and each know a part of it."""
    span, inner = node.span, node
    while (outer := inner.above) and len(outer.models) == 1 and outer.models[0] is inner:
        span = span._replace(
            attributes=outer.span.attributes | span.attributes,
            events=span.events or outer.span.events,
        )
        inner = outer
    return span


def _read(value: Any) -> dict[str, Any]:
    if isinstance(value, list) and value and members(value[0]).keys() & {"finish_reason", "role"}:
        value = [{"role": "assistant", **message} for message in value if isinstance(message, dict)]
    try:
        return read_reply(value) or {}
    except CallError as error:
        return {} if str(error).startswith("no answer") else {"error": str(error)}
    except ValueError:
        return {}


def _reply(call: Span) -> dict[str, Any]:
    """What the model said."""
    value = output_of(call)
    return {} if value is None else _read(value) or {"output": {"text": _text(value)}}


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _answer(outer: list[Span], said: dict[str, Any]) -> dict[str, Any] | None:
    """What the agent returned, out of its framework's state, or else the model's last words."""
    words = members(said, "output").get("text")
    for span in outer:
        if (value := output_of(span)) is None:
            continue
        while isinstance(value, dict) and not _read(value):
            if words and (words in value.values() or decoded(words) == value):
                return {"text": words}
            key = next((key for key in _ANSWERS if value.get(key)), None)
            if key is None or (
                key != "messages" and value.keys().isdisjoint(_STATE) and len(value) > 1
            ):
                break
            value = value[key]
        if words and decoded(words) == value:
            return {"text": words}
        return _read(value).get("output") or {"text": _text(value)}
    return said.get("output")


def _error(tops: list[Span], last: Span | None, root: Span, answered: bool) -> str:
    """A failed tool or a retried call is no failed run."""
    errors = [max(reversed(tops), key=lambda span: span.end).error]
    if last and not answered:
        errors += [last.error, _reply(last).get("error", "")]
    return next(filter(None, errors), "" if answered else root.error)


def _tokens(spans: list[Span], keys: tuple[str, ...]) -> float | None:
    counts = [first(span.attributes, keys) for span in spans]
    known = [float(count) for count in counts if re.fullmatch(r"\d{1,12}(\.0)?", str(count))]
    return sum(known) if known else None


def _tool_uses(run: list[_Node], calls: list[Span]) -> list[dict[str, Any]]:
    """From the tools' own spans. Where there are none, from what the model asked for."""
    uses = [
        conventions.tool_use(node.span)
        for node in run
        if node.kind == "tool"
        and "(merged" not in node.span.name  # ADK's summary of parallel calls
        and not (node.above and node.above.kind == "tool")
    ]
    if uses and all(use["arguments"] is not None and use["result"] is not None for use in uses):
        return uses
    wanted = [dict(call) for span in calls for call in _reply(span).get("tool_calls") or ()]
    history = input_of(calls[-1]) if wanted else None
    results = tool_results(members(history).get("messages", history))
    for call, (_, result) in zip(reversed(wanted), reversed(results), strict=False):
        call["result"] = decoded(result)
    for use in uses:
        if twin := next((call for call in wanted if call["name"] == use["name"]), None):
            wanted.remove(twin)
            use |= {key: value for key, value in twin.items() if use[key] is None}
    return uses or wanted


def _transcript(uses: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The tools' results, which a record keeps nowhere else."""
    return [
        {"role": "tool", "name": use["name"], "content": use["result"]}
        for use in uses
        if use.get("result") is not None
    ]
