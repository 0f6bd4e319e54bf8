"""The `[monitor]` section: what a slot may spend."""

from typing import Annotated

from pydantic import Field

from dedrift.config.section import Section

Price = Annotated[float, Field(ge=0, le=1e9)]
_CYCLES_A_SLOT = 7  # a smaller cap would cut off the rounds that confirm a suspect suite
_SMALLEST_CAP = 50


class MonitorSettings(Section):
    max_calls_per_slot: int | None = Field(None, ge=1, le=10**9)
    price_in: Price | None = None  # of a million tokens, as are the next two
    price_cached: Price | None = None  # in place of price_in, for those read from the cache
    price_out: Price | None = None
    price_per_call: Price | None = None

    def cap(self, cycle: int) -> int:
        """The most calls of a slot whose cycle makes so many."""
        return self.max_calls_per_slot or max(_CYCLES_A_SLOT * cycle, _SMALLEST_CAP)
