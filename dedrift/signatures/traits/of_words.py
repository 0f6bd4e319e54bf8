"""The words of many texts at once, but for ids and the parts of a date or a time."""

from collections.abc import Iterator

import numpy as np

from dedrift.signatures.batch import among
from dedrift.signatures.dates import CLOCK_WORDS
from dedrift.signatures.embedding import Tokens
from dedrift.signatures.traits.trait import named
from dedrift.stats.arrays import Bools, Ints

_FIRST_WORDS, _LAST_WORDS, _LONGEST_WORD, _LONGEST_NUMBER = 300, 100, 30, 3
_NEIGHBOURS = np.array([[-2], [-1], [1], [2]])
_VERDICTS = frozenset(("yes", "no", "true", "false"))
_WORD, _NUMBER = named("word"), named("number")

Counted = tuple[list[str], Ints, Ints, Ints]
"""Some names, and then for each count: its name's place among those, its canary and the count."""


def read_words(tokens: Tokens, canary: Ints, copies: Ints) -> Iterator[Counted]:
    """Each text has its canary, and the number of answers that it stands for, which may be 0."""
    words = _lasting(tokens)
    words = words[copies[tokens.text[words]] > 0]
    if not len(words):
        return
    # By word, then place: the texts of one canary are neighbours.
    keys = np.sort(tokens.hashes[words].astype(np.int64) << 24 | words)
    places, another_word = keys & 0xFFFFFF, _changed(keys >> 24)
    text = tokens.text[places]
    once = another_word | _changed(text)
    word, text, another_word = np.cumsum(another_word)[once] - 1, text[once], another_word[once]
    cells = np.flatnonzero(another_word | _changed(canary[text]))
    spelled = tokens.spelled(places[once][another_word])
    names = [_NUMBER + each if each[-1].isdigit() else _WORD + each for each in spelled]
    yield names, word[cells], canary[text[cells]], np.add.reduceat(copies[text], cells)

    first = words[tokens.edge[words - 1] & ~tokens.numeric[words]]
    openings, text = tokens.spelled(first), tokens.text[first]
    names = [named("verdict" if each in _VERDICTS else "opening", value=each) for each in openings]
    yield names, np.arange(len(names)), canary[text], copies[text]


def _lasting(tokens: Tokens) -> Ints:
    digits, size, clock = tokens.digits(), tokens.end - tokens.first, among(tokens, CLOCK_WORDS)
    kept = (digits == 0) & ~clock & ~tokens.symbol & (size <= _LONGEST_WORD)
    numbers = np.flatnonzero((digits == size) & (size <= _LONGEST_NUMBER))
    timely = clock | (digits > 0)
    near = (numbers + _NEIGHBOURS).clip(0, len(kept) - 1)
    kept[numbers] = ~(timely[near] & (tokens.text[near] == tokens.text[numbers])).any(axis=0)
    words, edges = np.flatnonzero(kept), np.flatnonzero(tokens.edge)
    text = tokens.text[words]
    return words[(words - edges[text] <= _FIRST_WORDS) | (edges[text + 1] - words <= _LAST_WORDS)]


def _changed(values: Ints) -> Bools:
    """Which differ from the one before."""
    return np.append(True, values[1:] != values[:-1])
