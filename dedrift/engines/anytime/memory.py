"""What the engine remembers: sums over blocks of cycles, fine at both ends and coarse between.

The blocks depend on the number of cycles alone, never on the answers. A window is the blocks from
one of them to the newest, so there are windows of every scale, and their number is bounded.
"""

from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dedrift.engines.anytime.tuning import LENGTH_SCALE, MOST_RETESTS, ONSET_SCALE, RETESTS_SHARE
from dedrift.stats.arrays import Bools, Floats, Ints


class Grain(NamedTuple):
    golden: int  # blocks, of which all but the oldest are one cycle
    first: tuple[int, ...]  # the cycles at which a block always begins
    each: int  # blocks of each size, and twice as many single cycles
    largest: int  # size; older blocks become one

    def size_at(self, age: Ints) -> Ints:
        """The size of the blocks that began so many cycles ago."""
        doublings = np.ceil(np.log2(np.maximum(age / (2 * self.each), 1)))
        size: Ints = np.left_shift(1, doublings.astype(int))
        return size

    def begins(self, start: Ints, now: int) -> Bools:
        """Whether a block still begins at these cycles. Once false, it stays so."""
        size = self.size_at(now + 1 - start)
        aligned = (start % size == 0) & (size <= self.largest)
        begins: Bools = aligned | (start <= 0) | np.isin(start, self.first)
        return begins

    def log_weights(self, start: Ints, end: Ints) -> Floats:
        """Each window's part of the budget, now. Over all cycles and windows they sum to under 1.

        Only some lengths are tested, and each has its share. Among the windows of one length, each
        has the prior chance of an onset in its first block, and those blocks never overlap.
        """
        length = end[-1] - start
        size = self.size_at(length)
        place = self.each * np.log2(size) + length // size - 1
        of_length = LENGTH_SCALE / (LENGTH_SCALE + place) / (LENGTH_SCALE + place + 1)
        later = (1 + np.maximum([start, end], 0) / ONSET_SCALE) ** -0.5
        tested = (start >= 0) & (length % size == 0)
        weights: Floats = np.log(
            of_length * (later[0] - later[1]), where=tested, out=np.full(len(end), -np.inf)
        )
        return weights


_SPARE_BLOCKS = 4
FINE = Grain(5, (*range(8), 8, 10, 12, 14, 16, 20, 24, 32, 48, 64, 128), 6, 64)
COARSE = Grain(3, (0, 1, 2, 4, 6, 8, 12, 16), 4, 16)


@dataclass
class Memory:
    """`sums` has the blocks on its first axis. Golden blocks have cycles below 0."""

    grain: Grain
    start: Ints
    end: Ints
    sums: NDArray[Any]
    _rows: NDArray[Any] = field(
        default_factory=lambda: np.zeros(0), repr=False
    )  # with room to grow

    @classmethod
    def of(cls, grain: Grain, golden: NDArray[Any], cycles: int, gap: int = 0) -> "Memory":
        """From golden blocks that hold so many cycles, and ended `gap` cycles before cycle 0."""
        end = np.arange(1 - grain.golden, 1) - gap
        return cls(grain, np.append(min(-cycles - gap, end[0] - 1), end[:-1]), end, golden)

    def add(self, cycle: int, sums: NDArray[Any]) -> None:
        merged = np.flatnonzero(~self.grain.begins(self.start, cycle))
        for block in merged[::-1]:
            self.sums[block - 1] += self.sums[block]
            self.end[block - 1] = self.end[block]
        kept = np.delete(np.arange(len(self.start)), merged)
        self.start = np.append(self.start[kept], cycle)
        self.end = np.append(self.end[kept], cycle + 1)
        if len(self._rows) <= len(kept) or self.sums.base is not self._rows:
            self._rows = np.zeros((len(self.sums) + _SPARE_BLOCKS, *sums.shape), self.sums.dtype)
            self._rows[: len(self.sums)] = self.sums
        for place, block in enumerate(kept.tolist()):
            if place != block:
                self._rows[place] = self._rows[block]
        self._rows[len(kept)] = sums
        self.sums = self._rows[: len(kept) + 1]

    def since(self, first: Ints) -> tuple[Floats, Floats]:
        """The sums from each of these blocks on, which are in order, and the sums of all."""
        edges = [0, *first.tolist(), len(self.sums)]
        late = np.zeros((len(first) + 2, *self.sums.shape[1:]))
        for n, (start, end) in reversed(list(enumerate(pairwise(edges)))):
            np.add(
                late[n + 1], self.sums[start:end].sum(axis=0, dtype=self.sums.dtype), out=late[n]
            )
        return late[1:-1], late[0]

    def with_retest(self, sums: NDArray[Any]) -> "Memory":
        """A copy with one more block, which shares the newest cycle."""
        start, end = (np.append(edge, edge[-1]) for edge in (self.start, self.end))
        return replace(self, start=start, end=end, sums=np.concatenate([self.sums, sums[None]]))

    @property
    def retests(self) -> int:
        return int((self.start == self.start[-1]).sum()) - 1


def log_weights(memory: Memory) -> Floats:
    """The windows that end in a retest have a part of the budget to themselves."""
    blocks = len(memory.start) - memory.retests
    weights = memory.grain.log_weights(memory.start[:blocks], memory.end[:blocks])
    share = RETESTS_SHARE / MOST_RETESTS if memory.retests else 1 - RETESTS_SHARE
    return np.append(weights + np.log(share), np.full(memory.retests, -np.inf))
