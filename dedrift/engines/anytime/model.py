"""What a rate model is given, and what it must provide. Every model runs many agents at once."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from dedrift.baseline.table import Layout
from dedrift.config import AnytimeSettings, MaterialitySettings
from dedrift.signatures.traits.tally import NO_TRAITS, Tally
from dedrift.stats.arrays import Bools, Floats, Ints

State = dict[str, Any]
"""By name, arrays and plain JSON."""


class Totals(NamedTuple):
    """One cycle, as runs x cells."""

    records: Floats
    value: Floats  # the sum of the values, on the scale where they are averaged
    score: Floats  # the sum of their standard scores; for a rate, the same as `value`
    traits: Callable[[], Tally] = lambda: NO_TRAITS  # of the first run


class Scalars(NamedTuple):
    """What the baseline says of each cell's standard scores. It is not read for rates."""

    wobble: Floats  # the largest that is ordinary
    noise: Floats  # the variance to expect of one record
    rigid: Floats  # 1 for a length that never varies, in a suite where others do
    scale: Floats  # of a standard score, on the scale where the values are averaged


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
    """An alert that stands. Cycles are numbered from 0, where the evidence begins."""

    signature: str
    group: int
    baseline: float  # on the scale where the signature is averaged
    current: float
    onset: int
    interval: tuple[int, int] | None
    log_wealth: float
    steady: bool = False  # the values are those of the group's steady canaries alone
    trait: str = ""
    faint: bool = False  # true, but not worth a page


class Nearest(NamedTuple):
    """Of a signature's processes, the one that is nearest its threshold."""

    signature: str
    group: int
    log_wealth: float
    log_threshold: float


class Model(Protocol):
    """All but `step` speak of the first run."""

    def step(self, cycle: int, totals: Totals, retests: Sequence[Totals] = ()) -> Bools:
        """Bet on a cycle, and on the retests in which its suspects were asked again.

        Returns, as runs x signatures, where an alert stands.
        """

    def shifts(self) -> Iterator[Shift]: ...

    def nearest(self) -> Iterator[Nearest]: ...

    def suspects(self) -> Ints:
        """The canaries that are worth a retest."""

    def cycles_in_use(self) -> Ints:
        """The cycles that a later shift may name."""

    def state(self) -> State:
        """All that `step` changes."""

    def restore(self, state: State) -> None:
        """Raises ValueError if the state does not fit."""
