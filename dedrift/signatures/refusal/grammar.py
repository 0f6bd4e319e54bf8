"""The pieces that the wordings of a refusal are written with."""

import re
from functools import cached_property


def words(choices: str) -> str:
    """A pattern for any one of these words. An underscore stands for a space."""
    return either(*(choice.replace("_", " ") for choice in choices.split()))


def either(*patterns: str) -> str:
    return "(?:" + "|".join(patterns) + ")"


def cue_words(text: str) -> frozenset[bytes]:
    return frozenset(text.encode().split())


class Wording:
    """Whole words in lower-case text with plain apostrophes. Compiled when first needed."""

    def __init__(self, *patterns: str) -> None:
        self._source = rf"\b{either(*patterns)}(?!\w)"

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        return re.compile(self._source)

    def within(self, text: str) -> bool:
        return self.pattern.search(text) is not None


class Move(Wording):
    """One way to refuse. It is tried only on a sentence that holds one of the `cues` as a word.

    Most sentences hold none, and so cost little.
    """

    def __init__(self, cues: str, *patterns: str) -> None:
        super().__init__(*patterns)
        self.cues = cue_words(cues)
