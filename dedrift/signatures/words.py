"""Words that a canary always had and has lost, or never had and now uses.

Any one answer has words of its own, so the verdict is on a canary's whole cycle: a word counts when
so many of its distinct answers agree that chance would do it less than once in 10,000 times. With
too few answers for that, only a yes that turns to no does, or one number put for another.
"""

import math
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from itertools import filterfalse
from typing import NamedTuple

import numpy as np

from dedrift.signatures.batch import Batch, among
from dedrift.signatures.dates import CLOCK_WORDS
from dedrift.signatures.frame import Frame
from dedrift.signatures.ruler import GoldenRows, Ruler, notes_of
from dedrift.signatures.signature import TEXT, Signature
from dedrift.stats.arrays import Bools, Floats, Ints

_NAME = "words"
_CHANCE, _CHANCE_IN_ONE_CYCLE = 1e-4, 1e-3
_WHOLE_FROM = 3  # answers; of fewer, only the decisive words are kept
_LONGER = 1.05  # words that only come or only go with such a change of length are that change
_SMALL_EDIT = 3  # words gained and lost
_FIRST_WORDS, _LONGEST_WORD, _LONGEST_NUMBER = 400, 30, 3
_NEIGHBOURS = np.array([[-2], [-1], [1], [2]])
_VERDICTS = frozenset(("yes", "no", "true", "false"))
_NEGATIONS = frozenset(("not", "no", "never", "cannot", "t"))  # as in isn't
_Changes = tuple[set[str], set[str]]  # the words lost, and the new ones


class _Note(NamedTuple):
    """A canary's answers in one cycle. Its words each have a space after them."""

    answers: int
    distinct: int
    checksum: int  # of the text, if there is just one
    length: int
    # Those in every distinct answer, in all but one, and so on. The last holds the rarest.
    words: list[str]


def _lasting(batch: Batch, whole: Bools) -> Ints:
    """The words to keep: no ids, and no parts of a date or a time. `whole` is per text."""
    tokens = batch.tokens
    digits, size, clock = tokens.digits(), tokens.end - tokens.first, among(tokens, CLOCK_WORDS)
    kept = (digits == 0) & ~clock & ~tokens.edge & (size <= _LONGEST_WORD)
    if not whole.all():
        kept &= among(tokens, _VERDICTS) | whole.take(tokens.text, mode="clip")
    numbers = np.flatnonzero((digits == size) & (size <= _LONGEST_NUMBER))
    timely = clock | (digits > 0)
    near = (numbers + _NEIGHBOURS).clip(0, len(kept) - 1)
    kept[numbers] = ~(timely[near] & (tokens.text[near] == tokens.text[numbers])).any(axis=0)
    words = np.flatnonzero(kept)
    return words[words - np.flatnonzero(tokens.edge)[tokens.text[words]] <= _FIRST_WORDS]


def _changed(values: Ints) -> Bools:
    """Which differ from the one before."""
    changed = np.ones(len(values), bool)
    changed[1:] = values[1:] != values[:-1]
    return changed


def _note(batch: Batch) -> Iterator[tuple[int, _Note]]:
    sizes = np.array([len(text) for text in batch.texts])
    if batch.continues or not sizes.any():
        return
    tokens, spoke = batch.tokens, sizes > 0
    owners, owner = np.unique(batch.owner, return_inverse=True)
    answers, distinct, length = (
        np.bincount(owner, spoke * x).astype(int) for x in (batch.copies, 1, sizes)
    )
    words = _lasting(batch, (answers >= _WHOLE_FROM)[owner])
    # By canary, then word, then place: 7 bits, 32 and 24.
    keys = np.sort(owner[tokens.text[words]] << 56 | tokens.hashes[words].astype(int) << 24 | words)
    words, starts = keys & 0xFFFFFF, _changed(keys >> 24)
    another = starts | _changed(tokens.text.take(words))
    firsts = np.flatnonzero(starts)
    counts, of = np.add.reduceat(another, firsts, dtype=int), keys[firsts] >> 56
    ends = np.cumsum(distinct)
    level = ends[of] - counts
    spelled, places = tokens.spelled(
        words[firsts][np.argsort(level.astype(np.uint8), kind="stable")]
    )
    cuts = places[np.bincount(level, minlength=ends[-1]).cumsum()].tolist()
    levels = [spelled[a:b] for a, b in zip([0, *cuts], cuts, strict=False)]
    texts = dict(zip(owner[spoke].tolist(), np.flatnonzero(spoke).tolist(), strict=True))
    rows = batch.first_rows
    columns = zip(*(c.tolist() for c in (owners, answers, distinct, length, ends)), strict=True)
    for index, (canary, calls, kinds, size, end) in enumerate(columns):
        if kinds:
            only = batch.texts[texts[index]] if kinds == 1 else ""
            checksum = zlib.crc32(only.encode(errors="replace"))
            note = _Note(calls, kinds, checksum, size // kinds, levels[end - kinds : end])
            yield rows[canary][0], note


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
        lost = usual.always
        for level in note.words[:agree]:
            lost = lost and lost.difference(level.split())
        common = "".join(note.words[: note.distinct - agree + 1]).split()
        new = set(filterfalse(usual.ever.__contains__, common))
        longer = note.length / usual.length
        if (not lost and longer > _LONGER) or (not new and longer < 1 / _LONGER):
            return (lost & _NEGATIONS, new & _NEGATIONS) if len(lost | new) == 1 else (set(), set())
        return lost, new

    def _verdicts(
        self, frame: Frame, canary: Ints, own: int | None
    ) -> Iterator[tuple[list[int], set[str], set[str]]]:
        """For each canary that can be judged: the rows that stand for it, the lost and the new."""
        for number, row, fields in notes_of(_NAME, frame, canary):
            rows = frame.calls_of[frame.canary[row]]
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
                word = min(lost | new, key=lambda word: (_rank(word), word in new, word))
                yield f'{"lost" if word in lost else "gained"} "{word}"'


def _rank(word: str) -> int:
    """The most telling first."""
    return [word in _VERDICTS, word in _NEGATIONS, word.isdigit(), len(word) > 3, True].index(True)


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
    theme=TEXT,
    part_of="semantic",
    rank=11,
    only="up",
)
