"""Findings with one cause, followed through time."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field
from typing import Literal

from dedrift.baseline.finding import Channel, Direction, Finding
from dedrift.config import Inference
from dedrift.records.cycle import ConfigEvent, Cycle

Key = tuple[Channel, Direction, str, str]
IncidentState = Literal["open", "acknowledged", "resolved", "accepted"]
ActionKind = Literal["ack", "accept", "undo ack", "undo accept"]
ACKNOWLEDGED_SECONDS = 7 * 86400.0
WARMING = "warming up"  # the detail of a rule's finding on a new or edited canary


def key_of(finding: Finding) -> Key:
    return finding.channel, finding.direction, finding.basis, finding.topic


def is_failure(finding: Finding) -> bool:
    """Whether the agent fails at its job: wrong answers, errors, broken formats."""
    entry = finding.entry
    return entry.failure and finding.direction == entry.worse and finding.aspect == "level"


def is_grave(finding: Finding) -> bool:
    """A failure, or a refusal, which may be wanted but leaves no answer to judge either."""
    return finding.entry.grave == finding.direction and finding.aspect == "level"


@dataclass(frozen=True)
class Waiver:
    """What a person did that ended a finding, without the agent being seen to be well."""

    why: str
    by: str = ""  # unknown, for an edit to a file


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
    inference: Inference | None = None  # the mode that follows it; a rule belongs to both
    taken: bool = False  # accepted, while the rest of its incident stayed open
    waiver: Waiver | None = None

    def waive(self, waiver: Waiver) -> None:
        self.standing, self.waiver = False, waiver

    @property
    def key(self) -> Key:
        return key_of(self.finding)

    @property
    def warming(self) -> bool:
        return self.finding.basis == "rule" and self.finding.detail == WARMING

    @property
    def critical(self) -> bool:
        return self.finding.basis == "rule" and not self.warming


def causes(marks: Sequence[Mark]) -> list[Mark]:
    """The marks without their echoes, unless only echoes are left."""
    return [mark for mark in marks if not mark.echo] or list(marks)


@dataclass
class Incident:
    number: int
    inference: Inference  # the mode that saw it first
    onset: str
    onset_interval: tuple[str, str]
    onset_ts: float | None
    opened: str  # the cycle that raised it
    opened_ts: float | None
    config_events: tuple[ConfigEvent, ...] | None  # near the onset; None if no stack is recorded
    marks: list[Mark] = field(default_factory=list)
    twin: str | None = None  # in stores of format 1, the other mode's incident for the change
    state: IncidentState = "open"
    ended: str | None = None  # the cycle at which it was resolved or accepted
    ended_ts: float | None = None
    acknowledged_at: str | None = None  # the newest cycle at the time
    acknowledged: list[Mark] = field(default_factory=list)  # what was known at the time
    watched: tuple[str, ...] = ()  # the signatures that were watched at the time
    acknowledged_until: float | None = None
    acknowledged_for: float = ACKNOWLEDGED_SECONDS
    news: list[Mark] = field(default_factory=list)  # what ended the last acknowledgement
    # Accepted themes of canaries that were failing, to be learned again once they are repaired.
    deferred: dict[str, tuple[str, ...]] = field(default_factory=dict)
    deferred_after: str = ""  # the newest cycle at the time
    judge_note: str = ""  # whether the agent moved, or the judge

    def __post_init__(self) -> None:
        for mark in self.marks:
            if mark.finding.basis == "statistical":
                mark.inference = mark.inference or self.inference

    @property
    def id(self) -> str:
        return f"INC-{self.number}"

    @property
    def page(self) -> str:
        """The id under which people were told of it."""
        return self.twin or self.id

    @property
    def active(self) -> bool:
        return self.state in ("open", "acknowledged")

    @property
    def standing(self) -> list[Mark]:
        return [mark for mark in self.marks if mark.standing]

    @property
    def waiver(self) -> Waiver | None:
        return next(filter(None, (mark.waiver for mark in causes(self.marks))), None)

    def end(self, cycle: Cycle) -> Literal["resolved", "accepted"]:
        """Once nothing stands. It is resolved only if all of it was seen to be well again."""
        self.ended, self.ended_ts = cycle.id, cycle.ts
        state: Literal["resolved", "accepted"] = "accepted" if self.waiver else "resolved"
        self.state = state
        return state

    @property
    def telling(self) -> list[Mark]:
        """The marks that describe it, each once: those that stand, or all once it is over."""
        marks = (self.active and self.standing) or self.marks
        return list({mark.key: mark for mark in marks}.values())

    def told_by(self, inference: Inference) -> list[Mark]:
        """As one mode tells it: in its own findings, once it has some."""
        if not any(mark.inference == inference for mark in causes(self.standing)):
            return self.telling
        return [mark for mark in self.standing if mark.inference in (inference, None)]

    @property
    def canaries(self) -> list[str]:
        return sorted({name for mark in causes(self.telling) for name in mark.canaries})

    def acknowledge(self, cycle: str, watched: Sequence[str], now: float, seconds: float) -> None:
        self.state, self.acknowledged_at, self.watched = "acknowledged", cycle, tuple(watched)
        self.acknowledged, self.news = [copy(mark) for mark in causes(self.standing)], []
        self.acknowledged_until, self.acknowledged_for = now + seconds, seconds

    def lapse(self, now: float) -> bool:
        """End an acknowledgement that has run out. No clock can make it last longer."""
        if self.state != "acknowledged":
            return False
        latest = now + self.acknowledged_for
        self.acknowledged_until = min(self.acknowledged_until or latest, latest)
        if lapsed := now >= self.acknowledged_until:
            self.reopen()
        return lapsed

    def reopen(self, news: Sequence[Mark] = ()) -> None:
        self.state, self.ended, self.ended_ts = "open", None, None
        self.acknowledged_at, self.acknowledged, self.acknowledged_until = None, [], None
        self.news = [copy(mark) for mark in news]


@dataclass(frozen=True)
class Action:
    """What a person did about an incident."""

    incident: int
    kind: ActionKind
    reason: str
    by: str
    at: float
