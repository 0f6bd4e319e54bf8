"""What running the suite once came to."""

from dataclasses import dataclass

from dedrift.model.cycle import Cycle


@dataclass(frozen=True)
class Cause:
    """Calls that failed in the same way."""

    name: str
    calls: int
    example: str


@dataclass(frozen=True)
class RunSummary:
    cycle: Cycle
    planned: int  # calls in a whole cycle
    resumed: int  # calls that an interrupted run had saved
    seconds: float
    causes: tuple[Cause, ...]  # the most frequent first
    retries: int
    tokens_in: int | None  # None where the agent reports none
    tokens_out: int | None
    notes: tuple[str, ...]
