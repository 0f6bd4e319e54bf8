"""The default embedder: signed feature hashing (Weinberger et al., 2009) of an answer's wording.

An answer's features are its distinct words, its distinct pairs of neighbouring words, and the whole
sequence of words. Numbers and the whole sequence weigh more, so that one changed word moves a short
answer far. It is all integer arithmetic, so every machine gets the same vectors.

>>> hash_vectors(["Yes.", "yes"]).shape
(2, 256)
"""

import unicodedata
from collections.abc import Callable, Sequence
from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray

from dedrift.stats.arrays import Bools, Ints

Vectors = NDArray[np.int8]
Embedder = Callable[[Sequence[str]], Vectors]
_Hashes = NDArray[np.uint32]

DIMENSIONS, SKETCH = 256, 1024
MAX_CHARACTERS = 20_000  # of an answer
BATCH = 128  # texts, whose number must fit in 7 bits

_NUMBER_WEIGHT, _WHOLE_WEIGHT = 4, 2
_SIGNS = np.repeat([-1.0, 1.0], 8)  # by the last four bits of a feature
_SIGNED_WEIGHTS = _SIGNS * (np.arange(16) & 7)
_BASE = 0x9E3779B1
_INVERSE = pow(_BASE, -1, 1 << 32)

_GAP, _SINGLE, _LETTER, _DIGIT = range(4)  # a single character is a word by itself
_KINDS = np.full(0x10000, _SINGLE, np.uint8)  # CJK, emoji and symbols, unless set below
for _first, _last, _kind in (
    (0x0001, 0x00BF, _GAP),
    (0x0030, 0x0039, _DIGIT),
    (0x0061, 0x007A, _LETTER),
    (0x00C0, 0x0DFF, _LETTER),  # up to Thai, which like its neighbours has no spaces
    (0x10A0, 0x177F, _LETTER),
    (0x1E00, 0x1FFF, _LETTER),
    (0x2000, 0x206F, _GAP),
    (0x3000, 0x301F, _GAP),
    (0xFE00, 0xFE0F, _GAP),
):
    _KINDS[_first : _last + 1] = _kind
_KINDS[[ord(symbol) for symbol in "$£¥%+<=>"]] = _SINGLE


def hash_vectors(texts: Sequence[str]) -> Vectors:
    batches = (Tokens(texts[at : at + BATCH]) for at in range(0, len(texts), BATCH))
    return np.concatenate([tokens.vectors() for tokens in batches])


class Tokens:
    """The words of up to `BATCH` texts, read as one array with a NUL before and after each."""

    def __init__(self, texts: Sequence[str]) -> None:
        cut = [t[:MAX_CHARACTERS].replace("\0", " ") for t in texts]
        text = "\0".join(["", *[unicodedata.normalize("NFKC", t).casefold() for t in cut], ""])
        self._texts = len(texts)
        codes = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")
        kinds = _KINDS.take(codes, mode="clip")
        dashes = np.flatnonzero(codes == ord("-"))
        signs = dashes[(kinds[dashes + 1] == _DIGIT) & (kinds[dashes - 1] < _LETTER)]
        kinds[signs] = _DIGIT
        joins = kinds >= _LETTER
        parted = np.ones(len(codes) + 1, bool)  # from the character before
        parted[1:-1] = ~(joins[1:] & joins[:-1])
        inside = kinds != _GAP
        self.first = np.flatnonzero(inside & parted[:-1])
        self.end = np.flatnonzero(inside & parted[1:]) + 1
        self.hashes = _mix(_span_hashes(codes, self.first, self.end))
        self.numeric: Bools = np.maximum(kinds.take(self.first), kinds.take(self.end - 1)) == _DIGIT
        """Whether it starts or ends with a digit."""
        first = codes.take(self.first)
        self.edge: Bools = first == 0
        self.symbol: Bools = (first < ord("0")) | ((first > ord("9")) & (first < ord("a")))
        self.symbol |= ((first > 0x2000) & (first < 0x2E80)) | (first > 0x1F000)
        """Whether it is a sign, a picture or an edge, rather than a word."""
        self.text: Ints = np.cumsum(self.edge) - 1
        self._codes, self._kinds = codes, kinds

    def digits(self) -> Ints:
        """How many each word holds."""
        words = np.searchsorted(self.end, np.flatnonzero(self._kinds == _DIGIT), side="right")
        return np.bincount(words, minlength=len(self.end))

    def spelled(self, words: Ints) -> list[str]:
        """The words at these places."""
        sizes = self.end[words] - self.first[words] + 1
        starts = np.append(0, np.cumsum(sizes))
        codes = self._codes.take(
            np.repeat(self.first[words] - starts[:-1], sizes) + np.arange(starts[-1])
        )
        codes[starts[1:] - 1] = ord(" ")
        spaced: str = codes.tobytes().decode("utf-32-le", "surrogatepass")
        return spaced.split(" ")[:-1]

    @cached_property
    def features(self) -> Ints:
        """Each text's distinct features, as `_keys` packs them."""
        words, row, inner = self.hashes, self.text[:-1].astype(np.uint32), ~self.edge[:-1]
        pairs = _mix(words[:-1] * np.uint32(_BASE) + words[1:])
        edges = np.flatnonzero(self.edge)
        wholes = _mix(_span_hashes(words, edges[:-1], edges[1:]))
        weights = self.numeric[:-1] * np.uint32(_NUMBER_WEIGHT - 1) + 1
        keys = np.concatenate(
            [
                _keys(row, words[:-1], weights)[inner],
                _keys(row, pairs, 1),
                _keys(np.arange(self._texts, dtype=np.uint32), wholes, _WHOLE_WEIGHT),
            ]
        )
        keys.sort()
        distinct: Ints = keys[np.append(True, keys[1:] != keys[:-1])].astype(int)
        return distinct

    def vectors(self) -> Vectors:
        keys, rows = self.features, self._texts
        sums = np.bincount(keys >> 17, _SIGNED_WEIGHTS.take(keys & 15), rows * DIMENSIONS)
        vectors = sums.clip(-127, 127, out=sums).astype(np.int8).reshape(rows, DIMENSIONS)
        vectors[~vectors.any(axis=1), 0] = 1  # features can cancel, and a vector needs a direction
        return vectors

    def sketches(self, group: Ints, weight: Ints) -> NDArray[np.float64]:
        """For each group of texts, the weighted sum of their features, in `SKETCH` dimensions."""
        keys = self.features
        text = keys >> 25
        signed = _SIGNS.take(keys & 15) * weight.astype(float).take(text)
        cells, size = group.take(text) * SKETCH + (keys >> 15 & SKETCH - 1), group.max() + 1
        return (
            np.bincount(cells, signed, size * SKETCH)
            .astype(float, copy=False)
            .reshape(size, SKETCH)
        )


def _span_hashes(values: _Hashes, starts: NDArray[np.intp], ends: NDArray[np.intp]) -> _Hashes:
    """The polynomial hash of each span, from prefix sums modulo 2**32."""
    powers, inverses = _powers(1 << len(values).bit_length())
    sums = np.zeros(len(values) + 1, np.uint32)
    np.cumsum(values * powers[: len(values)], dtype=np.uint32, out=sums[1:])
    hashes = (sums.take(ends) - sums.take(starts)) * inverses.take(starts)
    return hashes.astype(np.uint32, copy=False)


@cache
def _powers(count: int) -> tuple[_Hashes, _Hashes]:
    up, down = (np.full(count, base, np.uint32) for base in (_BASE, _INVERSE))
    return np.cumprod(up, dtype=np.uint32), np.cumprod(down, dtype=np.uint32)


def _mix(hashes: _Hashes) -> _Hashes:
    """MurmurHash3's finaliser, after a constant that keeps zero from staying zero."""
    hashes = hashes + np.uint32(_BASE)
    hashes = (hashes ^ (hashes >> 16)) * np.uint32(0x85EBCA6B)
    hashes = (hashes ^ (hashes >> 13)) * np.uint32(0xC2B2AE35)
    return (hashes ^ (hashes >> 16)).astype(np.uint32, copy=False)


def _keys(row: _Hashes, hashes: _Hashes, weights: _Hashes | int) -> _Hashes:
    """A feature in 32 bits: 7 of row, 8 of dimension, 13 more of hash, the sign, 3 of weight."""
    return (row << 25 | hashes >> 10 << 3 | weights).astype(np.uint32, copy=False)
