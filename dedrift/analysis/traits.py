"""Signatures that move together, and so are acknowledged and accepted together."""

from dedrift.signatures.units import TOOL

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
