"""Every signature that is read from one call. To add one, write its function and list it here."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from dedrift.signatures import verdicts
from dedrift.signatures.answer import Call

Unit = Literal["rate", "length", "latency", "count", "distance", "metric"]
Measure = Callable[[Call], float | None]

_CUT_OFF = frozenset(
    ("length", "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded")
)


class Signature(NamedTuple):
    unit: Unit
    measure: Measure  # None where the signature does not apply


def _recorded(field: str) -> Measure:
    def measure(call: Call) -> Any:
        return call.record.get(field)

    return measure


def _truncated(call: Call) -> bool | None:
    reason = call.record.get("finish_reason")
    return reason.lower() in _CUT_OFF if reason else None


def _output_chars(call: Call) -> int | None:
    return len(call.answer.text) if call.answer else None


def _tool_call_count(call: Call) -> int | None:
    return len(call.tools) if call.answer or "tool_calls" in call.record else None


SIGNATURES = {
    "refusal": Signature("rate", lambda call: call.refused),
    "format_valid": Signature("rate", verdicts.format_valid),
    "schema_ok": Signature("rate", verdicts.schema_ok),
    "had_error": Signature("rate", lambda call: False),  # a failed call is never measured
    "passed": Signature("rate", verdicts.passed),
    "truncated": Signature("rate", _truncated),
    "output_chars": Signature("length", _output_chars),
    "tokens_out": Signature("length", _recorded("tokens_out")),
    "latency_ms": Signature("latency", _recorded("latency_ms")),
    "tool_call_count": Signature("count", _tool_call_count),
    "steps": Signature("count", _recorded("steps")),
    "retries": Signature("count", _recorded("retries")),
}
