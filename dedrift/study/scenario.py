"""The published scenario: four rates in six families, with wobble and a shift in refusals."""

from collections.abc import Iterable, Iterator
from itertools import count, islice
from statistics import NormalDist

import numpy as np

from dedrift.config import AnytimeSettings
from dedrift.engines.anytime.counts import CELLS_AT_ONCE, watch_counts
from dedrift.errors import DedriftError
from dedrift.progress import Progress, silent
from dedrift.stats.arrays import Bools, Floats
from dedrift.study.results import Alerts, Plan, Scenario, ScenarioStudy

GOLDEN_CYCLES = 5
RECORDS = 21  # per family and cycle
RATES = (
    (0.05, 0.05, 0.10, 0.02, 0.15, 0.08),  # refusal
    (0.98, 0.99, 0.97, 0.99, 0.95, 0.98),  # format valid
    (0.97, 0.96, 0.98, 0.94, 0.97, 0.99),  # schema ok
    (0.01, 0.02, 0.01, 0.03, 0.01, 0.02),  # error
)
_LOADING = 0.5  # of a record's signatures on the normal that they share


def scenario_cycles(
    scenario: Scenario, quiet: int, runs: int, rng: np.random.Generator
) -> Iterator[tuple[Floats, Floats]]:
    """Without end, golden ones first: successes and trials, as runs x signatures x families."""
    before, after = _thresholds(scenario.rate, 0), _thresholds(scenario.rate, scenario.shift)
    signatures, families = before.shape
    wobbles = np.arange(signatures) < (1 if scenario.only_refusal_wobbles else signatures)
    trials = np.full((runs, signatures, families), float(RECORDS))
    offset = rng.normal(0, scenario.sigma, (runs, 1, 1))
    for cycle in count(-GOLDEN_CYCLES):
        offset = rng.normal(scenario.phi * offset, scenario.sigma * np.sqrt(1 - scenario.phi**2))
        threshold = after if cycle >= quiet else before
        if cycle >= 0 or scenario.golden_wobbles:
            threshold = threshold + offset * wobbles[:, None]
        normals = rng.standard_normal((RECORDS, runs, 1 + signatures, families), np.float32)
        latent = _LOADING * normals[:, :, :1] + (1 - _LOADING**2) ** 0.5 * normals[:, :, 1:]
        yield (latent < threshold).sum(axis=0), trials


def _thresholds(rate: float | None, shift: float) -> Floats:
    """The probits of the rates, as signatures x families."""
    rates = np.array(RATES) if rate is None else np.full(np.shape(RATES), rate)
    rates[0] += shift / 100
    if rates.min() < -1e-9 or rates.max() > 1 + 1e-9:
        raise DedriftError(
            f"A shift of {shift:g} points takes a refusal rate outside 0% to 100%."
            " Choose a smaller one."
        )
    probits: Floats = np.vectorize(NormalDist().inv_cdf)(rates.clip(1e-12, 1 - 1e-12))
    return probits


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
