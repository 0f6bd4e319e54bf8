"""The channels of the published models, and the cells that each one adds up.

A cell is one signature of one canary. Cells are numbered canary by canary.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from dedrift.baseline.finding import CANARY
from dedrift.baseline.groups import Groups
from dedrift.baseline.table import Layout
from dedrift.stats.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Pool:
    """Channels are in order of signature, and the suite comes before its families."""

    layout: Layout
    signature: Ints
    group: Ints
    scope: Ints
    starts: Ints  # of each channel's cells
    cells: Ints  # those of the first channel, then those of the second, and so on

    @classmethod
    def of(cls, layout: Layout, known: Bools) -> "Pool":
        """The suite and each family, for each signature with a cell that is `known`."""
        cells, groups = np.flatnonzero(known), Groups(layout)
        canary, signature = np.divmod(cells, len(layout.signatures))
        keys = (signature * groups.count + groups.of_canary[:CANARY, canary]).ravel()
        order = np.argsort(keys, kind="stable")
        channels, starts = np.unique(keys[order], return_index=True)
        signature, group = np.divmod(channels, groups.count)
        return cls(layout, signature, group, groups.scope[group], starts, np.tile(cells, 2)[order])

    def __len__(self) -> int:
        return len(self.group)

    @cached_property
    def by_signature(self) -> list[slice]:
        edges = np.flatnonzero(np.diff(self.signature, prepend=-1, append=-1)).tolist()
        return [slice(*pair) for pair in pairwise(edges)]

    def total(self, per_cell: Floats) -> Floats:
        """From cells to channels, on the last axis."""
        return np.add.reduceat(per_cell[..., self.cells], self.starts, axis=-1)

    def any_of_signature(self, flags: Bools) -> Bools:
        """From runs x channels to runs x signatures."""
        found = np.zeros((len(flags), len(self.layout.signatures)), bool)
        runs, channels = np.nonzero(flags)
        found[runs, self.signature[channels]] = True
        return found

    def place(self, channel: int) -> tuple[str, int]:
        """Its signature and its group."""
        return self.layout.signatures[self.signature[channel]], int(self.group[channel])
