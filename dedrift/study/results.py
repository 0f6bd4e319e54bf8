"""What a study of the anytime engine asks and measures, for people and as JSON."""

import math
from dataclasses import asdict, dataclass
from statistics import median

from dedrift.config import AnytimeSettings
from dedrift.render.documents import SCHEMA, Document
from dedrift.text import counted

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
        low, high = (centre - reach) / (runs + _Z**2), (centre + reach) / (runs + _Z**2)
        return max(0.0, low), min(1.0, high)

    @property
    def median_delay(self) -> float | None:
        return median(self.delays) if self.delays else None


@dataclass(frozen=True)
class ScenarioStudy:
    settings: AnytimeSettings
    plan: Plan
    scenario: Scenario
    early: Alerts  # in the quiet cycles
    alerts: Alerts  # in the cycles after them


def scenario_lines(study: ScenarioStudy) -> list[str]:
    scenario, plan, alerts = study.scenario, study.plan, study.alerts
    rates = "" if scenario.rate is None else f", with every rate at {100 * scenario.rate:g}%"
    lines = [f"The published scenario{rates}, under {_model(study.settings)}; seed {plan.seed}."]
    if scenario.sigma:
        what = "refusal only" if scenario.only_refusal_wobbles else "every signature"
        when = "golden cycles too" if scenario.golden_wobbles else "after the golden cycles"
        lines.append(f"Wobble: sigma {scenario.sigma:g}, phi {scenario.phi:g}, in {what}, {when}.")
    if plan.quiet:
        lines.append(
            f"False alerts in {counted(plan.quiet, 'quiet cycle')}: {_share(study.early)}."
        )
    within = f"within {counted(alerts.cycles, 'cycle')}: {_share(alerts)}"
    if not scenario.shift:
        return [*lines, f"Stable agents that ever alerted {within}."]
    lines.append(f"A shift of {scenario.shift:+g} points in refusals was caught {within}.")
    if alerts.median_delay is not None:
        lines.append(f"Median delay in cycles, where caught: {alerts.median_delay:g}.")
    return lines


def _model(settings: AnytimeSettings) -> str:
    exact = settings.rate_model == "changepoint" and settings.wobble == "none"
    return f"{settings.rate_model}{' without wobble' * exact} at alpha {settings.alpha:g}"


def _share(alerts: Alerts) -> str:
    low, high = alerts.interval
    count = f"{len(alerts.delays):,} of {alerts.runs:,}"
    return f"{count}, {alerts.share:.1%} (95% interval {low:.1%} to {high:.1%})"


def scenario_document(study: ScenarioStudy) -> Document:
    alerts = study.alerts
    return {
        "schema": SCHEMA,
        **study.settings.in_force(),
        **asdict(study.plan),
        **asdict(study.scenario),
        "alerted": len(alerts.delays),
        "share": alerts.share,
        "interval": alerts.interval,
        "median_delay": alerts.median_delay,
        "alerted_while_quiet": len(study.early.delays),
    }
