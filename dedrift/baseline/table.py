"""What both engines read: cycles laid out on the canaries and signatures of the baseline."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dedrift.signatures.registry import is_logarithmic, to_scale
from dedrift.signatures.traits.tally import NO_TRAITS, Tally
from dedrift.stats.arrays import Bools, Floats, Ints

_LARGEST = 1e100  # a user's metric may be any number, and its square must stay finite


@dataclass(frozen=True)
class Layout:
    canaries: tuple[str, ...]
    families: tuple[str, ...]
    family_of: Ints  # per canary, an index into `families`
    signatures: tuple[str, ...]
    watches: Callable[[str], bool] | None = None  # whether a trait is tested, where there are any

    @cached_property
    def logarithmic(self) -> Bools:
        return np.array([is_logarithmic(name) for name in self.signatures], dtype=bool)

    def scaled(self, values: Floats) -> Floats:
        """Plain values, with signatures on the last axis, on the scales where they are averaged."""
        scaled = values.astype(float)
        scaled[..., self.logarithmic] = np.log1p(scaled[..., self.logarithmic])
        return scaled

    def values_of(self, table: "Table", signature: str, trait: str = "") -> Floats:
        """Per row, on its scale. Each row has its canary's share of a trait."""
        if trait and self.watches and self.watches(trait):
            answers, count = table.traits.split(trait, len(self.canaries))
            shares: Floats = (count / np.where(answers > 0, answers, np.nan))[table.canary]
            return shares
        if signature not in self.signatures:
            return np.full(len(table.canary), np.nan)
        values = table.values[:, self.signatures.index(signature)]
        return to_scale(signature, values.clip(-_LARGEST, _LARGEST))

    def totals(self, canary: Ints, values: Floats) -> tuple[Floats, Floats]:
        """Per canary and signature: the number of values that are not missing, and their sum."""
        shape = len(self.canaries), len(self.signatures)
        present = ~np.isnan(values)
        cells = (canary[:, None] * shape[1] + np.arange(shape[1]))[present]
        size = shape[0] * shape[1]
        counts = np.bincount(cells, minlength=size).astype(float)
        sums = np.bincount(cells, values[present], minlength=size).astype(float)
        return counts.reshape(shape), sums.reshape(shape)


@dataclass(frozen=True)
class Table:
    """One cycle, a row per record. Any canary may be absent, and any value NaN for missing."""

    cycle: str
    canary: Ints  # index into the layout's canaries
    values: Floats  # rows x the layout's signatures, in plain units; rates are 0 or 1
    read_traits: Callable[[], Tally] = lambda: NO_TRAITS

    @cached_property
    def traits(self) -> Tally:
        return self.read_traits()


@dataclass(frozen=True)
class Golden:
    """The baseline's cycles, oldest first.

    A canary that joined later, or a signature whose change was accepted, has its golden values in
    other cycles than the rest, and is missing from the others. Distances leave their own cycle out.
    """

    layout: Layout
    tables: tuple[Table, ...]
