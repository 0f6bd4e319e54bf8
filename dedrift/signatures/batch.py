"""Some canaries' calls, with their answers' words read once, as arrays, for all that need them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np

from dedrift.signatures import dates
from dedrift.signatures.answer import Call
from dedrift.signatures.embedding import Tokens
from dedrift.stats.arrays import Bools, Ints

_SLOTS = 1 << 18


@cache
def _table(words: frozenset[str]) -> Bools:
    table = np.zeros(_SLOTS, bool)
    tokens = Tokens([" ".join(words)])
    table[tokens.hashes[~tokens.edge] % _SLOTS] = True
    return table


def among(tokens: Tokens, words: frozenset[str]) -> Bools:
    """Which tokens are one of these words. Up to one other word in a thousand always passes too."""
    return _table(words).take(tokens.hashes & np.uint32(_SLOTS - 1))


class Batch:
    """At most `BATCH` calls. A canary's calls are all in one batch, or fill its first."""

    def __init__(
        self, calls: Sequence[tuple[int, int, Call]], canaries: int, continues: bool
    ) -> None:
        self.calls = calls
        """Each with its row in the frame, and its canary's number there."""
        self.canaries = canaries
        """Of the whole cycle."""
        self.continues = continues
        """Whether its canary began in an earlier batch."""
        said = {row: (n, call.answer.wording) for row, n, call in calls if call.answer}
        copies = Counter(said.values())
        places = dict(zip(copies, range(len(copies)), strict=True))
        self.text_of = {row: places[key] for row, key in said.items()}
        self.texts = [text for _, text in copies]
        """Each canary's distinct wordings, without their dates."""
        self.owner: Ints = np.array([number for number, _ in copies], int)
        self.copies: Ints = np.array(list(copies.values()), int)
        self.tokens = Tokens(self.texts)
        if undated := list(self._undated()):
            for index, text in undated:
                self.texts[index] = text
            self.tokens = Tokens(self.texts)
        self.first_rows = {} if continues else {n: (row, call) for row, n, call in calls[::-1]}
        """By canary, its first call, on whose row a note about the whole canary goes."""

    def _undated(self) -> Iterable[tuple[int, str]]:
        """An answer that is nothing but a date keeps it: the date is then what was asked."""
        tokens = self.tokens
        numbers = np.flatnonzero(tokens.numeric)
        first, end = tokens.first[numbers], tokens.end[numbers]
        suspect = end - first == 8
        suspect[:-1] |= first[1:] - end[:-1] == 1
        names: dict[int, set[str]] = {i: set() for i in tokens.text[numbers[suspect]].tolist()}
        named = np.flatnonzero(among(tokens, dates.NAMES))
        for index, name in zip(tokens.text[named].tolist(), tokens.spelled(named), strict=True):
            names.setdefault(index, set()).add(name)
        for index, found in names.items():
            text = dates.undated(self.texts[index], found)
            if text != self.texts[index] and not dates.is_only_dates(text):
                yield index, text
