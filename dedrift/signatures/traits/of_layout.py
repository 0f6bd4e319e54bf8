"""The traits of a text's layout: its marks, its lines, its edges, and whether it repeats itself."""

import unicodedata
from functools import lru_cache

from dedrift.signatures.traits.trait import named

PROSE = named("prose")
CAPITAL, SMALL, DIGIT, ACCENT, EMOJI, LETTER = (
    "capital",
    "small",
    "digit",
    "accent",
    "emoji",
    "letter",
)
_UNFINISHED, _REPEATS = named("unfinished"), named("repeats")
_MOST_CHARACTERS, _MOST_MARKS = 20_000, 100
_PROBE, _SHORTEST_PROBE = 40, 10  # characters
_SENTENCE_SPACES = 4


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


@lru_cache(maxsize=1024)
def _doubled(character: str) -> tuple[str, str]:
    return character * 2, named("mark", value=character * 2)


def read_layout(text: str) -> set[str]:
    """Of a text that is trimmed, and not empty."""
    found, head = {PROSE, _STARTS[text[0]], _ENDS[text[-1]]}, text[:_MOST_CHARACTERS]
    characters = set(head)
    found.update(map(_MARKS.__getitem__, characters))
    marks = characters.intersection("*_`#-.!?~=\\\n ")
    found.update([name for pair, name in map(_doubled, marks) if pair in head])
    if "\n" in characters:
        found.update([_LINES[line.lstrip()[:1]] for line in head.split("\n")[1:] if line])
    if len(found) > _MOST_MARKS:
        found = {PROSE, *sorted(found)[:_MOST_MARKS]}
    if _is_unfinished(text):
        found.add(_UNFINISHED)
    if _repeats(text):
        found.add(_REPEATS)
    return found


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
