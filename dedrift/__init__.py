"""dedrift tells the owner of an LLM agent when its behaviour has silently changed."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dedrift.api import Project
    from dedrift.bursts import BurstDetector
    from dedrift.engines.anytime.counts import replay_counts
    from dedrift.errors import DedriftError
    from dedrift.stats.frozen_cp import tilt_from_materiality

__version__ = "1.2.0"
__all__ = ["BurstDetector", "DedriftError", "Project", "replay_counts", "tilt_from_materiality"]

# Loaded on first use, so that `dedrift --help` does not pay for numpy.
_HOMES = {
    "BurstDetector": "bursts",
    "DedriftError": "errors",
    "Project": "api",
    "replay_counts": "engines.anytime.counts",
    "tilt_from_materiality": "stats.frozen_cp",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'dedrift' has no attribute {name!r}")
    return getattr(import_module(f"dedrift.{_HOMES[name]}"), name)
