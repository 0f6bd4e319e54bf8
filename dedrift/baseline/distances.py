"""How far an answer lies from its canary's golden answers.

Both distances are one minus the mean inner product with the golden answers' unit vectors. For
embeddings that is the mean cosine distance. For tool sequences, as one-hot vectors, it is the share
of golden sequences that differ. Being linear in the golden answers, the mean has the same
expectation however many of them there are, so golden rows can leave their own cycle out unbiased.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from dedrift.signatures.frame import Frame
from dedrift.stats.arrays import Bools, Floats, Ints

Encoder = Callable[[Frame, Ints], tuple[Floats, Bools]]
"""From a frame and each row's canary: a unit vector per row, and which rows have one."""


def embeddings(frame: Frame, canary: Ints) -> tuple[Floats, Bools]:
    vectors = np.zeros((len(frame.vectors) + 1, frame.vectors.shape[1]), np.float32)
    vectors[:-1] = frame.vectors  # index -1 reaches the zero vector
    vectors /= np.maximum(np.sqrt(np.einsum("ij,ij->i", vectors, vectors)), 1)[:, None]
    return vectors[frame.vector], frame.vector >= 0


def one_hot_sequences(golden: Sequence[tuple[Frame, Ints]]) -> Encoder:
    """Numbers each canary's golden sequences. Any other sequence is the zero vector."""
    numbers: defaultdict[int, dict[tuple[str, ...], int]] = defaultdict(dict)
    for frame, canary in golden:
        for owner, index in zip(canary.tolist(), frame.sequence.tolist(), strict=True):
            if owner >= 0 and index >= 0:
                numbers[owner].setdefault(frame.sequences[index], len(numbers[owner]))
    width = max(map(len, numbers.values()), default=0)

    def encode(frame: Frame, canary: Ints) -> tuple[Floats, Bools]:
        hot = [
            numbers[owner].get(frame.sequences[index], -1) if index >= 0 else -1
            for owner, index in zip(canary.tolist(), frame.sequence.tolist(), strict=True)
        ]
        return (np.array(hot)[:, None] == np.arange(width)).astype(np.float32), frame.sequence >= 0

    return encode


class Distance:
    """`golden` pairs each frame with its rows' canaries, -1 where a row is not golden."""

    def __init__(
        self, encode: Encoder, golden: Sequence[tuple[Frame, Ints]], canaries: int
    ) -> None:
        self._encode = encode
        self._canaries = canaries
        self._sums: Floats = np.zeros((canaries, 0), np.float32)
        self._counts: Floats = np.zeros(canaries)
        for frame, canary in golden:
            vectors, present = encode(frame, canary)
            if present.any():
                sums, counts = self._totals(vectors, canary, present & (canary >= 0))
                self._sums = self._sums + sums if self._sums.size else sums
                self._counts = self._counts + counts

    def _totals(self, vectors: Floats, canary: Ints, rows: Bools) -> tuple[Floats, Floats]:
        sums = np.zeros((self._canaries, vectors.shape[1]), np.float32)
        np.add.at(sums, canary[rows], vectors[rows])
        return sums, np.bincount(canary[rows], minlength=self._canaries).astype(float)

    def of(self, frame: Frame, canary: Ints, *, golden: bool = False) -> Floats:
        """Each row's distance. Golden rows leave out their cycle, or themselves if it is alone."""
        vectors, present = self._encode(frame, canary)
        rows = present & (canary >= 0)
        if not rows.any() or not self._sums.size:
            return np.full(len(canary), np.nan)
        others, count = self._sums[canary], self._counts[canary]
        if golden:
            own_sums, own_counts = self._totals(vectors, canary, rows)
            alone = own_counts[canary] == count
            others = others - np.where(alone[:, None], vectors, own_sums[canary])
            count = count - np.where(alone, 1, own_counts[canary])
        similarity = np.einsum("ij,ij->i", vectors, others) / np.maximum(count, 1)
        # Rounding makes equal answers tie exactly, whatever the order of summation.
        return np.where(rows & (count > 0), np.clip(1 - similarity, 0, 1).round(4), np.nan)
