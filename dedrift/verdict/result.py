"""What a check concludes."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from dedrift.baseline.finding import Finding
from dedrift.baseline.grant import Epoch, Release
from dedrift.config import Inference
from dedrift.incidents.incident import Change, Incident
from dedrift.records.cycle import Cycle

Verdict = Literal["ok", "drift", "inconclusive"]


class Reason(NamedTuple):
    """Why the check does not know."""

    kind: Literal[
        "no_baseline",
        "no_cycle",
        "outage",
        "missing",
        "passing",  # it may be one bad cycle or a trial, so nobody is paged yet
        "warming",
        "stale",
        "run_failed",
        "late",
        "restored",
    ]
    message: str
    next_step: str
    critical: tuple[str, ...] = ()  # those of the canaries that it is about

    def __str__(self) -> str:
        return f"{self.message} {self.next_step}".rstrip()


class Notice(NamedTuple):
    """True, but not material. It leaves the verdict alone, is told once, and is never a page."""

    kind: str  # model, fingerprint, judge, wording, style, copies, retries or canary
    onset: str  # the first cycle that shows it
    text: str
    subject: str = ""  # two notices of one kind and subject are the same news


@dataclass(frozen=True)
class Coverage:
    """How much of the baseline a cycle speaks for."""

    canaries: int  # in the baseline
    missing: tuple[str, ...]  # in the baseline, and not in the cycle
    warming: dict[str, int]  # new or edited, with the warm-up cycles that each has so far
    lost: tuple[str, ...]  # signatures in the baseline, and not in the cycle
    unwatched: tuple[str, ...]  # signatures in the cycle, and not in the baseline


@dataclass(frozen=True)
class CheckResult:
    project: str
    inference: Inference
    level: float  # fdr_q in fixed mode, alpha in anytime mode
    cycle: Cycle | None  # the newest
    reasons: tuple[Reason, ...] = ()
    incidents: tuple[Incident, ...] = ()  # the active ones, and those that just ended
    changes: tuple[tuple[str, Change], ...] = ()  # by incident id
    coverage: Coverage | None = None
    epoch: int | None = None
    new_epochs: tuple[Epoch, ...] = ()  # opened since the last check
    undelivered: tuple[str, ...] = ()  # why notifications are still waiting
    notices: tuple[Notice, ...] = ()  # those that stand
    new_notices: tuple[Notice, ...] = ()  # those of them that no check has told yet
    waiting: dict[str, list[str]] = field(default_factory=dict)  # by incident, unseen canaries
    released: tuple[tuple[Release, list[Finding]], ...] = ()  # what each has just made golden

    @property
    def findings(self) -> tuple[Finding, ...]:
        active = (incident for incident in self.incidents if incident.active)
        return tuple(finding for incident in active for finding in incident.told_by(self.inference))

    @property
    def verdict(self) -> Verdict:
        if any(incident.state == "open" for incident in self.incidents):
            return "drift"
        return "inconclusive" if self.reasons else "ok"
