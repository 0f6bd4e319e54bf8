"""The unit of each signature, which sets its scale, its materiality gate and its wobble."""

from typing import Literal

import numpy as np

from dedrift.stats.arrays import Floats

Unit = Literal["rate", "length", "latency", "count", "distance", "metric"]

TOOL = "tool:"
METRIC = "metrics."
NEW_TOOL = "tool:*"  # stands for any tool that the baseline never called

UNITS: dict[str, Unit] = {
    "refusal": "rate",
    "format_valid": "rate",
    "schema_ok": "rate",
    "had_error": "rate",
    "passed": "rate",
    "truncated": "rate",
    "output_chars": "length",
    "tokens_out": "length",
    "latency_ms": "latency",
    "tool_call_count": "count",
    "steps": "count",
    "retries": "count",
    "semantic": "distance",
    "tool_sequence": "distance",
}


def unit_of(signature: str) -> Unit:
    if signature.startswith(TOOL):
        return "rate"
    return "metric" if signature.startswith(METRIC) else UNITS[signature]


def is_logarithmic(signature: str) -> bool:
    """Whether it changes by factors, so that its typical value is a geometric mean."""
    return unit_of(signature) in ("length", "latency")


def to_scale(signature: str, values: Floats) -> Floats:
    """Plain values on the scale where they are averaged."""
    return np.log1p(values) if is_logarithmic(signature) else values


def to_plain(signature: str, values: Floats) -> Floats:
    return np.expm1(values) if is_logarithmic(signature) else values
