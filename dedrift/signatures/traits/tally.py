"""How many of each canary's answers in one cycle had each trait."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from dedrift.signatures.traits.trait import Trait
from dedrift.stats.arrays import Bools, Floats, Ints


class Tally(NamedTuple):
    """A cell is one trait of one canary. One that is there several times adds up."""

    names: Sequence[str]
    trait: Ints  # per cell, an index into `names`
    canary: Ints
    count: Ints  # type: ignore[assignment]

    def only(self, cells: Bools | Ints) -> "Tally":
        return Tally(self.names, self.trait[cells], self.canary[cells], self.count[cells])

    def cells(self) -> Iterator[tuple[str, int, int]]:
        """Each with its trait's name, its canary and its count."""
        names = map(self.names.__getitem__, self.trait.tolist())
        return zip(names, self.canary.tolist(), self.count.tolist(), strict=True)

    def joined(self, other: "Tally") -> "Tally":
        """With the cells of other traits."""
        cells = other.trait + len(self.names), other.canary, other.count
        return Tally([*self.names, *other.names], *map(np.append, self[1:], cells))

    def counts(self, name: str, canaries: int) -> Floats:
        """Per canary."""
        cells = self.trait == (self.names.index(name) if name in self.names else -1)
        return np.bincount(self.canary[cells], self.count[cells], canaries).astype(float)

    def split(self, name: str, canaries: int) -> Floats:
        """Per canary, the answers that could have had a trait, and those that had it."""
        return np.array([self.counts(each, canaries) for each in (Trait.of(name).base, name)])


NO_TRAITS = Tally((), *np.zeros((3, 0), int))
