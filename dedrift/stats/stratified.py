"""Exact two-sample rank tests within strata.

Values are ranked within their stratum and the ranks rounded to a few whole scores. If the two
samples are exchangeable within each stratum, the second sample's scores are a draw without
replacement. The distribution of their sum is counted out, ties and all, and convolved over strata.

On 0/1 data this is Fisher's exact test for one stratum, the exact Cochran-Mantel-Haenszel test for
several, and McNemar's exact test for pairs. On other data it is van Elteren's test, made exact.
"""

from collections import Counter
from collections.abc import Callable
from functools import lru_cache
from math import comb

import numpy as np

from dedrift.stats.arrays import Bools, Floats, Ints

Scoring = Callable[[Floats], Ints]

SMALLEST_P = 1e-12  # safely above the rounding error of the Fourier transform
_LEVELS = 16
_BLOCK = 12  # counting takes cubic time in the smaller sample, so larger strata are dealt out


def rank_scores(ranks: Floats) -> Ints:
    """Scores that rise evenly with the rank."""
    return (ranks * _LEVELS).astype(int)


def tail_scores(ranks: Floats) -> Ints:
    """1 for the top eighth, 2 for the top sixteenth, 3 for the top thirty-second, else 0."""
    return np.searchsorted([7 / 8, 15 / 16, 31 / 32], ranks, side="right")


def quantiles(group: Ints, values: Floats, level: float, groups: int) -> Floats:
    """The linearly interpolated quantile of each group, and 0 for an empty one."""
    ordered = values[np.lexsort((values, group))]
    sizes = np.bincount(group, minlength=groups)
    filled = sizes > 0
    start = (np.cumsum(sizes) - sizes)[filled]
    whole, part = np.divmod(level * (sizes[filled] - 1), 1)
    low = start + whole.astype(int)
    result = np.zeros(groups)
    result[filled] = ordered[low] + part * (ordered[low + (part > 0)] - ordered[low])
    return result


class RankTest:
    """The second sample against the first, in any set of strata.

    Per stratum, `excess` is the second sample's score above its expectation, and `variance` is the
    variance of that. `log_least_p` is the least that a one-sided test could give, upward in row 0
    and downward in row 1. All three add up over strata.

    >>> second = np.arange(28) >= 21
    >>> test = RankTest(np.zeros(28, int), second * 1.0, second, strata=1)
    >>> round(1 / test.p_value(np.array([True]), upward=True))
    1184039
    """

    def __init__(
        self,
        stratum: Ints,
        values: Floats,
        second: Bools,
        strata: int,
        scoring: Scoring = rank_scores,
    ) -> None:
        block, self._owner = _blocks(stratum, second, strata)
        blocks = len(self._owner)
        scores = scoring(_midranks(block, values))
        counts = np.bincount(block * _LEVELS + scores, minlength=blocks * _LEVELS)
        counts = counts.reshape(blocks, _LEVELS)
        drawn = np.bincount(block[second], minlength=blocks)
        observed = np.bincount(block[second], scores[second], minlength=blocks)

        levels = np.arange(_LEVELS)
        size = np.maximum(counts.sum(axis=1), 1)
        mean = counts @ levels / size
        spread = counts @ levels**2 / size - mean**2
        self.excess = self._per_stratum(observed - drawn * mean)
        self.variance = self._per_stratum(spread * drawn * (size - drawn) / np.maximum(size - 1, 1))

        below = np.cumsum(counts, axis=1) - counts
        lowest = np.clip(drawn[:, None] - below, 0, counts)
        left_by_highest = np.clip((size - drawn)[:, None] - below, 0, counts)
        ways = _log_choose(counts, np.stack([left_by_highest, lowest])).sum(axis=2)
        self.log_least_p = np.stack([self._per_stratum(w) for w in ways - _log_choose(size, drawn)])

        self._margins = np.column_stack([counts, drawn])
        self._above_lowest = observed.astype(int) - lowest @ levels

    def p_value(self, strata: Bools, *, upward: bool) -> float:
        """The chance of a total score at least this far up, or down, over the chosen strata."""
        chosen = strata[self._owner]
        margins = Counter(map(tuple, self._margins[chosen].tolist()))
        total = _convolve([(_distribution(key[:-1], key[-1]), n) for key, n in margins.items()])
        observed = self._above_lowest[chosen].sum()
        tail = total[observed:] if upward else total[: observed + 1]
        return min(float(tail.sum()) + SMALLEST_P, 1.0)

    def _per_stratum(self, per_block: Floats) -> Floats:
        return np.bincount(self._owner, per_block).astype(float)


def _blocks(stratum: Ints, second: Bools, strata: int) -> tuple[Ints, Ints]:
    """Each value's block and each block's stratum. The values play no part, so tests stay exact."""
    sample = 2 * stratum + second
    sizes = np.bincount(sample, minlength=2 * strata)
    blocks = np.maximum(-(-sizes.reshape(strata, 2).min(axis=1) // _BLOCK), 1)
    owner = np.repeat(np.arange(strata), blocks)
    if len(owner) == strata:
        return stratum, owner
    position = np.empty_like(sample)
    position[np.argsort(sample, kind="stable")] = np.arange(len(sample))
    return (np.cumsum(blocks) - blocks)[stratum] + position % blocks[stratum], owner


def _midranks(block: Ints, values: Floats) -> Floats:
    """Ranks within each block as fractions strictly between 0 and 1. Ties share their middle."""
    order = np.lexsort((values, block))
    block, values = block[order], values[order]
    edge = np.ones(len(order) + 1, dtype=bool)
    edge[1:-1] = (block[1:] != block[:-1]) | (values[1:] != values[:-1])
    edges = np.flatnonzero(edge)
    middle = np.repeat((edges[:-1] + edges[1:]) / 2, np.diff(edges))
    sizes = np.bincount(block)
    ranks = np.empty(len(order))
    ranks[order] = (middle - (np.cumsum(sizes) - sizes)[block]) / sizes[block]
    return ranks


def _log_choose(n: Ints, k: Ints) -> Floats:
    log_factorial = np.cumsum(np.log(np.maximum(np.arange(n.max() + 1), 1)))
    ways: Floats = log_factorial[n] - log_factorial[k] - log_factorial[n - k]
    return ways


def _convolve(parts: list[tuple[Floats, int]]) -> Floats:
    """The distribution of a sum, from each part's distribution and the number of such parts."""
    width = sum((len(part) - 1) * times for part, times in parts) + 1
    if width == len(parts[0][0]):
        return parts[0][0]
    padded = 1 << width.bit_length()
    spectrum = np.ones(padded // 2 + 1, dtype=complex)
    for part, times in parts:
        spectrum *= np.fft.rfft(part, padded) ** times
    return np.fft.irfft(spectrum, padded)[:width]


@lru_cache(maxsize=4096)
def _distribution(counts: tuple[int, ...], drawn: int) -> Floats:
    """The chance of each total, from the lowest, of a draw among `counts[s]` scores of s."""
    size = sum(counts)
    if 2 * drawn > size:
        return _distribution(counts, size - drawn)[::-1]
    width = drawn * (len(counts) - 1) + 1
    ways = np.zeros((drawn + 1, width))  # by the number of values taken, and their total
    ways[0, 0] = 1
    for score, count in enumerate(counts):
        before = ways.copy() if count else ways
        for taken in range(1, min(count, drawn) + 1):
            gain = taken * score
            ways[taken:, gain:] += float(comb(count, taken)) * before[:-taken, : width - gain]
    possible = np.flatnonzero(ways[drawn])
    chances: Floats = ways[drawn, possible[0] : possible[-1] + 1] / float(comb(size, drawn))
    return chances
