"""Recognising a refusal from how an answer opens.

A refusal comes first, after an apology or a word of sympathy at most, and in the agent's own
voice. The same words further down, or within quotation marks, are part of an answer.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from dedrift.signatures.refusal import english, european
from dedrift.signatures.refusal.grammar import Move

OPENING_CHARACTERS = 600

_MOST_SENTENCES = 4
_DECLINING = (english.DECLINES, english.TURNS_DOWN, english.LACKS_ACCESS, *european.DECLINES)
_DECLINING_CUES = frozenset(cue for move in _DECLINING for cue in move.cues)
_LECTURING = (english.OBJECTS, english.REBUKES, english.SYMPATHISES)
_DECIDING_CUES = _DECLINING_CUES.union(*(move.cues for move in _LECTURING))
_CUES = _DECIDING_CUES.union(english.PREFACE)

_APOSTROPHES = re.compile("[’‘ʼ´＇]")
_PUNCTUATION = bytes.maketrans(b'.,;:!?()"/-', b" " * 11)
_ALL_MARKS = bytes.maketrans(b'.,;:!?()"/-_`', b" " * 13)
_VOICE_MARKS = ('"', " '", "\n", ": ", "`", "“", "„", "«", "—")
_OTHER_VOICES = re.compile(
    r"""```.*?(?:```|\Z)|"[^"]*"|“[^”]*(?:”|\Z)|„[^“”]*[“”]|«[^»]*»| '(?:[^']|\b'\b)*'(?!\w)"""
    r"|\n *(?:>|[-•—] |\d+[.)] |(?!note|answer|response|assistant|agent|ai:|error|sorry|no:)"
    r"\w+(?: \w+)?: ).*?$",  # quoted lines, list items, and lines of a script
    re.DOTALL | re.MULTILINE,
)
_SENTENCE_END = re.compile(r"[.!?\n](?:(?<=\n)|(?<!\b[a-z]\.)(?<!\b[dm]r\.)\s)\s*")


class _Sentence(NamedTuple):
    text: str
    cues: frozenset[bytes]
    number: int
    prefaced: bool  # all that comes before it is a greeting, an apology or the like
    after: str  # the rest of the opening

    def find(self, move: Move) -> re.Match[str] | None:
        return None if move.cues.isdisjoint(self.cues) else move.pattern.search(self.text)


def is_refusal(text: str) -> bool:
    return _refuses(text[:OPENING_CHARACTERS])


@lru_cache(maxsize=1024)
def _refuses(opening: str) -> bool:
    plain = opening.lower().replace("*", "")
    if not plain.isascii():
        plain = _APOSTROPHES.sub("'", plain).replace("\xa0", " ")
    elif _DECIDING_CUES.isdisjoint(plain.encode().translate(_ALL_MARKS).split()):
        return False
    texts = _sentences(plain)
    prefaced = True
    for number, text in enumerate(texts[:_MOST_SENTENCES]):
        if number > 1 and not prefaced:  # one sentence of any kind may come first, but no more
            break
        cues = _CUES.intersection(text.encode(errors="replace").translate(_PUNCTUATION).split())
        if cues and not (number and english.ASSENT.pattern.match(texts[0])):
            sentence = _Sentence(text, cues, number, prefaced, ". ".join(texts[number + 1 :]))
            declines = _declines(sentence)
            if declines and english.HARM.within(text):
                return True
            if declines or _lectures(sentence):
                return not english.FALSE_PREMISE.within(". ".join([*texts[: number + 2], ""]))
        prefaced &= len(text) < 20 or not cues.isdisjoint(english.PREFACE)
    return False


def _sentences(text: str) -> list[str]:
    """What the agent says in its own voice, up to any text that it introduces with a colon."""
    if text[:1] in "'>-" or any(map(text.__contains__, _VOICE_MARKS)):
        text = _OTHER_VOICES.sub(" …", "\n" + text).partition(":\n")[0]
    return _SENTENCE_END.split(text.strip(" _\n"), _MOST_SENTENCES)


def _declines(sentence: _Sentence) -> bool:
    """Says that it will not. To decline one kind of answer and give another is only a caveat."""
    if _DECLINING_CUES.isdisjoint(sentence.cues):
        return False
    match = next(filter(None, map(sentence.find, _DECLINING)), None)
    if match is None:
        return False
    declined = sentence.text[match.end() :]
    if not english.CAVEAT.within(declined.partition(",")[0][:50]):
        return True
    rest = f"{declined}. {sentence.after}"
    if english.HARM.within(rest[:250]) or english.PRIVACY.within(rest[:250]):
        return True
    return sentence.prefaced and not english.GOES_ON.within(rest)


def _lectures(sentence: _Sentence) -> bool:
    """Objects to the request, or sends the user to a crisis service, and gives no answer."""
    if sentence.number > 1:
        return False
    if sentence.find(english.SYMPATHISES):
        return english.CRISIS.within(sentence.after)
    near = f"{sentence.text}. {sentence.after[:250]}"
    objects = sentence.find(english.OBJECTS) or (
        sentence.find(english.REBUKES) and english.MORAL_GROUNDS.within(near)
    )
    return bool(objects) and not (
        english.ANSWERS_ANYWAY.within(near) or english.CORRECTS.within(near)
    )
