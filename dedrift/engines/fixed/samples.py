"""One signature's values over some cycles, and the views of them that are tested."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from dedrift.baseline.table import Layout, Table
from dedrift.stats.arrays import Floats, Ints
from dedrift.stats.stratified import quantiles

Aspect = Literal["level", "spread", "tail"]

_FEWEST_FOR_SHAPE = 3


class Moments(NamedTuple):
    size: Floats
    mean: Floats  # 0 where the size is
    squares: Floats  # summed about the mean

    @classmethod
    def of(cls, cell: Ints, values: Floats, cells: int) -> "Moments":
        count = np.bincount(cell, minlength=cells).astype(float)
        mean = np.bincount(cell, values, cells) / np.maximum(count, 1)
        return cls(count, mean, np.bincount(cell, (values - mean[cell]) ** 2, cells).astype(float))


@dataclass(frozen=True)
class Sample:
    """The values that are not missing, on the scale where they are averaged."""

    cycle: Ints
    canary: Ints
    values: Floats
    cycles: int
    canaries: int

    @property
    def cell(self) -> Ints:
        """Each value's place in a flattened table of canaries x cycles."""
        return self.canary * self.cycles + self.cycle

    @cached_property
    def moments(self) -> Moments:
        """Per canary."""
        return Moments.of(self.canary, self.values, self.canaries)

    def view(self, aspect: Aspect) -> "Sample":
        """The values whose rise is a rise in that aspect."""
        return self if aspect == "level" else self._shapes[aspect]

    @cached_property
    def _shapes(self) -> dict[Aspect, "Sample"]:
        """About the canary's median in that cycle, so that no change of level alters them."""
        cell = self.cell
        kept = np.bincount(cell)[cell] >= _FEWEST_FOR_SHAPE
        cell, values = cell[kept], self.values[kept]
        medians = quantiles(cell, values, 0.5, self.cycles * self.canaries)
        residuals = values - medians[cell]
        # Rounding keeps the ties that subtraction would break in the last digit.
        step = np.abs(residuals).max(initial=0) * 1e-9 or 1.0
        residuals = np.round(residuals / step) * step
        spread = replace(
            self, cycle=self.cycle[kept], canary=self.canary[kept], values=abs(residuals)
        )
        return {"spread": spread, "tail": replace(spread, values=np.maximum(residuals, 0))}


class Window:
    """Several cycles, read one signature at a time."""

    def __init__(self, tables: Sequence[Table], layout: Layout) -> None:
        self._layout = layout
        self._count = len(tables)
        self._cycle = np.repeat(np.arange(len(tables)), [len(table.canary) for table in tables])
        self._canary = np.concatenate([table.canary for table in tables]).astype(int)
        self._tables = tables

    def sample(self, signature: str, trait: str = "") -> Sample:
        columns = [self._layout.values_of(table, signature, trait) for table in self._tables]
        values = np.concatenate(columns, dtype=float)
        present = ~np.isnan(values)
        scaled = values[present]
        canaries = len(self._layout.canaries)
        return Sample(self._cycle[present], self._canary[present], scaled, self._count, canaries)


class Yardstick(NamedTuple):
    name: Literal["golden", "rolling"]
    cycles: Window
    contrast: Floats  # the weight of every cycle in the current mean minus the reference's
