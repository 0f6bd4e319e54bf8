"""Comparing texts as a reader sees them: characters that look alike are alike."""

import re
import unicodedata

_INVISIBLE = re.compile(
    "[\u00ad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e"
    "\u2060-\u206f\u3164\ufe00-\ufe0f\ufeff\uffa0\U0001d173-\U0001d17a\U000e0000-\U000e0fff]"
)
_LOOK_ALIKES = {
    "-": "\u02d7\u058a\u2010\u2011\u2012\u2013\u2014\u2015\u2043\u2212\u2796\ufe58\ufe63",
    "'": "\u02bc\u2018\u2019\u201b\u2032",
    '"': "\u201c\u201d\u201e\u201f\u2033",
    " ": "\u00a0\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B))),
}
_FULL_WIDTH = {code + 0xFEE0: chr(code) for code in range(0x21, 0x7F)}
_PLAIN = _FULL_WIDTH | {ord(c): plain for plain, alike in _LOOK_ALIKES.items() for c in alike}


def equals(text: str, wanted: list[str]) -> bool:
    return _as_seen(text) in map(_as_seen, wanted)


def holds(text: str, phrases: list[str]) -> list[bool]:
    """A phrase with no letter or digit is about its very characters, as a ban on `—` is.

    >>> holds("Order AB\u20111001", ["ab-1001", "—"])
    [True, False]
    """
    seen = _folded(_as_seen(text))
    return [
        _folded(_as_seen(phrase)) in seen
        if any(map(str.isalnum, phrase))
        else _folded(phrase) in _folded(text)
        for phrase in phrases
    ]


def _as_seen(text: str) -> str:
    if not text.isascii():
        text = unicodedata.normalize("NFC", _INVISIBLE.sub("", text)).translate(_PLAIN)
    return text.strip()


def _folded(text: str) -> str:
    return " ".join(text.casefold().replace("’", "'").split())
