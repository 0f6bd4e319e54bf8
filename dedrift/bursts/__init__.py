"""Burst detection on one stream of events, with a threshold that sets itself."""

from dedrift.bursts.detector import BurstDetector
from dedrift.bursts.episodes import Episode

__all__ = ["BurstDetector", "Episode"]
