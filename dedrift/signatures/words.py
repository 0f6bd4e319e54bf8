"""Words that a canary always had and has lost, or never had and now uses.

Any one answer has words of its own, so the verdict is on a canary's whole cycle: a word counts when
so many of its distinct answers agree that chance would do it less than once in 10,000 times. With
too few answers for that, only a yes that turns to no does, or one number put for another.
"""

import math
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np

from dedrift.signatures.answer import Call
from dedrift.signatures.dates import CLOCK_WORDS
from dedrift.signatures.frame import Frame
from dedrift.signatures.prose import Prose
from dedrift.signatures.ruler import GoldenRows, Ruler, notes_of
from dedrift.signatures.signature import TEXT, Signature
from dedrift.stats.arrays import Floats, Ints

_NAME = "words"
_CHANCE, _CHANCE_IN_ONE_CYCLE = 1e-4, 1e-3
_WHOLE_FROM = 3  # answers; of fewer, only the decisive words are kept
_LONGER = 1.05  # words that only come or only go with such a change of length are that change
_SMALL_EDIT = 3  # words gained and lost
_CLOCK = frozenset(word.encode() for word in CLOCK_WORDS)
_VERDICTS = frozenset(("yes", "no", "true", "false"))
_VERDICT_BYTES = frozenset(word.encode() for word in _VERDICTS)
_NEGATIONS = frozenset(("not", "no", "never", "cannot", "t"))  # as in isn't
_FIRST_LETTER = ord("a")
_Changes = tuple[set[str], set[str]]  # the words lost, and the new ones


class _Note(NamedTuple):
    """A canary's answers in one cycle. Its words are joined by spaces."""

    answers: int
    distinct: int
    checksum: int  # of the text, if there is just one
    length: float
    # Those in every distinct answer, in all but one, and so on. The last holds the rarest.
    words: list[str]


def _lasting(prose: Prose) -> set[bytes]:
    """The words, without ids and the parts of a date or a time."""
    if not prose.has_digits:
        return prose.distinct
    words, kept = prose.words, set(prose.distinct)
    numeric = [at for at, word in enumerate(words) if not word.isalpha() and word.isascii()]
    kept.difference_update([words[at] for at in numeric])
    for at in numeric:
        word, near = words[at], words[max(at - 2, 0) : at] + words[at + 1 : at + 3]
        if len(word) <= 3 and word.isdigit() and _CLOCK.isdisjoint(near):  # noqa: SIM102
            if all(other[0] >= _FIRST_LETTER for other in near):
                kept.add(word)
    return kept


def _note(calls: Sequence[Call]) -> _Note | None:
    answers = [call.answer for call in calls if call.answer and call.answer.text]
    texts = {answer.text: answer.prose for answer in answers}
    if not texts:
        return None
    each = [_lasting(prose) for prose in texts.values()]
    if len(answers) < _WHOLE_FROM:
        each = [
            {w for w in words if w.isdigit() or w in _VERDICT_BYTES}
            if prose.has_digits
            else words & _VERDICT_BYTES
            for words, prose in zip(each, texts.values(), strict=True)
        ]
    levels: list[list[bytes]] = [[] for _ in each]
    for word, count in Counter(chain.from_iterable(each)).items():
        levels[-count].append(word)
    words = [b" ".join(sorted(level)).decode() for level in levels]
    checksum = zlib.crc32(next(iter(texts.values())).folded) if len(texts) == 1 else 0
    length = sum(map(len, texts)) / len(texts)
    return _Note(len(answers), len(texts), checksum, round(length, 1), words)


def _words(levels: Iterable[str]) -> set[str]:
    return set(" ".join(levels).split())


@cache
def _quorum(golden: int, answers: int) -> int | None:
    """How many of the answers must agree on a word, by Fisher's exact test. At least two thirds."""
    for agree in range(math.ceil(2 * answers / 3), answers + 1):
        if math.comb(answers, agree) / math.comb(golden + answers, agree) <= _CHANCE:
            return agree
    return None


class _Usual(NamedTuple):
    always: set[str]
    ever: set[str]
    length: float


class _Words(Ruler):
    def __init__(self, golden: GoldenRows) -> None:
        self._golden: defaultdict[int, dict[int, _Note]] = defaultdict(dict)
        for cycle, (frame, canary) in enumerate(golden.cycles):
            for number, _, note in notes_of(_NAME, frame, canary):
                self._golden[number][cycle] = _Note(*note)
        self._usual = lru_cache(maxsize=512)(self._read_usual)

    def _read_usual(self, number: int, own: int | None) -> _Usual:
        notes = [note for cycle, note in self._golden[number].items() if cycle != own]
        return _Usual(
            set.intersection(*(_words(note.words[:1]) for note in notes)),
            _words(level for note in notes for level in note.words),
            sum(note.length for note in notes) / len(notes),
        )

    def _changes(self, number: int, own: int | None, note: _Note, agree: int) -> _Changes:
        """The words that so many distinct answers lack, and those that so many have gained."""
        usual = self._usual(number, own)
        lost = usual.always - _words(note.words[:agree]) - CLOCK_WORDS
        new = _words(note.words[: note.distinct - agree + 1]) - usual.ever - CLOCK_WORDS
        longer = note.length / usual.length
        if (not lost and longer > _LONGER) or (not new and longer < 1 / _LONGER):
            return (lost & _NEGATIONS, new & _NEGATIONS) if len(lost | new) == 1 else (set(), set())
        return lost, new

    def _verdicts(
        self, frame: Frame, canary: Ints, own: int | None
    ) -> Iterator[tuple[list[int], set[str], set[str]]]:
        """For each canary that can be judged: the rows that stand for it, the lost and the new."""
        for number, rows, fields in notes_of(_NAME, frame, canary):
            note, golden = _Note(*fields), list(self._golden.get(number, {}).values())
            answers = sum(each.answers for each in golden)
            if len(golden) <= 1:  # no cycle can be left out, so chance itself must be slight
                if math.comb(2 * answers, answers) * _CHANCE_IN_ONE_CYCLE < 1:
                    continue
                if own is not None:
                    yield rows, set(), set()
                    continue
            whole = min(each.answers for each in (note, *golden)) >= _WHOLE_FROM
            texts = sum(e.distinct for e in golden if e.distinct > 1)
            texts += len({e.checksum for e in golden if e.distinct == 1})
            agree = _quorum(texts, note.distinct) if whole else None
            lost, new = self._changes(number, own, note, agree or note.distinct)
            if agree:
                yield rows, lost, new
                continue
            # Few answers give one verdict, not one each. Those that never varied count in full.
            counted = rows if texts == 1 or (len(golden) == 1 and whole) else rows[:1]
            yield counted, *_decisive(lost, new, edits=whole and texts == 1)

    def read(self, frame: Frame, canary: Ints, own: int | None) -> Floats:
        values = np.full(len(canary), np.nan)
        same: list[int] = []
        changed: list[int] = []
        for rows, lost, new in self._verdicts(frame, canary, own):
            (changed if lost or new else same).extend(rows)
        values[same], values[changed] = 0, 1
        return values

    def details(self, frame: Frame, canary: Ints) -> Iterable[str]:
        for _, lost, new in self._verdicts(frame, canary, None):
            if lost or new:
                word = min(lost | new, key=lambda word: (*_telling(word), word in new, word))
                yield f'{"lost" if word in lost else "gained"} "{word}"'


def _telling(word: str) -> tuple[bool, ...]:
    return word not in _VERDICTS, word not in _NEGATIONS, not word.isdigit(), len(word) < 4


def _decisive(lost: set[str], new: set[str], edits: bool) -> _Changes:
    """The changes that no rewording makes. With `edits`, also a negation and little else."""
    if not (lost or new):
        return lost, new
    for is_kind in (_VERDICTS.__contains__, str.isdigit):
        before, after = set(filter(is_kind, lost)), set(filter(is_kind, new))
        if before and after:
            return before, after
    if edits and len(lost | new) <= _SMALL_EDIT:
        return lost & _NEGATIONS, new & _NEGATIONS
    return set(), set()


WORDS = Signature(
    _NAME,
    "rate",
    note=_note,
    ruler=lambda golden: _Words(golden) if golden.has("output_chars") else None,
    label="the share of answers with a changed word",
    trait=TEXT,
    part_of="semantic",
    rank=11,
    rises_only=True,
)
