"""Everything that a report tells."""

from dataclasses import dataclass

from dedrift.analysis.report.availability import Availability
from dedrift.analysis.report.examples import Affected
from dedrift.analysis.report.period import Period
from dedrift.analysis.report.roster import Roster
from dedrift.analysis.report.stories import Story
from dedrift.analysis.report.trends import Trends
from dedrift.analysis.report.wealth import Trajectory
from dedrift.model.baseline import Epoch, Grant
from dedrift.model.config import Config
from dedrift.model.cycle import ConfigEvent
from dedrift.model.finding import Finding
from dedrift.model.verdict import CheckResult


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
    roster: Roster
    availability: Availability
    trends: Trends
    wealth: tuple[Trajectory, ...]  # nearest to an alert first
