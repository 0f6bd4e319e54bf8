"""What was declared golden, and the epochs that follow from it."""

from dataclasses import dataclass, field
from typing import Any, Literal

Covers = dict[str, tuple[str, ...] | None]
"""Per canary, the themes that a grant covers, or None for all of them."""


@dataclass(frozen=True)
class Grant:
    """Makes cycles golden. A baseline is one `set`, then later grants that override parts of it."""

    kind: Literal["set", "join", "accept", "lapse"]  # a lapse ends the joins that it covers
    cycles: tuple[str, ...]  # oldest first
    covers: Covers | None = None  # None covers every canary
    reason: str = ""
    by: str = ""
    at: float = 0.0
    incident: int | None = None  # whose acceptance made it
    release: str = ""  # or the first cycle of the release that did


@dataclass(frozen=True)
class Release:
    """A change that was announced before it came."""

    name: str
    reason: str
    by: str
    at: float
    cycle: str = ""  # the first that arrived after it
    undone: bool = False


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

    @property
    def is_published(self) -> bool:
        """Whether it bets by one of the published models."""
        return bool(self.terms["anytime"]["rate_model"] != "changepoint")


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
