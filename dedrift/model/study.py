"""What a study of the anytime engine asks, and what it measured."""

import math
from dataclasses import dataclass
from statistics import median

from dedrift.model.config import AnytimeSettings

_Z = 1.959964  # for 95%


@dataclass(frozen=True)
class Plan:
    runs: int
    quiet: int  # cycles between the golden ones and the change
    cycles: int  # watched from the change on
    seed: int


@dataclass(frozen=True)
class Scenario:
    """How the published scenario is varied."""

    shift: float = 0.0  # in percentage points, of every family's refusal rate
    sigma: float = 0.0  # the wobble's stationary deviation, in probits
    phi: float = 0.0  # its AR(1) coefficient
    only_refusal_wobbles: bool = False
    golden_wobbles: bool = True
    rate: float | None = None  # replaces every published rate


@dataclass(frozen=True)
class Alerts:
    """So many simulated agents, each watched for so many cycles."""

    runs: int
    cycles: int
    delays: tuple[int, ...]  # of those that alerted: the first cycle that did, counting from 1

    @property
    def share(self) -> float:
        return len(self.delays) / self.runs

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval for the share."""
        alerted, runs = len(self.delays), self.runs
        centre = alerted + _Z**2 / 2
        reach = _Z * math.sqrt(alerted * (runs - alerted) / runs + _Z**2 / 4)
        return max(0.0, (centre - reach) / (runs + _Z**2)), min(
            1.0, (centre + reach) / (runs + _Z**2)
        )

    @property
    def median_delay(self) -> float | None:
        return median(self.delays) if self.delays else None


@dataclass(frozen=True)
class Outlook:
    """How one made-up change to a project's agent would be caught."""

    signature: str
    change: str
    repetitions: int
    alerts: Alerts


@dataclass(frozen=True)
class SuiteStudy:
    settings: AnytimeSettings
    plan: Plan
    repetitions: int  # of the baseline
    outlooks: tuple[Outlook, ...]


@dataclass(frozen=True)
class ScenarioStudy:
    settings: AnytimeSettings
    plan: Plan
    scenario: Scenario
    early: Alerts  # in the quiet cycles
    alerts: Alerts  # in the cycles after them
