"""What is tested. A lane is one signature or trait, of one agent, on each of its canaries."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dedrift.baseline.groups import Groups
from dedrift.engines.anytime.tuning import SCOPE_SHARES, WORSE_SHARE
from dedrift.signatures.registry import entry_of
from dedrift.signatures.signature import Signature
from dedrift.signatures.traits.trait import Trait
from dedrift.stats.arrays import Bools, Floats

FALL = 1  # a side, as is 0 for a rise
DIRECTIONS = ("up", "down")


class Lane(NamedTuple):
    signature: str
    trait: str = ""
    run: int = 0  # simulations watch many agents at once,
    column: int = 0  # and may give one agent the same signature twice

    @property
    def entry(self) -> Signature:
        return entry_of(self.signature, self.trait)

    @property
    def topic(self) -> "Lane":
        """Lanes of one topic tell of one change, so an alert on one stands for them all."""
        return self._replace(trait=Trait.of(self.trait).topic) if self.trait else self


class Lanes:
    """`budget` is each lane's part of `alpha`. Arrays have sides first, and lanes last."""

    def __init__(self, lanes: Sequence[Lane], budget: Floats, groups: Groups) -> None:
        self.all, self.groups, self.budget = lanes, groups, budget
        self.are_traits = np.bool_(any(lane.trait for lane in lanes[:1]))
        self.entries = [lane.entry for lane in lanes]

    def __len__(self) -> int:
        return len(self.all)

    @cached_property
    def _topics(self) -> dict[Lane, list[int]]:
        topics: dict[Lane, list[int]] = {}
        for place, lane in enumerate(self.all):
            topics.setdefault(lane.topic, []).append(place)
        return topics

    def of_topic(self, lane: Lane) -> list[int]:
        return self._topics.get(lane.topic, [])

    def _sides(self, directions: Sequence[str | None]) -> Bools:
        return np.array(
            [[given == side for given in directions] for side in DIRECTIONS], bool
        ).reshape(2, -1)

    @cached_property
    def worse(self) -> Bools:
        return self._sides([entry.worse for entry in self.entries])

    @cached_property
    def grave(self) -> Bools:
        return self._sides([entry.grave for entry in self.entries])

    @cached_property
    def of_style(self) -> Bools:
        styles = (Trait.of(lane.trait).entry.base == "prose" for lane in self.all if lane.trait)
        return np.fromiter(styles, bool) if self.are_traits else np.zeros(len(self), bool)

    @cached_property
    def operational(self) -> Bools:
        return np.array([entry.operational for entry in self.entries], bool)

    @cached_property
    def log_budget(self) -> Floats:
        """Sides x groups x lanes, and minus infinity for what is not tested."""
        only = self._sides([entry.only for entry in self.entries])
        sides = 0.5 + (WORSE_SHARE - 0.5) * (1.0 * self.worse - self.worse[::-1])
        sides = np.where(only.any(axis=0), only, sides)
        with np.errstate(divide="ignore"):
            return np.log(sides[:, None] * group_shares(self.groups)[:, None] * self.budget)


def group_shares(groups: Groups) -> Floats:
    """The budget is divided among the scopes, and evenly within each."""
    peers = np.bincount(groups.scope, groups.distinct)[groups.scope]
    shares = groups.distinct * np.array(SCOPE_SHARES)[groups.scope] / np.maximum(peers, 1)
    normalised: Floats = shares / float(shares.sum())
    return normalised
