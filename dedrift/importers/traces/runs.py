"""One run of an agent as a row: the question, the tool calls, the answer, and how it ended."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from dedrift.importers.traces import tools
from dedrift.importers.traces.calls import NOTHING, ModelCall, as_text, reply_in
from dedrift.importers.traces.containers import Attributes, Span
from dedrift.importers.traces.conventions import inputs, label, outputs, values
from dedrift.importers.traces.counts import counts
from dedrift.importers.traces.cuts import is_whole
from dedrift.importers.traces.tree import Node
from dedrift.records.plain import dig
from dedrift.records.questions import canary_id, decoded, question
from dedrift.records.replies import Fields, is_unread_envelope
from dedrift.records.secrets import Masker
from dedrift.records.usage import summed

_ANSWERS = ("answer", "final_output", "output", "outputs", "response", "result", "messages")
_STATE = ("input", "inputs", "question", "query", "context", "kwargs", "messages")
_LABELS = ("cycle_id", "canary_id", "family")


class Run:
    def __init__(self, nodes: list[Node]) -> None:
        self._nodes = nodes
        self._root = nodes[0].root
        self._tops = [node.span for node in nodes if node.above is None]
        self._outer = [node for node in nodes if node.is_outer]
        self.calls = [ModelCall(node) for node in nodes if node.is_call]
        self._last = max(reversed(self.calls), key=lambda call: call.end, default=None)

    def row(self, masker: Masker) -> dict[str, Any]:
        top, asked, answer, last = self._tops[0], self.asked, self.answer, self._last
        start, end = min(span.start for span in self._tops), max(span.end for span in self._tops)
        uses = tools.uses(self._tool_spans(), self.calls, answer)
        none_used = self.calls and not self.error and all(call.is_read for call in self.calls)
        labels = {key: label(self.attributes, key) for key in _LABELS}
        return {
            "canary_id": canary_id(masker.data(asked, speech=True)) if asked else top.name or "run",
            "id": f"{top.trace}/{top.id}",
            "ts": start or None,
            "input": asked,
            "output": None if answer is None else {"text": answer},
            "messages": None if answer is None else _transcript(uses),
            "tool_calls": list(map(vars, uses)) if uses or none_used else None,
            "error": self.error,
            "latency_ms": round((end - start) * 1000, 3) if start and end > start else None,
            **self._counts(),
            "steps": len(self.calls) or None,
            "finish_reason": (last and last.finish_reason) or self._returned.get("finish_reason"),
            "refusal": self.refused or None,
            "model": next(filter(None, (call.model for call in self.calls)), None),
            "metrics": self.attributes.get("langfuse.scores"),
            "name": top.name,
            "trace_id": top.trace,
            "attributes": self.attributes,
        } | {key: value for key, value in labels.items() if value is not None}

    @cached_property
    def attributes(self) -> Attributes:
        """Those of the outer spans outrank those of the inner ones."""
        inner = (node.span for node in reversed(self._nodes) if node.kind != "tool")
        spans = (*inner, *reversed(self._tops), self._root)
        return {key: value for span in spans for key, value in span.attributes.items()}

    @cached_property
    def asked(self) -> str | list[dict[str, str]] | None:
        return next(filter(is_whole, filter(None, map(question, self._inputs()))), None)

    def _inputs(self) -> Iterator[Any]:
        for node in self._outer:
            yield from inputs(node.span)
        for call in self.calls:
            yield from call.inputs()
        for node in self._outer:
            yield from map(decoded, values(node.span, "transcript"))

    @cached_property
    def answer(self) -> str | None:
        """What the agent returned, or else the model's last words."""
        returned: str | None = dig(self._returned, "output", "text")
        return self._words if self.error or returned is None else returned

    @property
    def refused(self) -> bool:
        if self._last and self._last.error and not self._last.refused:
            return False  # the state that the agent returned ends on an earlier turn
        return bool((self._last and self._last.refused) or self._returned.get("refusal"))

    @property
    def is_midway(self) -> bool:
        """A span is written when it ends, so a run that is still going lacks its outer ones."""
        waits = self._last and self._last.tool_calls
        return bool(self._root.parent and waits and all(n.kind == "model" for n in self._outer))

    @cached_property
    def error(self) -> str:
        """A failed tool or a retried call is no failed run, and nor is a refusal that is raised."""
        sign = next(filter(None, self._signs_of_failure()), "")
        cause = self._last and self._last.error
        return "" if self.refused or not sign else cause or sign

    def _signs_of_failure(self) -> Iterator[str]:
        """The less of an answer there is, the more spans may tell of a failure."""
        yield _latest(self._tops).error
        if dig(self._returned, "output", "text"):
            return
        agents = [node.span for node in self._nodes if _is_own_agent(node)]
        if agents:
            yield _latest(agents).error
        if self._last:
            yield self._last.error
        if not self._words:
            yield self._nodes[-1].span.error
        if not (self._returned or (agents and self._words)):
            yield self._root.error

    @property
    def _words(self) -> str | None:
        return self._last.text if self._last else None

    @cached_property
    def _returned(self) -> Fields:
        """Only a span around the model's last call, or after it, can hold the answer."""
        spans = [node.span for node in self._outer]
        if self._last:
            around = [node.span for node in self._last.node.upwards()][len(self._last.layers) :]
            spans = [span for span in spans if span in around or span.start >= self._last.end]
        given = (value for span in sorted(spans, key=lambda s: -s.end) for value in outputs(span))
        replies = (_unwrapped(value, self._words) for value in given if value not in NOTHING)
        return next(filter(is_whole, filter(None, replies)), {})

    def _tool_spans(self) -> list[Span]:
        return [
            node.span
            for node in self._nodes
            if node.kind == "tool"
            and "(merged" not in node.span.name  # ADK's summary of parallel calls
            and not (node.above and node.above.kind == "tool")
        ]

    def _counts(self) -> dict[str, Any]:
        """The agent's own totals stand in where its calls have none."""
        of_calls = summed([call.counts for call in self.calls])
        of_agent = summed([counts([node.span]) for node in self._outer if node.above is None])
        return of_calls if "tokens_in" in of_calls else of_agent | of_calls


def _latest(spans: list[Span]) -> Span:
    return max(reversed(spans), key=lambda span: span.end)


def _is_own_agent(node: Node) -> bool:
    """An agent that serves as a tool fails as a tool does."""
    return node.kind == "agent" and all(each.kind != "tool" for each in node.upwards())


def _unwrapped(output: Any, words: str | None) -> Fields:
    """The answer, out of its framework's state. `words` are the model's last."""
    value = whole = decoded(output)
    while isinstance(value, dict) and not reply_in(value):
        if words and (words in value.values() or decoded(words) == value):
            return {"output": {"text": words}}
        if value.keys() >= {"calls", "approvals"}:  # Pydantic AI waits for these
            return {}
        key = next((key for key in _ANSWERS if value.get(key)), None)
        is_state = len(value) == 1 or not value.keys().isdisjoint(_STATE)
        if not (key and is_state):
            break
        value = value[key]
    is_printed = isinstance(value, str) and is_unread_envelope(value)
    if words and (decoded(words) == value or is_printed):
        return {"output": {"text": words}}
    return reply_in(value) or {"output": {"text": as_text(output if value is whole else value)}}


def _transcript(uses: list[tools.Use]) -> list[dict[str, Any]]:
    """The tools' results, which a record keeps nowhere else."""
    return [
        {"role": "tool", "name": use.name, "content": use.result}
        for use in uses
        if use.result is not None
    ]
