"""The fixed battery: the newest cycle against the golden baseline and the rolling window."""

from dedrift.engines.fixed.agreement import odd_cycle
from dedrift.engines.fixed.decision import BatteryResult, battery
from dedrift.engines.fixed.facts import changed_facts
from dedrift.engines.fixed.wobble import HISTORY_CYCLES

__all__ = ["HISTORY_CYCLES", "BatteryResult", "battery", "changed_facts", "odd_cycle"]
