"""A canary that never failed in the reference, and now mostly fails.

The battery shares its budget among hundreds of tests, and so needs about six wrong answers of seven
to name a canary. A gate gets one look, and gives this plainest of regressions a budget of its own.
Given how often a canary failed on both sides together, the chance that every failure fell on the
new side is exact. The cells whose chances sum to no more than the budget are tested (Tarone, 1990).
"""

from collections.abc import Iterator, Sequence
from math import comb

import numpy as np

from dedrift.baseline.finding import Finding
from dedrift.baseline.table import Golden, Table
from dedrift.config import Config
from dedrift.engines.fixed.samples import Window
from dedrift.engines.materiality import gates_crossed
from dedrift.signatures.registry import entry_of

_BUDGET, _LARGEST_P = 0.4, 0.1  # as shares of `fdr_q`


def broken_steady(golden: Golden, current: Sequence[Table], config: Config) -> list[Finding]:
    q = config.detection.fdr_q
    cells = [cell for cell in _cells(golden, current, config) if cell[0] <= _LARGEST_P * q]
    chances = np.sort([chance for chance, _ in cells])
    affordable = np.searchsorted(np.cumsum(chances), _BUDGET * q, side="right")
    limit = chances[affordable] if affordable < len(chances) else np.inf
    return [finding for chance, finding in cells if finding and chance < limit]


def _cells(
    golden: Golden, current: Sequence[Table], config: Config
) -> Iterator[tuple[float, Finding | None]]:
    """For each canary and kind of failure that could have broken so: the chance, and if it did."""
    layout = golden.layout
    windows = Window(golden.tables, layout), Window(current, layout)
    for entry in map(entry_of, layout.signatures):
        if not (entry.unit == "rate" and entry.failure and entry.worse) or entry.operational:
            continue
        good = float(entry.worse == "down")
        old, new = (window.sample(entry.name).moments for window in windows)
        before, after = (np.rint(side.size * np.abs(side.mean - good)) for side in (old, new))
        failures = before + after
        able = (old.size > 0) & (failures <= new.size) & (2 * failures > new.size)
        able &= (
            gates_crossed(
                entry.name, 0 * after, failures / np.maximum(new.size, 1), config.materiality
            )
            >= 1
        )
        for n in np.flatnonzero(able).tolist():
            wrong, answers = int(failures[n]), int(new.size[n])
            chance = max(comb(answers, wrong) / comb(int(old.size[n]) + answers, wrong), 1e-12)
            family, canary = layout.families[layout.family_of[n]], layout.canaries[n]
            change = entry.worse, good, float(new.mean[n]), current[0].cycle
            found = Finding(entry.name, "canary", family, canary, *change, p_value=chance)
            yield chance, None if before[n] else found
