"""Windows with some evidence of a change, each on one lane and one group, for the rules to judge.

Each canary is compared with its own earlier answers, so canaries may come and go. A fall is turned
into a rise. Series have blocks on the first axis, and windows on the last.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np
from typing_extensions import Self

from dedrift.engines.anytime.lanes import FALL, Lanes
from dedrift.engines.anytime.memory import Memory
from dedrift.stats.arrays import Bools, Floats, Ints
from dedrift.stats.wobble import Blocks, Wobble, beyond_wobble

TRIALS, SUM, VALUE = range(3)  # a block's sums. A number's SUM is of its standard scores.
_TINY = 1e-12


def _over(part: Floats, whole: Floats) -> Floats:
    ratio: Floats = part / np.maximum(whole, _TINY)
    return ratio


class View(NamedTuple):
    """The past of some lanes. Its sums are blocks x (trials, sum, value) x canaries x lanes."""

    memory: Memory
    lanes: Lanes
    counts: Bools  # scopes x canaries x lanes: which canaries count in a group of that scope
    tested: Bools  # groups x lanes
    log_weight: Floats  # per block, of the window that begins with it
    wordiness: Callable[[], Floats]  # the answers, and their words, as blocks x canaries

    def split(self) -> tuple[Ints, Floats, Floats]:
        """The first blocks of the windows to test, their sums, and the sums of all blocks."""
        first = np.flatnonzero(self.log_weight > -np.inf)
        return first, *self.memory.since(first)

    def by_group(self, per_cell: Floats, lanes: Ints | slice = slice(None)) -> Floats:
        """From canaries to groups, on the last axis but one."""
        groups, counts = self.lanes.groups, self.counts[:, :, lanes]
        if counts.all():
            return groups.total(per_cell, axis=-2)
        each = [groups.total(per_cell * counted, axis=-2) for counted in counts]
        return np.choose(groups.scope[:, None], each)


@dataclass(frozen=True)
class Windows(ABC):
    is_rate: ClassVar[bool]

    view: View
    side: Ints
    first: Ints  # the window's first block
    group: Ints
    lane: Ints
    evidence: Floats  # in logs, with no allowance for wobble

    def __len__(self) -> int:
        return len(self.lane)

    def only(self, kept: Bools | Ints) -> Self:
        names = "side", "first", "group", "lane", "evidence"
        return replace(self, **{name: getattr(self, name)[kept] for name in names})

    @property
    def scope(self) -> Ints:
        return self.view.lanes.groups.scope[self.group]

    @property
    def threshold(self) -> Floats:
        """The log evidence at which it would be rejected by itself."""
        budget = self.view.lanes.log_budget[self.side, self.group, self.lane]
        threshold: Floats = -budget - self.view.log_weight[self.first]
        return threshold

    @cached_property
    def late(self) -> Bools:
        return np.arange(len(self.view.memory.start))[:, None] >= self.first

    @property
    def cycles(self) -> Ints:
        """In the window, where a retest counts as one."""
        memory = self.view.memory
        cycles: Ints = memory.end[-1] - memory.start[self.first] + memory.retests
        return cycles

    # A member is one canary of one window. Those with no answers on one side have no weight.

    @cached_property
    def members(self) -> tuple[Ints, Ints]:
        """Each member's window and canary."""
        return self.view.lanes.groups.pairs(self.group)

    def total(self, per_member: Floats) -> Floats:
        starts = np.searchsorted(self.members[0], np.arange(len(self)))
        return np.add.reduceat(per_member, starts, axis=-1, dtype=float)

    @cached_property
    def sums(self) -> Floats:
        """(trials, sum, value) x blocks x members."""
        (window, canary), view = self.members, self.view
        sums = view.memory.sums[:, :, canary, self.lane[window]].swapaxes(0, 1).astype(float)
        sums *= view.counts[self.scope[window], canary, self.lane[window]]
        return self.turned(sums, self.side[window] == FALL)

    @cached_property
    def sides(self) -> tuple[Floats, Floats]:
        """The members' sums before the window, and in it."""
        late = (self.sums * self.late[:, self.members[0]]).sum(axis=1)
        return self.sums.sum(axis=1) - late, late

    @cached_property
    def present(self) -> Bools:
        early, late = self.sides
        present: Bools = (early[TRIALS] > 0) & (late[TRIALS] > 0)
        return present

    @cached_property
    def quiet(self) -> Floats:
        """The members' means before the window."""
        early = self.sides[0]
        return _over(early, early[TRIALS])

    def means(self, weight: Floats) -> tuple[Floats, Floats]:
        """The value before the window and in it, for the window's mix of canaries."""
        late = self.sides[1] * weight
        trials = np.maximum(self.total(late[TRIALS]), _TINY)
        return self.total(late[TRIALS] * self.quiet[-1]) / trials, self.total(late[-1]) / trials

    @cached_property
    def residuals(self) -> Floats:
        """Blocks x members: how far the weighted sum lies above its quiet level."""
        residuals: Floats = self.weight * (self.sums[SUM] - self.sums[TRIALS] * self.quiet[SUM])
        return residuals

    @cached_property
    def excess(self) -> Floats:
        return self.total(self.residuals)

    @cached_property
    def mass(self) -> Floats:
        return self.total(self.weight * self.sums[TRIALS])

    @cached_property
    def moves(self) -> Floats:
        return _over(self.excess, self.mass)

    @cached_property
    def move(self) -> Floats:
        """Of the whole window."""
        return _over((self.excess * self.late).sum(axis=0), (self.mass * self.late).sum(axis=0))

    @cached_property
    def noise(self) -> Floats:
        """The variance of each block's level, from sampling."""
        squares = self.total(self.weight**2 * self.sums[TRIALS] * self.answer_noise)
        return np.where(self.mass > 0, squares / np.maximum(self.mass, _TINY) ** 2, 1.0)

    @cached_property
    def bad_cycles(self) -> Floats:
        """How many blocks carry the change: k equal ones count as k, and unequal ones as fewer."""
        excess = self.excess * self.late
        return _over(np.maximum(excess.sum(axis=0), 0) ** 2, (excess**2).sum(axis=0))

    @cached_property
    def spacing(self) -> Floats:
        """The cycles for each bad one: over 1 where the window varies far more than its past."""
        variances = []
        for part, centre in ((self.late, self.move), (~self.late, 0)):
            mass = self.mass * part
            squares = (mass * (self.moves - centre) ** 2).sum(axis=0)
            variances.append(_over(squares, mass.sum(axis=0)))
        usual = np.maximum(variances[1], (self.noise * (self.mass > 0))[-1] * self.noise_scale)
        spacing: Floats = 1 + np.maximum(variances[0] - 4 * usual, 0) / (self.move**2 + _TINY)
        return spacing

    def after_wobble(self, kinds: tuple[Wobble, ...]) -> tuple[Floats, Floats]:
        """The evidence that is left, and the deviation of the earlier cycles' wobble."""
        old, new = self.level(0 * self.move), self.level(self.move)
        unit = np.where(self.late, self.unit(new), self.unit(old))
        series = Blocks(self.level(self.moves), self.noise, self.mass, unit, self.late)
        shift, memory = (new - old) / self.unit((old + new) / 2), self.view.memory
        left, sigma = beyond_wobble(self.evidence, shift, series, memory.start, memory.end, kinds)
        return left, sigma * self.unit(old)

    def onsets(self, plausible: float = 3.0) -> Ints:
        """The likeliest first cycle, and the earliest and latest within this log likelihood."""
        memory, each = self.view.memory, (self.excess, self.mass, self.noise * self.mass**2)
        late = np.cumsum(np.stack(each)[:, ::-1], axis=1)[:, ::-1]
        (old, before), (new, after) = (
            (self.level(_over(excess, mass)), (noise + 1) / (mass**2 + _TINY))
            for excess, mass, noise in (late[:, :1] - late, late)
        )
        fit = np.maximum(new - old, 0) ** 2 / (2 * (before + after))
        fit = np.where((memory.start >= 0)[:, None] & (self.mass > 0), fit, -np.inf)
        near = fit >= fit.max(axis=0) - plausible
        earliest = np.maximum(
            near.argmax(axis=0) - (memory.end - memory.start > 1)[near.argmax(0)], 0
        )
        latest = len(near) - 1 - near[::-1].argmax(axis=0)
        latest += (memory.end - memory.start > 1)[latest]
        return np.maximum(memory.start[[fit.argmax(axis=0), earliest, latest]], 0)

    @property
    @abstractmethod
    def quiet_noise(self) -> Floats:
        """The variance of one answer before the window, on the scale of `moves`."""

    @property
    def value_scale(self) -> Floats:
        """From the scale of `moves` to that of the values."""
        return np.ones(len(self))

    @abstractmethod
    def plain(self, values: Floats) -> Floats:
        """Values as they were before a fall was turned."""

    @staticmethod
    @abstractmethod
    def turned(sums: Floats, falls: Bools | bool) -> Floats:
        """The sums, which are on the first axis, with a fall made into a rise."""

    @property
    @abstractmethod
    def weight(self) -> Floats:
        """Of each member's answers."""

    @property
    @abstractmethod
    def answer_noise(self) -> Floats | float:
        """The variance of one answer of each member, on the scale of `level`."""

    @property
    @abstractmethod
    def noise_scale(self) -> Floats | float:
        """From that scale to the scale of `moves`, for a variance."""

    @abstractmethod
    def level(self, move: Floats) -> Floats:
        """A move from the quiet level, on the scale where noise and wobble are added."""

    @abstractmethod
    def unit(self, level: Floats) -> Floats:
        """Of wobble, at this level."""

    @abstractmethod
    def exact(self) -> Floats:
        """The evidence that decides, of which `evidence` may be only a bound."""
