"""What the wording of a report is made of. Every string is plain text, unless it says otherwise."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dedrift.records.cycle import Cycle
from dedrift.render import wording
from dedrift.stats.arrays import Floats
from dedrift.times import utc


@dataclass(frozen=True)
class Note:
    text: str
    step: str = ""  # our own words, never outside text: `backticks` in it mark commands


@dataclass(frozen=True)
class Grid:
    head: tuple[str, ...]
    rows: list[tuple[str, ...]]


def capitalised(phrase: str) -> str:
    return phrase[:1].upper() + phrase[1:]


def when(cycle: Cycle) -> str:
    """A short label for a cycle."""
    return wording.name(cycle.id) if cycle.ts is None else f"{utc(cycle.ts):%a %Y-%m-%d %H:%M}"


def binned(values: Floats, most: int) -> Floats:
    """Means over runs of cycles, along the last axis, so that at most so many are left."""
    starts = bin_starts(values.shape[-1], most)
    counts = np.add.reduceat(np.isfinite(values).astype(int), starts, axis=-1)
    sums = np.add.reduceat(np.nan_to_num(values), starts, axis=-1)
    means: Floats = sums / np.where(counts > 0, counts, np.nan)
    return means


def bin_starts(cycles: int, most: int) -> Sequence[int]:
    bins = min(cycles, most)
    return [number * cycles // bins for number in range(bins)]
