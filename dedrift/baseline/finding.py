"""One thing that changed."""

from dataclasses import dataclass
from typing import Literal, get_args

from dedrift.signatures.registry import entry_of
from dedrift.signatures.signature import Direction as Direction
from dedrift.signatures.signature import Signature
from dedrift.signatures.traits.trait import Trait

Scope = Literal["suite", "family", "canary"]
SCOPES: tuple[Scope, ...] = get_args(Scope)  # widest first
SUITE, FAMILY, CANARY = range(len(SCOPES))
Channel = tuple[str, str | None, str | None]
"""What is watched: a signature, with the family and the canary where it is that narrow."""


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
