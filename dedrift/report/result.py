"""Everything that a report tells."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dedrift.baseline.finding import Finding
from dedrift.baseline.grant import Epoch, Grant
from dedrift.config import Config
from dedrift.engines.anytime import Wealth
from dedrift.records.cycle import ConfigEvent
from dedrift.report.availability import Availability
from dedrift.report.canaries import CanaryRow
from dedrift.report.examples import Affected
from dedrift.report.period import Period
from dedrift.report.stories import Story
from dedrift.report.survey import Roster, Usage
from dedrift.report.trends import Trends
from dedrift.stats.arrays import Floats
from dedrift.verdict.result import CheckResult
from dedrift.verdict.watch_anytime import Bet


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


@dataclass(frozen=True)
class Case:
    """A story, with the evidence for its most telling finding."""

    story: Story
    finding: Finding
    affected: tuple[Affected, ...]


@dataclass(frozen=True)
class Report:
    config: Config
    chosen: CheckResult
    other: CheckResult  # the same cycle, in the other inference mode
    period: Period
    cases: tuple[Case, ...]  # the most urgent first
    config_events: tuple[ConfigEvent, ...]
    grants: tuple[Grant, ...]  # the baseline as it stands
    replaced: tuple[Grant, ...]  # the baselines before it
    epochs: tuple[Epoch, ...]  # all of them, oldest first
    canaries: tuple[CanaryRow, ...]  # those that need a look first
    blips: dict[str, list[Finding]]  # by cycle: what was odd, and is in no incident
    roster: Roster
    usage: Usage
    availability: Availability
    trends: Trends
    wealth: tuple[Trajectory, ...]  # nearest to an alert first
    abridged: bool  # the other mode is anytime, and passed over cycles that no check has bet on
