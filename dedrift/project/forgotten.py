"""Texts that `forget` has removed. They are known only by a hash, and are masked on arrival.

Later answers must be masked as the golden ones were, or the name would read as a new word, and a
question that holds it as an edited canary. A mask keeps the text's shape, as `Xxxx Xxx` does, so
lengths, JSON and regular expressions stay whole.
"""

import hashlib
import json
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from dedrift.records.record import Record
from dedrift.records.secrets import Masker, holds_mask
from dedrift.signatures.verdicts import check_and_mask
from dedrift.store import Store
from dedrift.store.meta import MetaKey

_ESCAPE = r"\\+u[dD][89abAB][0-9a-fA-F]{2}\\+u[0-9a-fA-F]{4}|\\+u[0-9a-fA-F]{4}|\\+[nrt]"
_ESCAPES = re.compile(rf"(?=\\)(?<!\\)(?:{_ESCAPE})")
_CHARACTER = re.compile(rf"{_ESCAPE}|\\+|.", re.DOTALL)
_ACCENTS = re.compile("[\u0300-\u036f]")
_STROKES = str.maketrans("ıøłđħŧ", "ioldht")  # Unicode does not take these apart
_GAP = re.compile(r"[\W_]+")
_OF_AN_ADDRESS = re.compile(r"[@_/\d]|\w\.\w").search
_SYLLABLE = 4  # letters. So short a name is often part of an ordinary word.
_NEARBY = 30  # characters
_WITH_NUMBERS = ("input", "output", "messages", "tool_calls", "config", "expect")
_REMEMBERED = 4096  # strings, since most of a cycle's are repeated


def plain(text: str) -> str:
    """Without JSON's escapes, accents or capitals."""
    if "\\" in text:
        text = _ESCAPES.sub(_unescaped, text)
    if text.isascii():
        return text.lower()
    return _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold().translate(_STROKES))


def _unescaped(escape: re.Match[str]) -> str:
    return str(json.loads('"' + re.sub(r"\\+", r"\\", escape[0]) + '"'))


def folded(text: str) -> str:
    """Plain, with one space for whatever parts two words."""
    return _GAP.sub(" ", plain(text))


def joined(text: str) -> str:
    """The form in which texts are compared: plain, and with nothing between the words."""
    return _GAP.sub("", plain(text))


def may_be_split(text: str) -> bool:
    """Whether a folded text is the same however its parts are grouped. One word is not."""
    return " " in text or any(map(str.isdigit, text))


def _running_sums(text: str) -> NDArray[np.uint32]:
    """The difference of two is a weak hash of the text between, which says where to look closer."""
    codes = np.frombuffer(f"\0{text}".encode("utf-32-le", "surrogatepass"), "<u4")
    return np.cumsum((codes * np.uint32(0x9E3779B1)) ** 2 >> 8, dtype=np.uint32)


@dataclass(frozen=True)
class Forgotten:
    length: int  # when joined
    hint: int
    salt: str
    digest: str
    filler: str  # the letter and the digit of its mask
    splits: bool = False

    @classmethod
    def of(cls, text: str, salt: str, filler: str) -> "Forgotten":
        """`text` is folded."""
        letters = joined(text)
        hint = int(_running_sums(letters)[-1]) & 0xFFF
        return cls(len(letters), hint, salt, _hash(salt, letters), filler, may_be_split(text))

    def starts(self, text: str, sums: NDArray[np.uint32]) -> Iterator[int]:
        hints = (sums[self.length :] - sums[: -self.length]) & 0xFFF
        for start in np.flatnonzero(hints == self.hint).tolist():
            if _hash(self.salt, text[start : start + self.length]) == self.digest:
                yield start

    def is_meant(self, characters: Sequence[str], first: int, last: int) -> bool:
        """Whether these characters, which have its letters, are the text and no coincidence."""
        found = "".join(characters[first : last + 1])
        if " " in folded(found):
            return self.splits
        is_short_word = self.length <= _SYLLABLE and found.isascii() and found.isalpha()
        return not (is_short_word and _is_within_a_word(characters, first, last))

    def mask(self, character: str) -> str:
        """Gaps stay as they are, and an accent goes with its letter."""
        meant = _ESCAPES.sub(_unescaped, character)
        if not folded(meant).strip():
            return character if folded(meant) else ""
        letter, digit = self.filler[0], self.filler[1]
        return digit if meant.isdigit() else letter.upper() if meant.isupper() else letter


def _is_within_a_word(characters: Sequence[str], first: int, last: int) -> bool:
    """As Erin is in "ordering", and not in "Erins", "AskErin" or "merin@example.org"."""
    before = "".join(characters[max(first - _NEARBY, 0) : first])
    after = "".join(characters[last + 1 : last + _NEARBY])
    before, after = (_ESCAPES.sub(_unescaped, side) for side in (before, after))
    head, tail = re.split(r"[\s\"]", before)[-1], re.split(r"[\s\"]", after)[0]
    goes_back = re.search(r"[A-Za-z]\Z", head) and characters[first].islower()
    goes_on = re.match(r"(?!s\b)[a-z]", tail)
    return bool(goes_back or goes_on) and not _OF_AN_ADDRESS(f"{head}x{tail}")


def _hash(salt: str, text: str) -> str:
    return hashlib.sha256(f"{salt}{text}".encode(errors="replace")).hexdigest()


FORGOTTEN = MetaKey[list[Forgotten]]("forgotten", list[Forgotten], [])


def forgetter(store: Store) -> "Forgetter":
    return Forgetter(store.load(FORGOTTEN))


class Forgetter(Masker):
    """It is false if there is nothing to forget."""

    def __init__(self, forgotten: Sequence[Forgotten]) -> None:
        self._forgotten = forgotten
        self._shortest = min((each.length for each in forgotten), default=0)
        self._cached_mask = lru_cache(_REMEMBERED)(self._mask_either_way)

    def __bool__(self) -> bool:
        return bool(self._forgotten)

    def cleaned(self, record: Record) -> Record:
        """A copy, if anything is forgotten. Its expectation is checked on the real answer first."""
        return check_and_mask(record.copy(), self) if self else record

    def holds_mask(self, record: Record) -> bool:
        """Whether it may have lost a text, or a secret, so that a judge would not see it whole."""
        fillers = (rf"[{f.filler}]{{3}}|\b{f.filler[0]}{{2}}\b" for f in self._forgotten)
        said = repr([record.get(field) for field in _WITH_NUMBERS if field != "config"])
        return holds_mask(record) or any(re.search(each, said, re.IGNORECASE) for each in fillers)

    def record(self, record: Record) -> Record:
        fields = cast(dict[str, Any], record)
        for name, value in fields.items():
            if name != "cycle_id":
                fields[name] = self.value(value, numbers=name in _WITH_NUMBERS)
        return record

    def value(self, value: Any, *, numbers: bool = False) -> Any:
        """Any JSON, with its keys. With `numbers`, a phone number that was given as one too."""
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, dict):
            return {self.text(k): self.value(item, numbers=numbers) for k, item in value.items()}
        if isinstance(value, list):
            return [self.value(item, numbers=numbers) for item in value]
        if numbers and type(value) in (int, float) and "e" not in str(value):
            return type(value)(self.text(str(value)))
        return value

    def text(self, text: str) -> str:
        return self._cached_mask(text) if self else text

    def _mask_either_way(self, text: str) -> str:
        """A backslash may begin an escape, or part the folders of a path, before an n, r or t."""
        masked = self._mask(text)
        return "\\".join(map(self._mask, masked.split("\\"))) if "\\" in masked else masked

    def _mask(self, text: str) -> str:
        if not self._found(joined(text)):
            return text
        characters = _CHARACTER.findall(text)
        searched, origins = _traced(characters)
        masked = characters.copy()
        for forgotten, start in self._found(searched):
            first, last = origins[start], origins[start + forgotten.length - 1]
            if forgotten.is_meant(characters, first, last):
                masked[first : last + 1] = map(forgotten.mask, characters[first : last + 1])
        return "".join(masked)

    def _found(self, searched: str) -> list[tuple[Forgotten, int]]:
        if len(searched) < self._shortest:
            return []
        sums = _running_sums(searched)
        return [(each, start) for each in self._forgotten for start in each.starts(searched, sums)]


_letters_of = lru_cache(_REMEMBERED)(joined)


def _traced(characters: Sequence[str]) -> tuple[str, list[int]]:
    """The joined text, and for each of its letters the character that it came from."""
    letters = [(c, place) for place, each in enumerate(characters) for c in _letters_of(each)]
    return "".join(letter for letter, _ in letters), [place for _, place in letters]
