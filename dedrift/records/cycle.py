"""One run of the suite, without its records."""

from dataclasses import dataclass
from typing import Literal

Position = tuple[float, int]
"""A cycle's place in the history: its time, then its order of arrival."""

CycleState = Literal[
    "running",  # `canary run` is still filling it
    "held",  # imported with --keep-open: no baseline or check may use it yet
    "open",  # usable, and takes more records until it is used
    "closed",
]

BASELINE = "baseline"  # what `compare` calls the golden cycles, so no candidate may be
RELEASE = "announced release"  # a field in the stack of its first cycle

RETEST = ", round "
"""In the name of a retest, after that of its cycle. No candidate's name holds a comma."""


@dataclass(frozen=True)
class Cycle:
    id: str
    position: Position
    ts: float | None  # of its first record
    stored_at: float  # when its latest record arrived
    state: CycleState
    partial: bool  # known to have been cut short
    candidate: bool  # kept out of the history, as a retest is too
    calls: int
    failed: int
    stack: dict[str, str]  # the model and the config, by dotted field name
    suite: str  # the suite's fingerprint, where the records carry one

    @property
    def outage(self) -> bool:
        return self.failed * 2 > self.calls

    @property
    def retest_of(self) -> str:
        """For a retest, the cycle whose canaries it asked again."""
        return self.id.rpartition(RETEST)[0] if self.candidate else ""

    def retest_name(self, number: int) -> str:
        return f"{self.id}{RETEST}{number}"


@dataclass(frozen=True)
class ConfigEvent:
    """A field of the stack that differs from the cycle before. None means unset."""

    cycle: str
    ts: float | None
    field: str
    before: str | None
    after: str | None
