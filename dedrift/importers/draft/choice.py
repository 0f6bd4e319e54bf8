"""Choosing questions that differ from one another, in bounded memory.

Only a rewording in trifles counts as the same question. Likeness decides no more than who goes
first, since one word may be all that tells two topics apart.
"""

import heapq
import re
import zlib
from collections import Counter, defaultdict
from itertools import chain

import numpy as np

from dedrift.importers.draft.example import Specimen
from dedrift.signatures.answer import answer_text, read_answer

_POOL = 3000
_MOST_VARIANTS = 12
_BUCKETS = 4096
_IDEOGRAPHS = "\u3040-\u30ff\u3400-\u9fff"  # written without spaces, so each counts as a word
_WORD = re.compile(rf"[{_IDEOGRAPHS}]|[^\s{_IDEOGRAPHS}.,;:!?'’\"“”()…。，、？！¿¡]+")
_NUMBER = re.compile(r"(\b(?:in|since) (?:19|20)\d\d\b)|\d+")  # a year is a topic
_TRIFLES = frozenset(("please", "pls", "hi", "hello", "hey", "thanks", "now", "the", "is", "s"))


class _Variants:
    """Questions that differ only in a number: one order or another, or errors 404 and 500.

    Another number is another question if no tool looked it up, and its answer is unlike the others.
    """

    def __init__(self, wording: str, first: Specimen) -> None:
        self.examples = {wording: first}
        self._answers: list[set[str]] = []

    def add(self, wording: str, example: Specimen) -> None:
        for kept in self.examples.values():
            kept.called |= example.called
        if wording in self.examples:
            self.examples[wording].compare_with(example)
        elif len(self.examples) < _MOST_VARIANTS and not example.called:
            self._answers = self._answers or [_news(kept) for kept in self.examples.values()]
            new = _news(example)
            if all(new and old and len(new & old) * 2 < len(new | old) for old in self._answers):
                self.examples[wording] = example
                self._answers.append(new)


class Shortlist:
    """A sample of the distinct questions, by hash, in which no family crowds out another."""

    def __init__(self) -> None:
        self._families: defaultdict[str, list[tuple[int, str]]] = defaultdict(list)
        self._kept: dict[str, _Variants] = {}  # by gist, in the order of the log
        self._asked: Counter[str] = Counter()

    def add(self, example: Specimen) -> None:
        gist = _NUMBER.sub(lambda found: found[1] or "0", wording := _wording(example.words))
        if gist in self._kept:
            self._kept[gist].add(wording, example)
            return
        self._kept[gist], family = _Variants(wording, example), example.family
        self._asked[family] += 1
        heapq.heappush(self._families[family], (_hash(gist), gist))
        if len(self._kept) > _POOL:
            largest = max(self._families.values(), key=len)
            del self._kept[heapq.heappop(largest)[1]]

    def choose(self, size: int) -> list[Specimen]:
        """From each family in turn, the question that is least like those already chosen."""
        left = [list(variants.examples.values()) for variants in self._kept.values()]
        row_of = {gist: row for row, gist in enumerate(self._kept)}
        waiting = [
            sorted(row_of[gist] for _, gist in self._families[family] for _ in left[row_of[gist]])
            for family, _ in self._asked.most_common()
        ]
        by_family = list(chain(*waiting))
        vectors = _vectors(list(self._kept))
        likeness = np.zeros(len(left))
        chosen: list[int] = []
        while len(chosen) < size and (waiting := list(filter(None, waiting))):
            for rows in waiting[: size - len(chosen)]:
                chosen.append(best := rows.pop(likeness[rows].argmin()))
                held = np.flatnonzero(vectors[:, best])
                likeness = np.maximum(likeness, vectors[held, best] @ vectors[held])
        return [left[row].pop(0) for row in sorted(chosen, key=by_family.index)]


def _news(example: Specimen) -> set[str]:
    """The words of its answer that the question lacks. Data that is extracted counts whole."""
    if (answer := read_answer(example.record)) and answer.is_data:
        return {answer.text}
    said, asked = (
        set(_wording(text).split()) for text in (answer_text(example.record)[:2000], example.words)
    )
    return said - asked


def _wording(text: str) -> str:
    """
    >>> _wording("Hi, where's the C++ guide, please?")
    'where c++ guide'
    """
    words = _WORD.findall(text.casefold())
    return " ".join([word for word in words if word not in _TRIFLES] or words) or text


def _hash(text: str) -> int:
    return zlib.crc32(text.encode(errors="replace"))


def _vectors(gists: list[str]) -> np.ndarray[tuple[int, int], np.dtype[np.float32]]:
    """A column for each, of length one, that marks its words."""
    vectors = np.zeros((_BUCKETS, len(gists)), np.float32)
    for column, gist in enumerate(gists):
        buckets = list({_hash(word) % _BUCKETS for word in set(gist.split(" "))})
        vectors[buckets, column] = len(buckets) ** -0.5
    return vectors
