"""How often and how soon the anytime engine alerts, measured on simulated agents."""

from collections.abc import Iterable
from itertools import islice

import numpy as np

from dedrift.analysis.counts import CELLS_AT_ONCE, watch_counts
from dedrift.model.config import AnytimeSettings
from dedrift.model.progress import Progress, silent
from dedrift.model.study import Alerts, Plan, Scenario, ScenarioStudy
from dedrift.simulation.scenario import GOLDEN_CYCLES, RATES, scenario_cycles
from dedrift.stats.arrays import Bools


def first_alerts(standing: Iterable[Bools]) -> list[int]:
    """For each run that alerts, the cycle of its first alert, from 1. Stops once all have."""
    first: dict[int, int] = {}
    for cycle, runs in enumerate(standing, 1):
        first = dict.fromkeys(np.flatnonzero(runs).tolist(), cycle) | first
        if len(first) == len(runs):
            break
    return list(first.values())


def study_scenario(
    scenario: Scenario, settings: AnytimeSettings, plan: Plan, progress: Progress = silent
) -> ScenarioStudy:
    rng = np.random.default_rng(plan.seed)
    batch = CELLS_AT_ONCE // np.size(RATES)
    early: list[int] = []
    late: list[int] = []
    for done in range(0, plan.runs, batch):
        progress(done, plan.runs)
        cycles = scenario_cycles(scenario, plan.quiet, min(batch, plan.runs - done), rng)
        standing = watch_counts(cycles, GOLDEN_CYCLES, settings)
        early += first_alerts(list(islice(standing, plan.quiet)))
        late += first_alerts(islice(standing, plan.cycles))
    alerts = (
        Alerts(plan.runs, plan.quiet, tuple(early)),
        Alerts(plan.runs, plan.cycles, tuple(late)),
    )
    return ScenarioStudy(settings, plan, scenario, *alerts)
