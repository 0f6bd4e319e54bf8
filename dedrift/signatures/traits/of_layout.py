"""The traits of a text's layout: its marks, its lines, its edges, and whether it repeats itself."""

import unicodedata
from string import ascii_lowercase, ascii_uppercase, digits

import numpy as np

from dedrift.signatures.traits.trait import named

PROSE = named("prose")
CAPITAL, SMALL, LETTER = "capital", "small", "letter"
DIGIT, ACCENT, EMOJI = "digit", "accent", "emoji"
_UNFINISHED, _REPEATS = named("unfinished"), named("repeats")
_MOST_CHARACTERS, _MOST_MARKS = 20_000, 100
_PROBE, _SHORTEST_PROBE = 40, 10  # characters
_SENTENCE_SPACES = 4
_DOUBLED = {ord(mark): named("mark", value=mark * 2) for mark in "*_`#-.!?~=\\\n "}
_ASCII = bytes(range(128))
_ONE_OF_EACH_KIND = bytes.maketrans(
    (ascii_lowercase + ascii_uppercase + digits).encode(), b"a" * 26 + b"A" * 26 + b"0" * 10
)


def _kind(character: str) -> str:
    """Letters, digits and pictures count by their kind, and any other character as itself."""
    category = unicodedata.category(character)
    if category == "So" or character in "\ufe0f\u200d" or "\U0001f3fb" <= character <= "\U0001f3ff":
        return EMOJI
    if category[0] in "LM":
        return CAPITAL if character.isupper() else SMALL if character.islower() else LETTER
    return DIGIT if category[0] == "N" else character


class _Names(dict[str, str]):
    """By character, the name of one rule's trait for it."""

    def __init__(self, rule: str) -> None:
        self._rule = rule

    def __missing__(self, character: str) -> str:
        kind = _kind(character) if character else "\n"
        if self._rule == "mark" and "À" <= character <= "ɏ" and character.isalpha():
            kind = ACCENT
        return self.setdefault(character, named(self._rule, value=kind))


_MARKS, _LINES, _STARTS, _ENDS = map(_Names, ("mark", "line", "start", "end"))


def read_layout(text: str) -> set[str]:
    """Of a text that is trimmed, and not empty."""
    found, head = {PROSE, _STARTS[text[0]], _ENDS[text[-1]]}, text[:_MOST_CHARACTERS]
    encoded = head.encode(errors="surrogatepass")
    found.update(map(_MARKS.__getitem__, _characters(encoded)), _doubled_marks(encoded))
    if "\n" in head:
        found.update([_LINES[line.lstrip()[:1]] for line in head.split("\n")[1:] if line])
    if len(found) > _MOST_MARKS:
        found = {PROSE, *sorted(found)[:_MOST_MARKS]}
    if _is_unfinished(text):
        found.add(_UNFINISHED)
    if _repeats(text):
        found.add(_REPEATS)
    return found


def _characters(text: bytes) -> set[str]:
    """Those that it holds, with `a`, `A` and `0` for their kinds. `set(text)` is far slower."""
    absent = _ASCII.translate(None, text.translate(_ONE_OF_EACH_KIND))
    present = _ASCII.translate(None, absent) + text.translate(None, _ASCII)
    return set(present.decode(errors="surrogatepass"))


def _doubled_marks(text: bytes) -> list[str]:
    codes = np.frombuffer(text, np.uint8)
    doubled = codes[1:][codes[1:] == codes[:-1]].tobytes()
    return [name for code, name in _DOUBLED.items() if code in doubled]


def _is_unfinished(text: str) -> bool:
    """It stops inside a sentence. An item of a list, or a signature, needs no full stop."""
    if not (text[-1].isalnum() or text[-1] == ","):
        return False
    line = text[text.rfind("\n") + 1 :]
    return line[0].isalpha() and line.count(" ") >= _SENTENCE_SPACES


def _repeats(text: str) -> bool:
    """Its beginning comes again, or its end has come before."""
    size = min(_PROBE, len(text) // 2 - 1)
    if size < _SHORTEST_PROBE:
        return False
    return text.find(text[:size], size) > 0 or text.find(text[-size:], 0, len(text) - size) >= 0
