"""The fixed battery: the newest cycle against the golden baseline and the rolling window."""

from dedrift.engines.fixed.decision import BatteryResult, battery
from dedrift.engines.fixed.steady import broken_steady
from dedrift.engines.fixed.wobble import HISTORY_CYCLES

__all__ = ["HISTORY_CYCLES", "BatteryResult", "battery", "broken_steady"]
