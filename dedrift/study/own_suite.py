"""What anytime mode would catch on a project's own suite: agents resampled from its baseline."""

from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dedrift.baseline.table import Golden, Table
from dedrift.config import Config
from dedrift.engines.anytime.counts import CELLS_AT_ONCE
from dedrift.engines.anytime.model import Model, Scalars, Terms, Totals
from dedrift.engines.anytime.monitor import build_model
from dedrift.engines.anytime.scores import Scorer
from dedrift.progress import Progress, silent
from dedrift.signatures.registry import unit_of
from dedrift.stats.arrays import Bools, Floats, Ints
from dedrift.study.results import Alerts, Outlook, Plan
from dedrift.study.scenario import first_alerts

_POINTS = 0.1
_FACTORS = {"length": 0.8, "latency": 2.5, "metric": 0.9, "cost": 1.25}


class _Change(NamedTuple):
    column: int
    label: str
    one_canary: bool
    apply: Callable[[Floats, float], Floats]  # to some records' values, given their golden mean


class _Population:
    """The golden records, from which each simulated cycle is drawn with replacement."""

    def __init__(self, golden: Golden, rng: np.random.Generator) -> None:
        self.golden, self.rng = golden, rng
        canary = np.concatenate([table.canary for table in golden.tables])
        order = np.argsort(canary, kind="stable")
        self._canary: Ints = canary[order]
        self._values = np.concatenate([table.values for table in golden.tables])[order]
        _, self._first, self._count = np.unique(self._canary, return_index=True, return_counts=True)

    def draw(self, repetitions: int) -> Table:
        places = self.rng.integers(np.repeat(self._count, repetitions))
        rows = np.repeat(self._first, repetitions) + places
        return Table("", self._canary[rows], self._values[rows])

    def changes(self) -> Iterator[_Change]:
        for column, name in enumerate(self.golden.layout.signatures):
            unit = unit_of(name)
            if np.isnan(self._values[:, column]).all():
                continue
            if unit == "rate":
                yield _Change(column, "moves 10 points", False, self._nudged)
                yield _Change(column, "flips on one canary", True, _flipped)
            elif unit == "distance":
                yield _Change(column, "jumps to 1 on one canary", True, lambda v, _: v * 0 + 1)
            elif unit == "count":
                yield _Change(column, "rises by 1 on one canary", True, lambda v, _: v + 1)
            else:
                yield _scaled(column, _FACTORS[unit])

    def _nudged(self, values: Floats, mean: float) -> Floats:
        flips = self.rng.random(len(values)) < _POINTS / max(mean, 1 - mean)
        return np.where(flips, _flipped(values, mean), values)

    def changed(self, change: _Change, repetitions: int) -> Iterator[Table]:
        """Without end, the cycles of one agent with this change."""
        column = self._values[:, change.column]
        targets = np.unique(self._canary[~np.isnan(column)])
        if change.one_canary:
            targets = self.rng.choice(targets, 1)
        mean = float(np.nanmean(column[np.isin(self._canary, targets)]))
        while True:
            table = self.draw(repetitions)
            rows = np.isin(table.canary, targets)
            table.values[rows, change.column] = change.apply(
                table.values[rows, change.column], mean
            )
            yield table


def _flipped(values: Floats, mean: float) -> Floats:
    return np.where(np.isnan(values), np.nan, float(mean < 0.5))


def _scaled(column: int, factor: float) -> _Change:
    label = f"falls {1 - factor:.0%}" if factor < 1 else f"rises {factor:g}-fold"
    return _Change(column, label, False, lambda values, _: values * factor)


class _Agents:
    """Simulated agents, each with its own baseline, that have had their quiet cycles."""

    def __init__(
        self, population: _Population, config: Config, runs: int, repetitions: int, quiet: int
    ) -> None:
        self._population, self._repetitions, self._quiet = population, repetitions, quiet
        layout = replace(population.golden.layout, watches=None)
        golden = [self._draw(runs) for _ in population.golden.tables]
        self._scorers = [
            Scorer(Golden(layout, own), config.anytime) for own in zip(*golden, strict=True)
        ]
        scalars = Scalars(*np.stack([scorer.scalars for scorer in self._scorers], axis=1))
        totals = [self._totals(tables) for tables in golden]
        self._model = build_model(
            Terms(layout, totals, scalars, config.anytime, config.materiality)
        )
        for cycle in range(quiet):
            self._model.step(cycle, self._totals(self._draw(runs)))

    def _draw(self, runs: int) -> list[Table]:
        return [self._population.draw(self._repetitions) for _ in range(runs)]

    def _totals(self, tables: Sequence[Table]) -> Totals:
        each = [scorer.totals(table) for scorer, table in zip(self._scorers, tables, strict=True)]
        return Totals(*np.concatenate([totals[:3] for totals in each], axis=1))

    def alerts(self, change: _Change, cycles: int) -> Iterator[Bools]:
        """After each changed cycle, the agents with an alert on the changed signature."""
        model: Model = deepcopy(self._model)
        agents = [self._population.changed(change, self._repetitions) for _ in self._scorers]
        for cycle in range(self._quiet, self._quiet + cycles):
            standing = model.step(cycle, self._totals(list(map(next, agents))))
            yield standing[:, change.column]


def study_suite(
    golden: Golden,
    config: Config,
    plan: Plan,
    repetitions: Sequence[int],
    progress: Progress = silent,
) -> list[Outlook]:
    """For each signature, one or two typical changes, at each number of repetitions."""
    population = _Population(golden, np.random.default_rng(plan.seed))
    changes, layout = list(population.changes()), golden.layout
    batch = max(1, 2 * CELLS_AT_ONCE // (len(layout.canaries) * len(layout.signatures)))
    batches = [(each, done) for each in repetitions for done in range(0, plan.runs, batch)]
    delays: dict[tuple[_Change, int], list[int]] = {
        (c, r): [] for c in changes for r in repetitions
    }
    for number, (each, done) in enumerate(batches):
        progress(number, len(batches))
        agents = _Agents(population, config, min(batch, plan.runs - done), each, plan.quiet)
        for change in changes:
            delays[change, each] += first_alerts(agents.alerts(change, plan.cycles))
    return [
        Outlook(
            layout.signatures[c.column], c.label, r, Alerts(plan.runs, plan.cycles, tuple(found))
        )
        for (c, r), found in delays.items()
    ]
