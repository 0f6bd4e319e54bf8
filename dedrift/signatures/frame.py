"""A cycle's signatures, computed once on arrival. Nothing in it depends on the baseline."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dedrift.signatures.traits.tally import Tally
from dedrift.stats.arrays import Floats, Ints

# Once glibc has freed a block of this size, it keeps as much at hand. Else it returns each cycle's
# arrays to the system, and fetching their pages again takes a sixth of an import or a replay.
np.empty(8 << 20, np.uint8)

REPLAYED = "replayed"  # every answer is known to come from a cache


class CanaryInfo(NamedTuple):
    id: str
    family: str
    version: str  # changes when the canary is edited; empty where the records cannot tell
    critical: bool
    answers_json: bool = False  # some answer of the cycle set out to be a JSON object or array
    calls: str = ""  # REPLAYED, or a digest of any ids or times, a space, and the answers' length
    ungraded: bool = False  # its judge failed on every answer


@dataclass(frozen=True)
class Frame:
    """One row per record. Indexes are -1, and values NaN, where the record has none."""

    canaries: tuple[CanaryInfo, ...]
    canary: Ints  # index into `canaries`
    names: tuple[str, ...]  # the signatures with any value, but for those that need a baseline
    values: Floats  # rows x names, in plain units
    sequences: tuple[tuple[str, ...], ...]  # the distinct sequences of tool names
    sequence: Ints  # index into `sequences`; a call that did not fail always has one
    vectors: NDArray[np.int8]  # embeddings of the distinct answers; only direction matters
    vector: Ints  # index into `vectors`
    notes: Mapping[str, Sequence[tuple[int, Any]]]  # by signature: rows, each with some JSON
    read_traits: Callable[[], Tally]  # most uses of a stored frame need none
    hour: int  # of its first record, since 1970

    @cached_property
    def traits(self) -> Tally:
        """Its canaries are indexes into `canaries`."""
        return self.read_traits()

    def column(self, name: str) -> Floats:
        if name not in self.names:
            return np.full(len(self.canary), np.nan)
        return self.values[:, self.names.index(name)]
