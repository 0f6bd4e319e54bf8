"""An answer's words, read once for every signature that needs them."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from dedrift.signatures import dates

_HEAD, _TAIL = 1500, 500  # the characters that are read of a longer answer
_FOLD = bytes(
    code if code > 127 else ord(chr(code).lower() if chr(code).isalnum() else " ")
    for code in range(256)
)
_DIGITS = b"0123456789"
_UNSPACED = range(0x2E80, 0xAC00)  # Chinese and Japanese, where each character counts as a word
NOT_ASCII = re.compile(r"[^\x00-\x7f]+")


class Prose(NamedTuple):
    folded: bytes  # the words, in lower case and UTF-8, with spaces for all else
    words: list[bytes]
    distinct: set[bytes]
    has_digits: bool
    undated: str  # the whole text, with one word in place of each date


_NAMES = frozenset(name.encode() for name in dates.NAMES)


@lru_cache(maxsize=4096)
def _spaced(character: str) -> str:
    kind = unicodedata.category(character)
    if kind == "So" or (kind == "Lo" and ord(character) in _UNSPACED):
        return f" {character} "
    return character.lower() if kind[0] in "LMN" and character != "\ufe0f" else " "


def _fold(text: str) -> bytes:
    if not text.isascii():
        text = NOT_ASCII.sub(lambda run: "".join(map(_spaced, run[0])), text)
    return text.encode().translate(_FOLD)


@lru_cache(maxsize=16)
def read_prose(text: str) -> Prose:
    folded = _fold(text if len(text) <= _HEAD + _TAIL else f"{text[:_HEAD]} {text[-_TAIL:]}")
    words = folded.split()
    distinct = set(words)
    has_digits = len(folded.translate(None, _DIGITS)) < len(folded)
    names = distinct & _NAMES
    if names or (has_digits and (b"20" in folded or ":" in text or "/" in text)):
        text = dates.undated(text, {name.decode() for name in names})
    return Prose(folded, words, distinct, has_digits, text)
