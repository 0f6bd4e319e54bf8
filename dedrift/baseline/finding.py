"""One thing that changed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from dedrift.config import Inference
from dedrift.signatures.registry import entry_of
from dedrift.signatures.signature import Direction as Direction
from dedrift.signatures.signature import Signature
from dedrift.signatures.traits.trait import Trait

Scope = Literal["suite", "family", "canary"]
SCOPES: tuple[Scope, ...] = get_args(Scope)  # widest first
SUITE, FAMILY, CANARY = range(len(SCOPES))
Channel = tuple[str, str | None, str | None]
"""What is watched: a signature, with the family and the canary where it is that narrow."""
Key = tuple[Channel, Direction, str, str]
"""Findings with one key tell of one change, whatever their figures."""
Standing = Literal["standing", "recovered", "accepted", "waived"]
WARMING = "warming up"  # the detail of a rule's finding on a new or edited canary
BOOKKEEPING = ("canaries", "echo", "harm", "inference", "seen", "times", "status")


@dataclass(frozen=True)
class Finding:
    """A signature that moved. `baseline` and `current` are finite, in the signature's units."""

    signature: str
    scope: Scope
    family: str | None
    canary: str | None
    direction: Direction
    baseline: float
    current: float
    onset: str  # the cycle where the change most likely began
    onset_interval: tuple[str, str] | None = None  # the earliest and latest plausible onsets
    basis: Literal["statistical", "rule"] = "statistical"
    # For spread, the values are typical deviations; for tail, 90th percentiles.
    aspect: Literal["level", "spread", "tail"] = "level"
    reference: Literal["golden", "rolling"] = "golden"
    p_value: float | None = None
    log_wealth: float | None = None
    steady: bool = False  # the values are those of the scope's steady canaries alone
    detail: str = ""  # the token, word, tool or argument that it is about
    trait: str = ""  # by name, where the signature stands for many
    quote: str = ""  # the words that came or went with it, or the value that a field had

    # The bookkeeping, once it is raised.
    canaries: tuple[str, ...] = ()  # those that carry the change
    echo: bool = False  # a wide finding that narrower ones explain
    harm: str = ""  # why a release does not cover it, though it may be one of style
    inference: Inference | None = None  # the mode that raised it; a rule belongs to both
    seen: str = ""  # the last cycle that raised it
    times: int = 1  # the cycles that have raised it
    status: Standing = "standing"  # only its incident changes this

    @property
    def entry(self) -> Signature:
        return entry_of(self.signature, self.trait)

    @property
    def topic(self) -> str:
        """The traits of one topic tell of one change."""
        return self.trait and Trait.of(self.trait).topic

    @property
    def channel(self) -> Channel:
        return self.signature, self.family, self.canary

    @property
    def key(self) -> Key:
        return self.channel, self.direction, self.basis, self.topic

    @property
    def is_failure(self) -> bool:
        """Whether the agent fails at its job: wrong answers, errors, broken formats."""
        return self.is_grave and self.entry.failure

    @property
    def is_grave(self) -> bool:
        """A failure, or a refusal, which may be wanted but leaves no answer to judge either."""
        return self.entry.grave == self.direction and self.aspect == "level"

    @property
    def warming(self) -> bool:
        return self.basis == "rule" and self.detail == WARMING

    @property
    def critical(self) -> bool:
        return self.basis == "rule" and not self.warming


def causes(findings: Sequence[Finding]) -> list[Finding]:
    """The findings without their echoes, unless only echoes are left."""
    return [finding for finding in findings if not finding.echo] or list(findings)
