"""The `[monitor]` section: what a cycle may spend, and how long its answers are kept."""

from typing import Annotated

from pydantic import AfterValidator, Field

from dedrift.config.section import Section
from dedrift.times import parse_duration

Price = Annotated[float, Field(ge=0, le=1e9)]
_WITH_RETESTS = 7  # a smaller cap would cut off the retests that confirm a suspect suite
_SMALLEST_CAP = 50


def retention_seconds(duration: str) -> float:
    """Whoever writes `6m` for six months must not lose all but the last six minutes."""
    seconds = parse_duration(duration)
    if seconds < parse_duration("1h"):
        raise ValueError(f"{duration!r} is under an hour. For months, give days, as in 180d")
    if seconds > parse_duration("36500d"):
        raise ValueError(f"{duration!r} is more than a hundred years")
    return seconds


def _is_retention(duration: str) -> str:
    retention_seconds(duration)
    return duration


class MonitorSettings(Section):
    max_calls_per_slot: int | None = Field(None, ge=1, le=10**9)
    keep: Annotated[str, AfterValidator(_is_retention)] | None = None
    price_in: Price | None = None  # of a million tokens, as are the next two
    price_cached: Price | None = None  # in place of price_in, for those read from the cache
    price_out: Price | None = None
    price_per_call: Price | None = None

    def cap(self, cycle: int) -> int:
        """The most calls with retests, for a cycle that makes so many."""
        return self.max_calls_per_slot or max(_WITH_RETESTS * cycle, _SMALLEST_CAP)
