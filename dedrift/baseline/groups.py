"""The sets of canaries that are tested together, in the one numbering of both engines."""

import numpy as np
from numpy.typing import ArrayLike

from dedrift.baseline.finding import CANARY, FAMILY, SCOPES, Scope
from dedrift.baseline.table import Layout
from dedrift.stats.arrays import Bools, Floats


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
        sizes = self.total(np.ones(self.canaries))
        # A family that is the whole suite, or a group that is one canary, would be tested twice.
        self.distinct = (self.scope == CANARY) | (sizes > 1)
        self.distinct[self.scope == FAMILY] &= sizes[self.scope == FAMILY] < self.canaries

    def total(self, per_canary: ArrayLike) -> Floats:
        """Per group, the sum over its canaries, which are on the first axis."""
        per_canary = np.asarray(per_canary)
        per_family = np.zeros((len(self._layout.families), *per_canary.shape[1:]))
        np.add.at(per_family, self._layout.family_of, per_canary)
        return np.concatenate([per_family.sum(axis=0, keepdims=True), per_family, per_canary])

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
