"""The channels that are bet on, and the cells that each one adds up.

A cell is one signature of one canary. Cells are numbered canary by canary.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from dedrift.baseline.finding import CANARY, FAMILY, SCOPES, SUITE, Channel, Scope
from dedrift.baseline.groups import Groups
from dedrift.baseline.table import Layout
from dedrift.stats.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Pool:
    """Channels are in order of signature, and widest first within one."""

    layout: Layout
    groups: Groups
    group: Ints
    size: Ints  # how many cells each channel has
    cells: Ints  # those of the first channel, then those of the second, and so on

    @classmethod
    def of(
        cls, layout: Layout, known: Bools, apart: Bools | None = None, late: Bools | None = None
    ) -> "Pool":
        """Every channel with a cell that is `known`. Those `apart` join no family and no suite.

        Nor do `late` ones change the mix of a group that has a history without them.
        """
        cells = np.flatnonzero(known)
        canary, signature = np.divmod(cells, len(layout.signatures))
        groups = Groups(layout)
        keys = (signature * groups.count + groups.of_canary[:, canary]).ravel()
        members = np.tile(cells, len(SCOPES))
        narrow = groups.scope[keys % groups.count] == CANARY
        kept = np.ones(len(keys), bool) if apart is None else narrow | ~apart[members]
        if late is not None:
            kept &= ~late[members] | (np.bincount(keys, kept & ~late[members])[keys] < 2)
        keys, members = keys[kept], members[kept]
        channels, size = np.unique(keys, return_counts=True)
        members = members[np.argsort(keys, kind="stable")]
        return cls(layout, groups, channels % groups.count, size, members)

    @cached_property
    def scope(self) -> Ints:
        return self.groups.scope[self.group]

    def __len__(self) -> int:
        return len(self.group)

    def only(self, kept: Bools) -> "Pool":
        cells = self.cells[np.repeat(kept, self.size)]
        return Pool(self.layout, self.groups, self.group[kept], self.size[kept], cells)

    def distinct(self) -> "Pool":
        """Without the channels that repeat another: lone canaries' groups, and a lone family."""
        families = np.bincount(self.suite, self.scope == FAMILY)[self.suite]
        repeats_suite = (self.scope == FAMILY) & (families == 1)
        return self.only((self.scope == CANARY) | ((self.size > 1) & ~repeats_suite))

    @cached_property
    def _starts(self) -> Ints:
        return np.cumsum(self.size) - self.size

    @cached_property
    def signature(self) -> Ints:
        return self.cells[self._starts] % len(self.layout.signatures)

    @cached_property
    def by_signature(self) -> list[slice]:
        edges = np.flatnonzero(np.diff(self.signature, prepend=-1, append=-1)).tolist()
        return [slice(*pair) for pair in pairwise(edges)]

    @cached_property
    def suite(self) -> Ints:
        """For each channel, that of its signature across the suite, or itself if there is none."""
        first = np.searchsorted(self.signature, self.signature)
        return np.where(self.scope[first] == SUITE, first, np.arange(len(self)))

    @property
    def is_lone(self) -> Bools:
        """The channels of canaries that have their family to themselves."""
        family = self.layout.family_of
        lone = np.bincount(family)[family[self.cells[self._starts] // len(self.layout.signatures)]]
        is_lone: Bools = (self.scope == CANARY) & (lone == 1)
        return is_lone

    def total(self, per_cell: Floats) -> Floats:
        """From cells to channels, on the last axis."""
        return np.add.reduceat(per_cell[..., self.cells], self._starts, axis=-1)

    def any_of_signature(self, flags: Bools) -> Bools:
        """From runs x channels to runs x signatures."""
        found = np.zeros((len(flags), len(self.layout.signatures)), bool)
        runs, channels = np.nonzero(flags)
        found[runs, self.signature[channels]] = True
        return found

    def named(self, signature: int, group: int) -> tuple[Scope, Channel]:
        scope, family, canary = self.groups.named(group)
        return scope, (self.layout.signatures[signature], family, canary)
