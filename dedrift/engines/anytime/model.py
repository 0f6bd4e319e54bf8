"""What a rate model is given, and what it must provide. Every model runs many agents at once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol

from numpy.typing import NDArray

from dedrift.baseline.table import Layout
from dedrift.config import AnytimeSettings, MaterialitySettings
from dedrift.engines.anytime.pool import Pool
from dedrift.stats.arrays import Bools, Floats, Ints

Axis = Literal["channel", "canary", "group", "signature", "rate"]
State = dict[str, tuple[NDArray[Any], tuple[Axis, ...]]]
"""Arrays of one run by name, each with what its last axes count. Writing into them resumes it."""


def per_channel(**arrays: NDArray[Any]) -> State:
    return {name: (array, ("channel",)) for name, array in arrays.items()}


def per_cell(layout: Layout, **arrays: NDArray[Any]) -> State:
    shape = len(layout.canaries), len(layout.signatures)
    return {
        name: (array.reshape(*array.shape[:-1], *shape), ("canary", "signature"))
        for name, array in arrays.items()
    }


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
    late: Bools | None = None  # the cells that joined after the evidence began

    @property
    def share(self) -> float:
        """The part of the budget that this epoch may spend."""
        geometric = self.settings.epoch_allocation == "geometric"
        return 0.5 ** min(self.epoch + 1, 1000) if geometric else 1.0


class Shift(NamedTuple):
    """An alert that stands. Cycles are numbered from 0, where the evidence begins."""

    signature: int
    group: int
    baseline: float  # on the scale where the signature is averaged
    current: float
    onset: int
    interval: tuple[int, int] | None
    log_wealth: float
    steady: bool = False  # the values are those of the group's steady canaries alone


class Model(Protocol):
    """Channels of all runs are numbered together, run by run."""

    pool: Pool
    log_threshold: Floats  # runs x channels; infinite where a run has no golden data

    def step(
        self, cycle: int, totals: Totals, rounds: Sequence[Totals] = (), hours: float | None = None
    ) -> Bools:
        """Bet on a cycle, and on the extra rounds in which its suspects were asked again.

        `hours` have passed since the golden cycles began; without it, cycles are hourly.
        Returns, as runs x signatures, where an alert stands.
        """

    def suspects(self) -> Ints:
        """The canaries that are worth another round, in a model of one run."""

    def log_wealth(self) -> Floats:
        """As runs x channels."""

    def shifts(self) -> Iterator[Shift]:
        """The alerts that stand in the first run."""

    def cycles_in_use(self) -> Ints:
        """The cycles that a later shift may name, besides landmarks."""

    def state(self) -> State:
        """The arrays that `step` changes."""
