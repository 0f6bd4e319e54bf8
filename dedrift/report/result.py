"""Everything that a report tells."""

from dataclasses import dataclass

from dedrift.baseline.finding import Finding
from dedrift.baseline.grant import Epoch, Grant, Release
from dedrift.config import Config
from dedrift.incidents.incident import Action, Incident
from dedrift.report.availability import Availability
from dedrift.report.canaries import CanaryRow
from dedrift.report.examples import Affected
from dedrift.report.period import Period
from dedrift.report.survey import Roster, Usage
from dedrift.report.trends import Trends
from dedrift.verdict.result import CheckResult
from dedrift.verdict.watch_anytime import Bet


@dataclass(frozen=True)
class Report:
    config: Config
    check: CheckResult  # what one would say now
    period: Period
    incidents: list[Incident]  # the most urgent first
    stored: list[Incident]  # as the last check left them
    affected: dict[int, tuple[Affected, ...]]  # by number, for the most urgent incidents
    actions: list[Action]
    releases: list[Release]  # those that began in the period, then any that is only announced
    grants: list[Grant]  # the baseline as it stands
    replaced: list[Grant]  # the baselines before it
    canaries: list[CanaryRow]  # those that need a look first
    blips: dict[str, list[Finding]]  # by onset: what was unusual, and is in no incident or release
    roster: Roster
    usage: Usage
    availability: Availability
    trends: Trends
    epochs: list[Epoch]  # all of them, oldest first
    bets: list[Bet | None]  # for each cycle of the period
