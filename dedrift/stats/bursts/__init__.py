"""Burst detection on one stream of events, with a threshold that sets itself."""

from dedrift.stats.bursts.detector import BurstDetector
from dedrift.stats.bursts.episodes import Episode

__all__ = ["BurstDetector", "Episode"]
