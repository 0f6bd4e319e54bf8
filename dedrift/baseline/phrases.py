"""From a word that came or went to the phrase that a reader would quote."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from dedrift.signatures.dates import CLOCK_WORDS

_WORD = re.compile(r"\w+")
_BREAK = re.compile(r"[.!?:\n\"]")
_MOST_CHARACTERS, _MOST_WORDS = 20_000, 8
_ARTICLES = ("a", "an", "the")  # they follow any change, and tell of none
_AGREE = 0.7  # of the texts with the word


def words_of(text: str) -> list[str]:
    return _WORD.findall(text[:_MOST_CHARACTERS].casefold())


def telling_word(these: Sequence[str], those: Sequence[str]) -> tuple[str, float]:
    """The word whose share of `these` texts most exceeds its share of `those`, and by how much."""
    here, there = (Counter(w for t in texts for w in set(words_of(t))) for texts in (these, those))
    gains = {
        word: count / len(these) - 2 * there[word] / max(len(those), 1)
        for word, count in here.items()
        if word not in CLOCK_WORDS and word not in _ARTICLES and (word.isalpha() or count > 1)
    }
    best = max(gains, key=lambda word: (gains[word], len(word), word), default="")
    return (best, gains[best]) if gains.get(best, 0) > 0 else ("", 0.0)


def phrase_of(word: str, these: Sequence[str], those: Sequence[str]) -> str:
    """The word with the neighbours that most of `these` texts give it, and `those` seldom have."""
    usual = Counter(pair for text in those for pair in set(pairwise(words_of(text))))
    places = [place for text in these if (place := _place(word, text[:_MOST_CHARACTERS]))]
    if not places:
        return word
    reach = {-1: 0, 1: 0}
    for step in reach:
        while sum(reach.values()) < _MOST_WORDS - 1:
            pairs = [place.pair(step * reach[step], step) for place in places]
            pair, count = Counter(pairs).most_common(1)[0]
            if (
                not pair
                or count < _AGREE * len(places)
                or 4 * usual[pair] > count * len(those) / len(these)
            ):
                break
            places = [place for place, own in zip(places, pairs, strict=True) if own == pair]
            reach[step] += 1
    return places[0].quoted(reach[-1], reach[1])


class _Place:
    def __init__(self, text: str, words: list[re.Match[str]], at: int) -> None:
        self._text, self._words, self._at = text, words, at

    def pair(self, offset: int, step: int) -> tuple[str, str] | None:
        """The word so far away and its next neighbour, if they are in one sentence."""
        first = self._at + offset + min(step, 0)
        if not 0 <= first < len(self._words) - 1:
            return None
        one, two = self._words[first : first + 2]
        parted = _BREAK.search(self._text, one.end(), two.start())
        return None if parted else (one[0].casefold(), two[0].casefold())

    def quoted(self, before: int, after: int) -> str:
        start, end = self._words[self._at - before].start(), self._words[self._at + after].end()
        return self._text[start : end + (before + after > 0 and self._text[end : end + 1] in "!?")]


def _place(word: str, text: str) -> _Place | None:
    words = list(_WORD.finditer(text)) if word in text.casefold() else []
    at = next((n for n, found in enumerate(words) if found[0].casefold() == word), None)
    return None if at is None else _Place(text, words, at)
