"""Whether a change is large enough to be worth an alert."""

import numpy as np

from dedrift.config import MaterialitySettings
from dedrift.signatures.registry import entry_of, unit_of
from dedrift.signatures.traits.trait import ANY_TOOL, TOOL, Trait
from dedrift.stats.arrays import Floats

_GATES = {
    "rate": "rate_points",
    "length": "length_percent",
    "latency": "latency_percent",
    "count": "count",
    "distance": "distance",
    "metric": "metric_percent",
    "cost": "length_percent",
}
_ROUNDING = 1e-9
_SELDOM, _ODDS = 0.45, 4.0  # measured on the wording of real endpoints
_ALWAYS = 0.97
_ONCE_COMMON = dict.fromkeys(("has", "null", "type", "empty", "sources"), 0.9) | {"usual": _SELDOM}
_RARE = {"usual": 0.2, "called": 1.0}  # a value must have been constant, and a tool need not


def gates_crossed(
    signature: str, baseline: Floats, current: Floats, settings: MaterialitySettings
) -> Floats:
    """The size of each change in plain units, as a multiple of its gate: material from 1 up.

    A percentage is of the smaller value, so that a change and its reversal are equally large.
    Answers that vary much have less room for their distance to grow.
    """
    unit = unit_of(signature)
    usual = getattr(settings, _GATES[unit])
    if signature.startswith(TOOL):
        usual = settings.signatures.get(ANY_TOOL, usual)
    gate = settings.signatures.get(signature, usual)
    only = entry_of(signature).only
    change = np.maximum(
        (current - baseline) * (only != "down"), (baseline - current) * (only != "up")
    )
    if _GATES[unit].endswith("percent"):
        gate = gate / 100 * np.minimum(np.abs(baseline), np.abs(current))
    elif unit == "rate":
        gate = gate / 100
    elif unit == "distance":
        gate = gate * np.maximum(1 - baseline, 0.5)
    if unit == "latency":
        gate = np.maximum(gate, settings.latency_floor_ms)
    multiple: Floats = change * (1 + _ROUNDING) / np.maximum(gate, _ROUNDING)
    return multiple


def is_rare_to_common(trait: str, old: float, new: float, odds: float, *, suite: bool) -> bool:
    """Whether a trait, or its absence, has gone from rare to common, or from common to always.

    Common ones drift a little by themselves. `odds` is the ratio within canaries.
    """
    rule = Trait.of(trait).rule
    if rule == "copy" and not (suite and new > 0.5):  # today's date meets each due date once
        return False
    if rule in ("word", "part") and new < 2 * old:  # a few canaries have changed wordings
        return False
    always = rule in _ONCE_COMMON and old <= _ONCE_COMMON[rule] and new >= _ALWAYS
    return bool((old <= _RARE.get(rule, _SELDOM) or always) and odds >= _ODDS)
