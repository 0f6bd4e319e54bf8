"""The one error that users see."""

from collections.abc import Iterable
from difflib import get_close_matches


class DedriftError(Exception):
    """A problem that the user can fix. The message says what happened, where, and what to do."""


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence that names the nearest spelling, with a leading space, or nothing."""
    nearest = get_close_matches(word, list(choices), n=1, cutoff=0.5)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""
