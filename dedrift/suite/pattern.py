"""A user's regular expression, which may neither hang a check nor fill the memory."""

import math
import re
from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import regex

MAX_SECONDS = 0.25  # of processor time, for one search
MAX_LENGTH = 10_000
MAX_REPEATS = 100_000


@lru_cache(maxsize=4096)
def compile_pattern(pattern: str) -> "regex.Pattern[str]":
    """Raises ValueError, with the reason, for a pattern that cannot be used."""
    import regex

    if len(pattern) > MAX_LENGTH:
        raise ValueError(f"the regular expression is over the limit of {MAX_LENGTH:,} characters")
    if _repeats(pattern) > MAX_REPEATS:
        raise ValueError(f"the counts in {pattern!r} come to over {MAX_REPEATS:,} repeats")
    try:
        return regex.compile(pattern)
    except (regex.error, RecursionError, OverflowError, KeyError, ValueError) as error:
        raise ValueError(f"{pattern!r} is not a valid regular expression: {error}") from None


def _repeats(pattern: str) -> int:
    """A bound on the copies that compiling makes: `regex` unrolls each minimum count."""
    of_groups = [max(int(count), 1) for count in re.findall(r"\)\s*\{(\d{1,12})", pattern)]
    of_others = [int(count) for count in re.findall(r"(?<!\))\{(\d{1,12})", pattern)]
    return math.prod(of_groups) * max(sum(of_others), 1)


def search(pattern: str, text: str) -> bool:
    """Raises TimeoutError where the pattern backtracks without end."""
    return compile_pattern(pattern).search(text, timeout=MAX_SECONDS) is not None


def found(pattern: str, text: str) -> bool:
    """A search that runs out of time has found nothing."""
    try:
        return search(pattern, text)
    except TimeoutError:
        return False
