"""The default embedder: signed feature hashing (Weinberger et al., 2009) of an answer's wording.

An answer's features are its distinct words, its distinct pairs of neighbouring words, and the whole
sequence of words. Numbers and the whole sequence weigh more, so that one changed word moves a short
answer far. It is all integer arithmetic, so every machine gets the same vectors.

>>> hash_vectors(["Yes.", "yes"]).shape
(2, 256)
"""

import unicodedata
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from dedrift.stats.arrays import Bools, Ints

Vectors = NDArray[np.int8]
Embedder = Callable[[Sequence[str]], Vectors]
_Hashes = NDArray[np.uint32]

DIMENSIONS = 256
MAX_CHARACTERS = 20_000  # of an answer

_BATCH = 128
_NUMBER_WEIGHT, _WHOLE_WEIGHT = 4, 2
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
    return np.concatenate([_embed(texts[at : at + _BATCH]) for at in range(0, len(texts), _BATCH)])


def _embed(texts: Sequence[str]) -> Vectors:
    """The texts are read as one array, with a NUL before and after each."""
    folded = (unicodedata.normalize("NFKC", t[:MAX_CHARACTERS]).casefold() for t in texts)
    joined = "\0".join(["", *(text.replace("\0", " ") for text in folded), ""])
    words, numeric, edge = _words(np.frombuffer(joined.encode("utf-32-le", "surrogatepass"), "<u4"))
    row = np.cumsum(edge)[:-1] - 1
    pairs = _mix(words[:-1] * np.uint32(_BASE) + words[1:])
    edges = np.flatnonzero(edge)
    wholes = _mix(_span_hashes(words, edges[:-1], edges[1:]))
    inner = ~edge[:-1]
    weights = np.where(numeric[:-1][inner], _NUMBER_WEIGHT, 1)
    keys = [
        _keys(row[inner], words[:-1][inner], weights),
        _keys(row, pairs, 1),
        _keys(np.arange(len(texts)), wholes, _WHOLE_WEIGHT),
    ]
    return _sum_distinct(np.concatenate(keys), len(texts))


def _words(codes: _Hashes) -> tuple[_Hashes, Bools, Bools]:
    """Each word's hash, whether it starts or ends with a digit, and whether it is a NUL."""
    kinds = _KINDS.take(codes, mode="clip")
    dashes = np.flatnonzero(codes == ord("-"))
    kinds[dashes[(kinds[dashes + 1] == _DIGIT) & (kinds[dashes - 1] < _LETTER)]] = _DIGIT  # a sign
    joins = kinds >= _LETTER
    joined = joins[1:] & joins[:-1]
    inside = kinds != _GAP
    first = np.flatnonzero(inside & np.append(True, ~joined))
    last = np.flatnonzero(inside & np.append(~joined, True))
    hashes = _mix(_span_hashes(codes, first, last + 1))
    return hashes, (kinds[first] == _DIGIT) | (kinds[last] == _DIGIT), codes[first] == 0


def _span_hashes(values: _Hashes, starts: NDArray[np.intp], ends: NDArray[np.intp]) -> _Hashes:
    """The polynomial hash of each span, from prefix sums modulo 2**32."""
    powers, inverses = _powers(1 << len(values).bit_length())
    sums = np.zeros(len(values) + 1, np.uint32)
    np.cumsum(values * powers[: len(values)], dtype=np.uint32, out=sums[1:])
    return ((sums[ends] - sums[starts]) * inverses[starts]).astype(np.uint32, copy=False)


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


def _keys(row: Ints, hashes: _Hashes, weights: Ints | int) -> _Hashes:
    """A feature in 32 bits: 7 of row, 8 of dimension, 13 more of hash, the sign, 3 of weight."""
    return (row << 25 | hashes >> 10 << 3 | weights).astype(np.uint32)


def _sum_distinct(keys: _Hashes, rows: int) -> Vectors:
    keys.sort()
    keys = keys[np.append(True, keys[1:] != keys[:-1])]
    signed = (keys & 7) * np.where(keys & 8, 1.0, -1.0)
    sums = np.bincount(keys >> 17, signed, rows * DIMENSIONS).reshape(rows, DIMENSIONS)
    sums[~sums.any(axis=1), 0] = 1  # features can cancel, and a vector needs a direction
    return np.clip(sums, -127, 127).astype(np.int8)
