"""An answer of letters that make no words. A salad of real words is `off_topic`."""

import re

from dedrift.signatures.answer import Call
from dedrift.signatures.signature import Signature

_CONSONANTS = b"bcdfghjklmnpqrstvwxz"
_SHAPES = bytes(ord("c" if code in _CONSONANTS else " ") for code in range(256))
_CLUSTER = b"cccc"  # in about one English word in a hundred, and in half of all random ones
_RARE_LETTER = re.compile(rb"[jqxz]")
_FEWEST, _SHARE = 5, 0.15


def _is_gibberish(call: Call) -> bool | None:
    if call.answer is None:
        return None
    prose = call.answer.prose
    needed = max(_FEWEST, _SHARE * len(prose.distinct))
    if prose.folded.translate(_SHAPES).count(_CLUSTER) < needed or "`" in call.answer.text:
        return False
    odd = [w for w in prose.distinct if w.isalpha() and _CLUSTER in w.translate(_SHAPES)]
    # German and Czech have clusters too, but seldom of the letters that chance picks as often.
    return len(odd) >= needed and 5 * sum(bool(_RARE_LETTER.search(w)) for w in odd) >= 2 * len(odd)


GIBBERISH = Signature(
    "gibberish",
    "rate",
    _is_gibberish,
    label="the share of answers that are random letters",
    rank=1,
    worse="up",
    failure=True,
)
