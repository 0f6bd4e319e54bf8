"""The unit and the trait of each signature."""

import numpy as np

from dedrift.signatures.registry import SIGNATURES
from dedrift.signatures.registry import Unit as Unit
from dedrift.stats.arrays import Floats

TOOL = "tool:"
METRIC = "metrics."
NEW_TOOL = "tool:*"  # stands for any tool that the baseline never called

UNITS: dict[str, Unit] = {name: signature.unit for name, signature in SIGNATURES.items()}
UNITS |= {"semantic": "distance", "tool_sequence": "distance"}  # measured against the baseline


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


TEXT = "text"
OPERATIONAL = ("had_error", "latency_ms", "retries")

_TRAITS = {
    "output_chars": TEXT,
    "tokens_out": TEXT,
    "semantic": TEXT,
    "tool_sequence": "tools",
    "tool_call_count": "tools",
    "steps": "tools",
}


def trait_of(signature: str) -> str:
    return "tools" if signature.startswith(TOOL) else _TRAITS.get(signature, signature)
