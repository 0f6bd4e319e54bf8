"""The sets of canaries that are tested together, in the one numbering of both engines."""

import numpy as np
from numpy.typing import ArrayLike

from dedrift.baseline.finding import CANARY, FAMILY, SCOPES, Scope
from dedrift.baseline.table import Layout
from dedrift.stats.arrays import Bools, Floats, Ints


class Groups:
    """The suite, then each family, then each canary, numbered in that order.

    The suite's number as a scope is also its number as a group.
    """

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self.canaries, families = len(layout.canaries), len(layout.families)
        self.count = 1 + families + self.canaries
        self.scope = np.repeat(np.arange(len(SCOPES)), [1, families, self.canaries])
        own = np.arange(1 + families, self.count)
        self.of_canary = np.stack([np.zeros_like(own), 1 + layout.family_of, own])
        self._order = np.argsort(layout.family_of, kind="stable")
        self._starts = np.searchsorted(layout.family_of[self._order], np.arange(families))
        self.sizes = sizes = self.total(np.ones(self.canaries)).astype(int)
        # A family that is the whole suite, or a group that is one canary, would be tested twice.
        self.distinct = (self.scope == CANARY) | (sizes > 1)
        self.distinct[self.scope == FAMILY] &= sizes[self.scope == FAMILY] < self.canaries

    def total(self, per_canary: ArrayLike, axis: int = 0) -> Floats:
        """Per group, the sum over its canaries."""
        per_canary = np.asarray(per_canary)
        by_family = per_canary.take(self._order, axis)
        per_family = np.add.reduceat(by_family, self._starts, axis, dtype=float)
        return np.concatenate([per_family.sum(axis, keepdims=True), per_family, per_canary], axis)

    def pairs(self, groups: Ints) -> tuple[Ints, Ints]:
        """For each canary of each of these groups: the group's place among them, and itself."""
        sizes = self.sizes[groups]
        place = np.repeat(np.arange(len(groups)), sizes)
        within = np.arange(len(place)) - (np.cumsum(sizes) - sizes)[place]
        listed = np.concatenate([np.arange(self.canaries), self._order, np.arange(self.canaries)])
        return place, listed[(np.cumsum(self.sizes) - self.sizes)[groups][place] + within]

    def around(self, groups: Ints) -> Ints:
        """Scopes x these groups: the group of that scope that holds its first canary."""
        first = np.concatenate([[0], self._order[self._starts], np.arange(self.canaries)])
        return self.of_canary[:, first[groups]]

    def members(self, group: int) -> Bools:
        members: Bools = self.of_canary[self.scope[group]] == group
        return members

    def named(self, group: int) -> tuple[Scope, str | None, str | None]:
        """The group's scope, family and canary."""
        layout, scope = self._layout, SCOPES[self.scope[group]]
        if scope == "suite":
            return scope, None, None
        if scope == "family":
            return scope, layout.families[group - 1], None
        canary = group - 1 - len(layout.families)
        return scope, layout.families[layout.family_of[canary]], layout.canaries[canary]
