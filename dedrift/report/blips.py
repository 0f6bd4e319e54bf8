"""Odd cycles: those that stand far out from both the baseline and the rest of the period.

They page nobody, so the report is where they are told. This is description, not a test.
"""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from dedrift.baseline.carriers import with_carriers
from dedrift.baseline.finding import Direction, Finding
from dedrift.records.cycle import Cycle
from dedrift.report.trends import Trendline, means_of
from dedrift.signatures.registry import entry_of, to_plain
from dedrift.stats.arrays import Floats, Ints

_SURPRISE = 10  # a log likelihood ratio, which chance reaches in about one cycle of 100,000
_RARE = 0.2  # what happens in more of the cycles is the agent's habit, or a lasting change
_FEWEST_CALLS = 3  # that a cycle has, and that make a rate odd
_CANARY_GATES = 3  # one odd answer can move its canary's mean length or wording by a gate
_CANARY_TAILS = 2.5  # and so the mean of a few answers is far from normal


class BlipReader:
    """Takes the cycles under one baseline. Its arrays have a row a canary, and then the suite's."""

    def __init__(self, gauge: Trendline) -> None:
        self.gauge = gauge
        self._canary_gates = gauge.gates * np.where(gauge.rates, 1, _CANARY_GATES)
        self._ordinary = np.zeros((4, len(gauge.gates) + 1, len(gauge.rates)))
        self._cycles: list[str] = []
        self._cells: list[Ints] = []  # for each cycle, those outside the band
        self._sums: list[Floats] = []

    def read(self, cycle: Cycle, cells: Floats) -> None:
        whole = cells.sum(axis=1, keepdims=True)
        mixed = (cells[0] * self.gauge.gates).sum(axis=0) / np.maximum(whole[0], 1)
        gates, sums = np.vstack([self._canary_gates, mixed]), np.hstack([cells, whole])
        value, level, noise = means_of(sums, self.gauge.rates)
        calls, move = sums[0], np.nan_to_num(value - level)
        outside = (np.abs(move) > np.maximum(noise, gates)) & (calls >= _FEWEST_CALLS)
        outside &= ~self.gauge.rates | (np.abs(move) * calls > _FEWEST_CALLS - 0.5)
        for total, part in zip(
            self._ordinary, (1, calls, calls * move, calls * move**2), strict=True
        ):
            total += part * (~outside & (calls > 0))
        self._cycles.append(cycle.id)
        self._cells.append(np.flatnonzero(outside))
        self._sums.append(np.vstack([sums[:, outside], gates[outside]]))

    def blips(self) -> dict[str, list[Finding]]:
        """By cycle."""
        found = defaultdict(list)
        for finding in self._findings() if self._cycles else ():
            found[finding.onset].append(finding)
        return {
            name: with_carriers(each, name, self.gauge.baseline) for name, each in found.items()
        }

    def _findings(self) -> Iterator[Finding]:
        layout, sizes = self.gauge.baseline.layout, self.gauge.sizes
        cell = np.concatenate(self._cells)
        cycle = np.repeat(np.arange(len(self._cells)), [len(cells) for cells in self._cells])
        row, column = np.divmod(cell, len(layout.signatures))
        calls, total, expected, variance, gate = np.hstack(self._sums)
        cycles, others, moved, squares = self._ordinary[:, row, column]
        known = others + np.vstack([sizes, sizes.sum(axis=0)])[row, column]
        value, usual = total / calls, expected / calls + moved / known
        between = (squares - moved**2 / np.maximum(others, 1)) / np.maximum(cycles - 1, 1)
        noise = np.maximum(np.maximum(between / calls, variance / calls**2), 1e-12)
        surprise = np.where(
            self.gauge.rates[column],
            calls * _divergence(value, usual, 0.5 / (known + 1)),
            (value - usual) ** 2 / (2 * noise) / np.where(row < len(sizes), _CANARY_TAILS, 1),
        )
        times = np.bincount(cell)[cell]
        odd = (surprise >= _SURPRISE) & (np.abs(value - usual) > gate)
        for n in np.flatnonzero(odd & (times <= np.maximum(_RARE * (cycles + times), 2))).tolist():
            entry = entry_of(layout.signatures[column[n]])
            direction: Direction = "up" if value[n] > usual[n] else "down"
            if direction != (entry.only or entry.worse or direction):
                continue
            old, new = to_plain(entry.name, np.array([usual[n], value[n]])).tolist()
            change = direction, old, new, self._cycles[cycle[n]]
            if row[n] == len(layout.canaries):
                yield Finding(entry.name, "suite", None, None, *change)
            else:
                family = layout.families[layout.family_of[row[n]]]
                yield Finding(entry.name, "canary", family, layout.canaries[row[n]], *change)


def _divergence(seen: Floats, usual: Floats, least: Floats) -> Floats:
    """Kullback and Leibler's, between two rates."""
    p, q = np.clip(seen, 1e-12, 1 - 1e-12), np.clip(usual, least, 1 - least)
    divergence: Floats = p * np.log(p / q) + (1 - p) * np.log((1 - p) / (1 - q))
    return divergence
