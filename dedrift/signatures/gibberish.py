"""An answer of letters that make no words. A salad of real words is `off_topic`."""

import re

from dedrift.signatures.answer import Call
from dedrift.signatures.signature import Signature

_CONSONANTS = b"bcdfghjklmnpqrstvwxzBCDFGHJKLMNPQRSTVWXZ"
_SHAPES = bytes(ord("c" if code in _CONSONANTS else " ") for code in range(256))
_CLUSTER = b"cccc"  # in about one English word in a hundred, and in half of all random ones
_WORD, _RARE_LETTER = re.compile(rb"\w+"), re.compile(rb"[jqxz]")
_FEWEST, _SHARE = 5, 0.15  # of its words
_MOST_CHARACTERS, _CHARACTERS_A_CLUSTER = 2000, 80


def _is_gibberish(call: Call) -> bool | None:
    if call.answer is None:
        return None
    text = call.answer.text[:_MOST_CHARACTERS].encode(errors="replace")
    if b"`" in text:
        return False
    clusters = text.translate(_SHAPES).count(_CLUSTER)
    if clusters < _FEWEST or clusters * _CHARACTERS_A_CLUSTER < len(text):
        return False
    words = set(_WORD.findall(text.lower()))
    odd = [word for word in words if word.isalpha() and _CLUSTER in word.translate(_SHAPES)]
    odd = [word for word in odd if len(set(word)) > 1]  # one letter over and over is a mask
    needed = max(_FEWEST, _SHARE * len(words))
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
