"""The ledger, as one trajectory per signature."""

from collections import defaultdict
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
    peak: Wealth  # the furthest towards, or past, its threshold; perhaps of another process
    log_wealth: Floats
    threshold: Floats


def trajectories_of(bets: Sequence[Bet | None]) -> tuple[Trajectory, ...]:
    """From a bet, or none, for each cycle. First those past their threshold, then by their peak."""
    by_signature: defaultdict[str, dict[int, Wealth]] = defaultdict(dict)
    for index, bet in enumerate(bets):
        for wealth in bet.wealth if bet else ():
            by_signature[wealth.signature][index] = wealth
    found = []
    for rows in by_signature.values():
        path, wealths = np.full((2, len(bets)), np.nan), list(rows.values())
        path[:, list(rows)] = np.array([(w.log_wealth, w.log_threshold) for w in wealths]).T
        found.append(Trajectory(wealths[-1], max(reversed(wealths), key=_margin), *path))
    return tuple(sorted(found, key=lambda one: (_margin(one.latest) < 0, -_margin(one.peak))))


def _margin(wealth: Wealth) -> float:
    return wealth.log_wealth - wealth.log_threshold
