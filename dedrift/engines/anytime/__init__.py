"""Anytime mode: a pool of e-processes that bet on every cycle, under one false-alert budget."""

from dedrift.engines.anytime.monitor import Evidence, Monitor, Wealth

__all__ = ["Evidence", "Monitor", "Wealth"]
