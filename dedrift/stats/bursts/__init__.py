"""Burst detection on one stream of events, with a threshold that sets itself."""

from dedrift.stats.bursts.detector import BurstDetector, Episode

__all__ = ["BurstDetector", "Episode"]
