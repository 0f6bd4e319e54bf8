"""From cells to channels, always in the golden mix of canaries.

A channel's mean weighs each canary as the baseline does, however many records it brought. A canary
that brought none stands in with its own mean so far, moved as far as the others have moved from
theirs. So a change of mix is no change of level.
"""

from typing import NamedTuple

import numpy as np

from dedrift.engines.anytime.model import State, Terms, Totals, per_cell
from dedrift.engines.anytime.pool import Pool
from dedrift.engines.anytime.scores import LIMIT
from dedrift.signatures.registry import unit_of
from dedrift.stats.arrays import Bools, Floats

_PRIOR_CYCLES = 3  # how much the golden scale counts towards a cell's noise
_MARGIN = 1.1  # on the learned noise
_LEAST_NOISE = 0.4
_LEAST_ALIKE = 0.3
_LARGEST_JUMP = 6  # in variances: a step must add little to the noise
_RANGES = {"rate": (0, 1), "distance": (0, 1), "metric": (-np.inf, np.inf)}  # others: from 0 up


class Means(NamedTuple):
    """One cycle, for the channels of all runs."""

    records: Floats  # as many as would give this precision in the golden mix; 0 for no data
    value: Floats
    score: Floats
    noise: Floats  # the variance of a scalar's score
    alike: Floats  # the share of a rate's binomial variance that lies within its canaries


class Mix:
    def __init__(self, terms: Terms, pool: Pool) -> None:
        self._pool = pool
        self._usual = np.max([totals.records for totals in terms.golden], axis=0)
        self._whole = np.maximum(pool.total(self._usual), 1)
        self.known: Bools = pool.total(self._usual) > 0
        self.wobble: Floats = (pool.total(self._usual * terms.scalars.wobble) / self._whole).ravel()
        # Of the noise that the scales predict. The fewer the cells, the less sure a lower estimate.
        self._least_noise = _LEAST_NOISE + (1 - _LEAST_NOISE) / np.sqrt(pool.size)
        ranges = [_RANGES.get(unit_of(name), (0, np.inf)) for name in terms.layout.signatures]
        self._range = np.array(ranges)[pool.signature].T
        self._has_scalars = bool(terms.scalars.wobble.any())
        self._sums: Floats = np.sum(terms.golden, axis=0)
        # Per cell: the last mean score, its records, and the sum and number of the squared jumps.
        self._jumps = np.zeros((4, *self._usual.shape))
        self._jumps[2], self._jumps[3] = _PRIOR_CYCLES * terms.scalars.noise, _PRIOR_CYCLES
        for totals in terms.golden:
            self._learn_noise(totals)

    def means(self, totals: Totals) -> Means:
        present, records = totals.records > 0, np.maximum(totals.records, 1)
        weight = self._usual * present
        spread = weight * weight / records
        levels = np.stack(totals[1:]) / records
        covered, evened, *sums = self._pool.total(np.stack([weight, spread, *weight * levels]))
        coverage = np.where(covered > 0, covered / self._whole, 1)
        value, score = sums / (self._whole * coverage)
        if (covered < self._whole).any():
            so_far = self._sums[1:] / np.maximum(self._sums[0], 1)
            whole, part = self._pool.total(np.stack([self._usual * so_far, weight * so_far]))
            value, score = [value, score] + (whole - part / coverage) / self._whole
            value = np.clip(value, *self._range)
        # The stand-ins rest on estimates, so a cycle with gaps counts for less than its records.
        effective = coverage * covered**2 / np.where(covered > 0, evened, 1)
        noise = self._noise(spread) / (coverage**3 * self._whole**2)
        return Means(*(part.ravel() for part in (effective, value, score, noise, self._alike())))

    def _noise(self, weight: Floats) -> Floats:
        """The weighted sum of the cells' variances. No record lies over LIMIT deviations out."""
        if not self._has_scalars:
            return np.ones(self._whole.shape)
        reach = 1 + np.abs(self._sums[2]) / np.maximum(self._sums[0], 1) / LIMIT
        cells = np.stack([self._jumps[2] / self._jumps[3], reach**2])
        learned, least = self._pool.total(weight * cells)
        noise: Floats = np.maximum(_MARGIN * learned, self._least_noise * least)
        return noise

    def _alike(self) -> Floats:
        """From the cells' rates so far, with room for the error in them."""
        records = np.maximum(self._sums[0], 1)
        rate = np.clip(self._sums[1] / records, 0, 1)
        parts = self._usual * np.stack([rate, rate * (1 - rate), 2 / records])
        overall, within, error = self._pool.total(parts) / self._whole
        binomial = overall * (1 - overall)
        alike: Floats = np.clip((within + 1e-9) / (binomial + 1e-9) + error, _LEAST_ALIKE, 1)
        return alike

    def learn(self, totals: Totals, displaced: Bools) -> None:
        """Add a cycle to the cells' means, but for the cells of `displaced` channels."""
        self._learn_noise(totals)
        quiet = np.ones(self._usual.shape, bool)
        if displaced.any():
            runs, members = np.nonzero(np.repeat(displaced, self._pool.size, axis=1))
            quiet[runs, self._pool.cells[members]] = False
        self._sums += np.stack(totals) * quiet

    def _learn_noise(self, totals: Totals) -> None:
        """From the jumps between a cell's successive means, relative to what its scale predicts."""
        if not self._has_scalars:
            return
        last, last_records, squares, jumps = self._jumps
        records = totals.records
        mean = totals.score / np.maximum(records, 1)
        weight = records * last_records / np.maximum(records + last_records, 1)
        largest = _LARGEST_JUMP * np.maximum(squares / jumps, 1)
        squares += np.minimum(weight * (mean - last) ** 2, largest)
        jumps += weight > 0
        np.copyto(self._jumps[:2], [mean, records], where=records > 0)

    def state(self) -> State:
        return per_cell(self._pool.layout, cell_sums=self._sums, cell_jumps=self._jumps)
