"""What the words of a report are made of.

Every string is plain text, which each format escapes. In a sentence, `backticks` mark a command or
a field's name.
"""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from dedrift.render import wording
from dedrift.stats.arrays import Floats
from dedrift.text import listed

Grid = list[tuple[str, ...]]
"""A table: its head, then its rows."""

CODE = re.compile(r"(?<!\S)`([^`]+)`(?=[,.:;]?(?!\S))")


def capitalised(phrase: str) -> str:
    return phrase[:1].upper() + phrase[1:]


def names(every: Iterable[str], most: int = 5) -> str:
    return listed(map(wording.name, every), most)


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
