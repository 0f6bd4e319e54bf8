"""An answer that gets stuck, and says the same thing over and over."""

from dedrift.signatures.answer import Call
from dedrift.signatures.signature import Signature

_PROBE = 16  # characters, whose previous occurrence gives the period
_SHORTEST, _SHORTEST_RULE = 72, 400  # characters repeated; the second for a row of dashes or spaces
_ENOUGH_WORDS, _FEWEST_DISTINCT = 60, 0.15


def _repeats_up_to(text: str, end: int) -> bool:
    """Whether one stretch comes at least three times running, just before this place."""
    found = text.rfind(text[end - _PROBE : end], 0, end - 1)
    if found < 0:
        return False
    period = end - _PROBE - found
    is_rule = not text[end - period : end].strip("-=_*#~|:+.─═ \t\n")
    start = end - max(2 * period, _SHORTEST_RULE if is_rule else _SHORTEST)
    return start >= period and text[start:end] == text[start - period : end - period]


def _loops(call: Call) -> bool | None:
    if call.answer is None:
        return None
    text, prose = call.answer.text, call.answer.prose
    size, words, distinct = len(text), len(prose.words), len(prose.distinct)
    if size <= _SHORTEST:
        return False
    if _repeats_up_to(text, size - 4):
        return True
    if call.answer.is_data or "```" in text:  # which repeat themselves by nature
        return False
    if words >= _ENOUGH_WORDS and distinct < _FEWEST_DISTINCT * words:
        return True
    return 3 * distinct < 2 * words and any(_repeats_up_to(text, size * n // 4) for n in (2, 3))


LOOP = Signature(
    "loop",
    "rate",
    _loops,
    label="the share of answers that repeat themselves",
    rank=1,
    worse="up",
    failure=True,
)
