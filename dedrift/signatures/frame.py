"""A cycle's signatures, computed once on arrival. Nothing in it depends on the baseline."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dedrift.stats.arrays import Floats, Ints


class CanaryInfo(NamedTuple):
    id: str
    family: str
    version: str  # changes when the canary is edited; empty where the records cannot tell
    critical: bool
    answers_json: bool = False  # some answer of the cycle set out to be a JSON object or array


@dataclass(frozen=True)
class Frame:
    """One row per record. Indexes are -1, and values NaN, where the record has none."""

    canaries: tuple[CanaryInfo, ...]
    canary: Ints  # index into `canaries`
    names: tuple[str, ...]  # the signatures with any value, but for tools and distances
    values: Floats  # rows x names, in plain units
    sequences: tuple[tuple[str, ...], ...]  # the distinct sequences of tool names
    sequence: Ints  # index into `sequences`; a call that did not fail always has one
    vectors: NDArray[np.int8]  # embeddings of the distinct answers; only direction matters
    vector: Ints  # index into `vectors`

    def column(self, name: str) -> Floats:
        if name not in self.names:
            return np.full(len(self.canary), np.nan)
        return self.values[:, self.names.index(name)]
