"""Findings with one cause: four states, and the moves between them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from dedrift.baseline.finding import Finding, Standing, causes
from dedrift.config import Inference
from dedrift.errors import DedriftError
from dedrift.records.cycle import ConfigEvent, Cycle

IncidentState = Literal["open", "acknowledged", "resolved", "accepted"]
Turn = Literal["ack", "worsen", "lapse", "recover", "accept", "undo", "relapse"]
Change = Literal["opened", "widened", "lapsed", "resolved", "accepted", "over"]
"""What is told of an incident after a check. `over` is opened and ended in the same check."""
ActionKind = Literal["ack", "accept", "undo ack", "undo accept"]


class Transition(NamedTuple):
    to: IncidentState
    tell: Change | None = None


MOVES: dict[tuple[IncidentState, Turn], Transition] = {
    ("open", "ack"): Transition("acknowledged"),
    ("open", "recover"): Transition("resolved", "resolved"),
    ("open", "accept"): Transition("accepted", "accepted"),
    ("open", "undo"): Transition("open"),  # of an acceptance that left some of it open
    ("acknowledged", "ack"): Transition("acknowledged"),
    ("acknowledged", "worsen"): Transition("open", "widened"),
    ("acknowledged", "lapse"): Transition("open", "lapsed"),
    ("acknowledged", "recover"): Transition("resolved", "resolved"),
    ("acknowledged", "accept"): Transition("accepted", "accepted"),
    ("acknowledged", "undo"): Transition("open"),
    ("accepted", "undo"): Transition("open", "opened"),
    ("resolved", "undo"): Transition(
        "open", "opened"
    ),  # of such an acceptance, once the rest was well
    ("resolved", "relapse"): Transition("open", "opened"),  # the other mode still sees it
}


@dataclass(frozen=True)
class Waiver:
    """What a person did that ended a finding, without the agent being seen to be well."""

    why: str
    by: str = ""  # unknown, for an edit to a file


@dataclass(frozen=True)
class Acknowledgement:
    """What a person knew of an incident, and for how long it may be left alone."""

    cycle: str  # the last that had raised it
    findings: tuple[Finding, ...]
    watched: tuple[str, ...]  # the signatures
    until: float | None  # format 1 had none: the next check sets it
    seconds: float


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
    findings: tuple[Finding, ...] = ()
    twin: str | None = None  # in stores of format 1, the other mode's incident for the change
    state: IncidentState = "open"
    ended: str | None = None  # the cycle at which it was resolved or accepted
    ended_ts: float | None = None
    last_waiver: Waiver | None = None
    acknowledgement: Acknowledgement | None = None
    news: tuple[Finding, ...] = ()  # what ended the last acknowledgement
    # Accepted themes of canaries that were failing, to be learned again once they are repaired.
    deferred: dict[str, tuple[str, ...]] = field(default_factory=dict)
    deferred_after: str = ""  # the newest cycle at the time
    judge_note: str = ""  # whether the agent moved, or the judge

    def move(self, turn: Turn, cycle: Cycle | None = None) -> Change | None:
        """The one way to another state. Returns what is to be told. An ending takes its cycle."""
        if (self.state, turn) not in MOVES:
            raise DedriftError(f"{self.id} is already {self.state}.")
        self.state, tell = MOVES[self.state, turn]
        self.ended, self.ended_ts = (cycle.id, cycle.ts) if cycle else (None, None)
        if self.active:
            self.acknowledgement, self.news = None, ()
        return tell

    def set_status(self, findings: Iterable[Finding], status: Standing) -> None:
        """The one writer of a finding's standing. Those that it did not have are added."""
        filed = {(finding.inference, finding.key): finding for finding in self.findings}
        filed |= {(new.inference, new.key): replace(new, status=status) for new in findings}
        self.findings = tuple(filed.values())

    def waive(self, findings: Sequence[Finding], waiver: Waiver) -> None:
        self.set_status(findings, "waived")
        self.last_waiver = waiver

    def lapse(self, now: float) -> Change | None:
        """End an acknowledgement that has run out. No clock can make it last longer."""
        if self.state != "acknowledged" or (known := self.acknowledgement) is None:
            return None
        until = min(known.until or now + known.seconds, now + known.seconds)
        self.acknowledgement = replace(known, until=until)
        return self.move("lapse") if now >= until else None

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
    def acknowledged_until(self) -> float | None:
        return self.acknowledgement.until if self.acknowledgement and self.active else None

    @property
    def standing(self) -> list[Finding]:
        return self.that_are("standing")

    def that_are(self, status: Standing) -> list[Finding]:
        return [finding for finding in self.findings if finding.status == status]

    @property
    def waiver(self) -> Waiver | None:
        """Why it cannot be called resolved, if some of it was never seen to be well again."""
        waived = any(finding.status == "waived" for finding in causes(self.findings))
        return self.last_waiver if waived else None

    @property
    def telling(self) -> list[Finding]:
        """What describes it: the findings that stand, or all once it is over. Each is told once."""
        findings = (self.active and self.standing) or self.findings
        return list({finding.key: finding for finding in findings}.values())

    def told_by(self, inference: Inference) -> list[Finding]:
        """As one mode tells it: in its own findings, once it has some."""
        if not any(finding.inference == inference for finding in causes(self.standing)):
            return self.telling
        return [finding for finding in self.standing if finding.inference in (inference, None)]

    @property
    def canaries(self) -> list[str]:
        return sorted({name for finding in causes(self.telling) for name in finding.canaries})


@dataclass(frozen=True)
class Action:
    """What a person did about an incident."""

    incident: int
    kind: ActionKind
    reason: str
    by: str
    at: float
