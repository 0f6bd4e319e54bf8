"""An answer that gets stuck, and says the same thing over and over."""

from dedrift.signatures.answer import Call
from dedrift.signatures.signature import Signature

_PROBE = 16  # characters, whose previous occurrence gives the period
_SHORTEST, _SHORTEST_RULE = 72, 400  # characters repeated; the second for a row of dashes or spaces


def _repeats_up_to(text: str, end: int) -> bool:
    """Whether one stretch comes at least three times running, just before this place."""
    # The stretch fits three times, so its previous copy ends within the last third.
    found = text.rfind(text[end - _PROBE : end], max(end - end // 3 - _PROBE, 0), end - 1)
    if found < 0:
        return False
    period = end - _PROBE - found
    is_rule = not text[end - period : end].strip("-=_*#~|:+.─═ \t\n")
    start = end - max(2 * period, _SHORTEST_RULE if is_rule else _SHORTEST)
    return start >= period and text[start:end] == text[start - period : end - period]


def _loops(call: Call) -> bool | None:
    if call.answer is None:
        return None
    text, size = call.answer.text, len(call.answer.text)
    if size <= _SHORTEST:
        return False
    if _repeats_up_to(text, size - 4):
        return True
    # Data and code repeat themselves by nature, but do not end that way.
    return _repeats_up_to(text, size * 2 // 3) and not (call.answer.is_data or "```" in text)


LOOP = Signature(
    "loop",
    "rate",
    _loops,
    label="the share of answers that repeat themselves",
    rank=1,
    worse="up",
    failure=True,
)
