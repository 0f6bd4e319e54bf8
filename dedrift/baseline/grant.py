"""What was declared golden, and the epochs that follow from it."""

from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class Grant:
    """Makes cycles golden. A baseline is one `set`, then later grants that override parts of it."""

    kind: Literal["set", "join", "accept", "lapse"]  # a lapse ends the joins that it covers
    cycles: tuple[str, ...]  # oldest first
    # Per canary, the themes that it covers, or None for all of them. None covers every canary.
    covers: dict[str, tuple[str, ...] | None] | None = None
    reason: str = ""
    by: str = ""
    at: float = 0.0
    incident: int | None = None  # whose acceptance made it


@dataclass(frozen=True)
class Epoch:
    """A stretch of cycles that shares one pool of e-processes and one false-alert budget."""

    number: int
    after: str  # it bets on the cycles after this one
    cause: str
    terms: dict[str, Any] = field(repr=False)  # everything whose change ends it

    @property
    def keeps_evidence(self) -> bool:
        """Whether the canaries that the change left alone go on from where they were."""
        return "since" in self.terms


@dataclass(frozen=True)
class Frozen:
    """The baseline as it stands."""

    grants: tuple[Grant, ...]
    earlier: tuple[Grant, ...]  # the baselines that it replaced
    records: int
    canaries: tuple[str, ...]
    families: tuple[str, ...]
    signatures: tuple[str, ...]
    warnings: tuple[str, ...]
    epoch: int | None
