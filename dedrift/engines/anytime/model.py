"""What a rate model is given, and what it must provide. Every model runs many agents at once."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from numpy.typing import NDArray

from dedrift.baseline.table import Layout
from dedrift.config import AnytimeSettings, MaterialitySettings
from dedrift.engines.anytime.pool import Pool
from dedrift.stats.arrays import Bools, Floats, Ints

State = dict[str, NDArray[Any]]


class Totals(NamedTuple):
    """One cycle, as runs x cells."""

    records: Floats
    value: Floats  # the sum of the values, on the scale where they are averaged
    score: Floats  # the sum of their standard scores; for a rate, the same as `value`


class Scalars(NamedTuple):
    """What the baseline says of each cell's standard scores. It is not read for rates."""

    wobble: Floats  # the largest that is ordinary
    noise: Floats  # the variance to expect of one record
    rigid: Floats  # 1 for a length that never varies, in a suite where others do


@dataclass(frozen=True)
class Terms:
    """All that is fixed at the start of an epoch."""

    layout: Layout
    golden: list[Totals]
    scalars: Scalars
    settings: AnytimeSettings
    materiality: MaterialitySettings
    epoch: int = 0

    @property
    def share(self) -> float:
        """The part of the budget that this epoch may spend."""
        geometric = self.settings.epoch_allocation == "geometric"
        return 0.5 ** min(self.epoch + 1, 1000) if geometric else 1.0


class Shift(NamedTuple):
    """What stands on a channel. Cycles are numbered from 0 within the epoch."""

    baseline: float  # on the scale where the signature is averaged
    current: float
    onset: int
    interval: tuple[int, int] | None


class Model(Protocol):
    """Channels of all runs are numbered together, run by run."""

    pool: Pool
    log_threshold: Floats  # runs x channels; infinite where a run has no golden data

    def step(self, cycle: int, totals: Totals) -> Bools:
        """Bet on a cycle. Returns, as runs x channels, where an alert stands."""

    def log_wealth(self) -> Floats:
        """As runs x channels."""

    def change(self, channel: int) -> Shift:
        """Of a channel on which an alert stands."""

    def cycles_in_use(self) -> Ints:
        """The cycles that a later `change` may name, besides landmarks."""

    def state(self) -> State:
        """The arrays that `step` changes. Writing saved values into them resumes the model."""
