"""Choosing questions that differ from one another, in bounded memory."""

import heapq
import re
import zlib
from collections import Counter, defaultdict
from itertools import count

import numpy as np

from dedrift.importers.draft.example import Specimen

_POOL = 3000
_NEAR = 0.75  # the cosine of two questions' letter triples, from which they are one question
_PREAMBLE = 60  # characters that all the questions share, from which they are a template
_BUCKETS = 4096


class Shortlist:
    """A sample of the distinct questions, by hash, in which no family crowds out another."""

    def __init__(self) -> None:
        self._families: defaultdict[str, list[tuple[int, int, Specimen]]] = defaultdict(list)
        self._kept: set[int] = set()
        self._asked: Counter[str] = Counter()
        self._order = count()

    def add(self, example: Specimen) -> None:
        key = zlib.crc32(_normal(example.words).encode(errors="replace"))
        if key in self._kept:
            return
        self._kept.add(key)
        family = example.family
        self._asked[family] += 1
        heapq.heappush(self._families[family], (key, next(self._order), example))
        if len(self._kept) > _POOL:
            largest = max(self._families.values(), key=len)
            self._kept.remove(heapq.heappop(largest)[0])

    def choose(self, size: int) -> list[Specimen]:
        """From each family in turn, the question that is least like those already chosen."""
        examples: list[Specimen] = []
        families = []
        for family, _ in self._asked.most_common():
            entries = sorted(self._families[family], key=lambda entry: entry[1])
            families.append(np.arange(len(examples), len(examples) + len(entries)))
            examples += [example for *_, example in entries]
        vectors = _vectors([_normal(example.words) for example in examples])
        likeness = np.zeros(len(examples))
        chosen: list[int] = []
        while families := [rows for rows in families if (likeness[rows] < _NEAR).any()]:
            for rows in families:
                best = int(rows[likeness[rows].argmin()])
                if len(chosen) == size:
                    return [examples[row] for row in sorted(chosen)]
                if likeness[best] < _NEAR:
                    chosen.append(best)
                    likeness = np.maximum(likeness, vectors @ vectors[best])
                    likeness[best] = 1
        return [examples[row] for row in sorted(chosen)]


def _normal(text: str) -> str:
    """Case, punctuation and the value of a number do not make another question."""
    return " ".join(re.findall(r"\w+", re.sub(r"\d+", "0", text.casefold()))) or text


def _shared(texts: list[str]) -> int:
    """The length of the beginning that all have in common."""
    low, high = min(texts, default=""), max(texts, default="")
    return next((at for at, letter in enumerate(low) if letter != high[at]), len(low))


def _vectors(texts: list[str]) -> np.ndarray[tuple[int, int], np.dtype[np.float32]]:
    start = _shared(texts)
    end = _shared([text[start:][::-1] for text in texts])
    start, end = (shared if shared >= _PREAMBLE else 0 for shared in (start, end))
    vectors = np.zeros((len(texts), _BUCKETS), np.float32)
    for vector, text in zip(vectors, texts, strict=True):
        own = f" {text[start : len(text) - end][-2000:]}  "
        triples = {own[at : at + 3].encode(errors="replace") for at in range(len(own) - 2)}
        vector[[zlib.crc32(triple) % _BUCKETS for triple in triples]] = 1
        vector /= np.linalg.norm(vector)
    return vectors
