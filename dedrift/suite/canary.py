"""The frozen inputs that the agent answers in every cycle."""

import hashlib
import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from dedrift.suite.expectation import Expectation

DEFAULT_FAMILY = "default"

_canonical = json.JSONEncoder(sort_keys=True).encode


def digest(value: Any) -> str:
    """A short hash of plain JSON data, whatever the order of its keys."""
    return hashlib.sha256(_canonical(value).encode()).hexdigest()[:12]


def input_mapping(given: Any) -> dict[str, Any]:
    """An input given as text or as a list of messages, in the form that an agent receives."""
    if isinstance(given, dict):
        return given
    return {"messages" if isinstance(given, list) else "text": given}


@dataclass(frozen=True)
class Canary:
    id: str
    family: str
    input: dict[str, Any]  # `text`, `messages` or `turns`, `tool_results`, and whatever else
    expect: Expectation = field(default_factory=dict)
    critical: bool = False
    called_tools: tuple[str, ...] = ()  # in the log that it was drafted from

    def record_fields(self) -> dict[str, Any]:
        """What every record of this canary carries."""
        always = {"canary_id": self.id, "family": self.family, "input": self.input}
        where_set = {"expect": self.expect, "critical": self.critical}
        return always | {key: value for key, value in where_set.items() if value}


@dataclass(frozen=True)
class Suite:
    canaries: tuple[Canary, ...]

    @cached_property
    def fingerprint(self) -> str:
        """Changes with any canary's id, family, input or expectation, but not with their order."""
        return digest({c.id: [c.family, c.input, c.expect] for c in self.canaries})
