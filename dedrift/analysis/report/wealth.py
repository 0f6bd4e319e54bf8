"""The ledger, as one trajectory per signature."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dedrift.analysis.anytime import Wealth
from dedrift.analysis.watch_anytime import Bet
from dedrift.stats.arrays import Floats


@dataclass(frozen=True)
class Trajectory:
    """At each cycle, the signature's process that was nearest its threshold. NaN is no bet."""

    latest: Wealth
    log_wealth: Floats
    threshold: Floats

    @property
    def peak(self) -> float:
        return float(np.nanmax(self.log_wealth))


def trajectories_of(bets: Sequence[Bet | None]) -> tuple[Trajectory, ...]:
    """From a bet, or none, for each cycle. Those that came nearest to an alert are first."""
    paths: dict[str, Floats] = {}
    latest: dict[str, Wealth] = {}
    for index, bet in enumerate(bets):
        for wealth in bet.wealth if bet else ():
            if wealth.signature not in paths:
                paths[wealth.signature] = np.full((2, len(bets)), np.nan)
            paths[wealth.signature][:, index] = wealth.log_wealth, wealth.log_threshold
            latest[wealth.signature] = wealth
    found = (Trajectory(latest[signature], *path) for signature, path in paths.items())
    return tuple(sorted(found, key=lambda path: -np.nanmax(path.log_wealth - path.threshold)))
