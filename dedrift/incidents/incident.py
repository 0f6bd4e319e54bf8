"""Findings with one cause, followed through time."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field
from typing import Literal

from dedrift.baseline.finding import Channel, Direction, Finding
from dedrift.config import Inference
from dedrift.records.cycle import ConfigEvent

Key = tuple[Channel, Direction, str]
IncidentState = Literal["open", "acknowledged", "resolved", "accepted"]
ActionKind = Literal["ack", "accept", "undo ack", "undo accept"]


@dataclass
class Mark:
    """A finding inside an incident."""

    finding: Finding
    canaries: tuple[str, ...]  # those that carry the change
    echo: bool  # a wide finding that narrower ones explain
    seen: str  # the last cycle that raised it
    times: int = 1  # the cycles that have raised it
    standing: bool = True
    # Evidence of recovery, for a finding that its engine no longer follows. None while it does.
    calm: float | None = None

    @property
    def key(self) -> Key:
        return self.finding.channel, self.finding.direction, self.finding.basis


def causes(marks: Sequence[Mark]) -> list[Mark]:
    """The marks without their echoes, unless only echoes are left."""
    return [mark for mark in marks if not mark.echo] or list(marks)


@dataclass
class Incident:
    number: int
    inference: Inference
    onset: str
    onset_interval: tuple[str, str]
    onset_ts: float | None
    opened: str  # the cycle that raised it
    opened_ts: float | None
    config_events: tuple[ConfigEvent, ...] | None  # near the onset; None if no stack is recorded
    marks: list[Mark] = field(default_factory=list)
    twin: str | None = None  # the other mode's incident, if that saw the same change first
    state: IncidentState = "open"
    ended: str | None = None  # the cycle at which it was resolved or accepted
    ended_ts: float | None = None
    acknowledged_at: str | None = None  # the newest cycle at the time
    acknowledged: list[Mark] = field(default_factory=list)  # what was known at the time

    @property
    def id(self) -> str:
        return f"INC-{self.number}"

    @property
    def active(self) -> bool:
        return self.state in ("open", "acknowledged")

    @property
    def telling(self) -> list[Mark]:
        """The marks that describe it: those that stand, or all of them once it is over."""
        return [mark for mark in self.marks if mark.standing or not self.active]

    @property
    def canaries(self) -> list[str]:
        return sorted({name for mark in causes(self.telling) for name in mark.canaries})

    def acknowledge(self, cycle: str | None, known: Sequence[Mark]) -> None:
        self.state, self.acknowledged_at = "acknowledged", cycle
        self.acknowledged = [copy(mark) for mark in causes(known)]

    def reopen(self) -> None:
        self.state, self.ended, self.ended_ts = "open", None, None
        self.acknowledged_at, self.acknowledged = None, []


@dataclass(frozen=True)
class Action:
    """What a person did about an incident."""

    incident: int
    kind: ActionKind
    reason: str
    by: str
    at: float
