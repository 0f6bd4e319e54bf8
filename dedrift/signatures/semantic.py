"""How far an answer's wording lies from the golden answers.

All of it rests on the mean inner product with their unit vectors. Being linear in the golden
answers, that mean has the same expectation however many there are, so golden rows can leave their
own cycle out unbiased.
"""

import zlib
from collections.abc import Iterator

import numpy as np

from dedrift.signatures.batch import Batch
from dedrift.signatures.embedding import DIMENSIONS, SKETCH
from dedrift.signatures.frame import Frame
from dedrift.signatures.ruler import GoldenRows, Ruler, notes_of
from dedrift.signatures.signature import TEXT, Signature
from dedrift.stats.arrays import Bools, Floats, Ints

_FREE_TEXT = 100  # characters, from which the same answer is seldom worded the same way twice
_REWORDED, _PARAPHRASED = 0.7, 0.25  # how far that moves the hashed vector, and a sentence model's
_SENTENCE = 40  # characters
_OFF_TOPIC_SHARE, _OFF_TOPIC_GAP = 0.4, 0.25  # of the golden answers' likeness to each other
_ENOUGH_LONE = 10  # canaries
_MOST_SKETCHES = 64  # canaries
_ZERO, _LEVELS = ord("?"), 28  # so a sketch is spelled from # to [, with no escapes
_MOST_STEPS = 12


def _note(batch: Batch) -> Iterator[tuple[int, tuple[int, str]]]:
    """Sketches: a canary's mean wording, in more dimensions than an answer's vector can afford.

    A large suite is sampled by id, so that each cycle has the same canaries.
    """
    step = 1 << ((batch.canaries - 1) // _MOST_SKETCHES).bit_length()
    rows = {
        canary: row
        for canary, (row, call) in batch.first_rows.items()
        if zlib.crc32(call.record["canary_id"].encode(errors="replace")) % step == 0
    }
    if rows and batch.texts:
        owners, group = np.unique(batch.owner, return_inverse=True)
        answers = np.bincount(group, batch.copies)
        steps = np.minimum(answers, _MOST_STEPS)
        sums = batch.tokens.sketches(group, batch.copies)
        sums *= (steps / answers)[:, None]
        spelled = sums.round(out=sums).clip(-_LEVELS, _LEVELS, out=sums).astype(np.int8) + _ZERO
        for canary, count, sketch in zip(owners.tolist(), steps.tolist(), spelled, strict=True):
            if canary in rows:
                yield rows[canary], (int(count), sketch.tobytes().decode())


def sketches(frame: Frame, canary: Ints) -> dict[int, Floats]:
    """By canary, the share of its answers with each word and pair of words, hashed."""
    notes = {number: note for number, _, note in notes_of(SEMANTIC.name, frame, canary)}
    spelled = np.frombuffer("".join(sketch for _, sketch in notes.values()).encode(), np.uint8)
    shares = spelled.reshape(len(notes), SKETCH) - np.float32(_ZERO)
    shares /= np.array([steps for steps, _ in notes.values()], np.float32)[:, None]
    return dict(zip(notes, shares, strict=True))


def _unit_vectors(frame: Frame, rows: Ints) -> Floats:
    vectors = frame.vectors[frame.vector[rows]].astype(np.float32)
    vectors /= np.maximum(np.sqrt(_dots(vectors, vectors)), 1)[:, None]
    return vectors


def _sums_by(groups: Ints, vectors: Floats) -> tuple[Ints, Floats, Ints]:
    """The distinct groups, the sum of each one's vectors, and how many it has."""
    order = np.argsort(groups, kind="stable")
    distinct, starts, counts = np.unique(groups[order], return_index=True, return_counts=True)
    sums = vectors[order[starts]]
    for place in range(1, counts.max(initial=0)):
        longer = counts > place
        sums[longer] += vectors[order[starts[longer] + place]]
    return distinct, sums, counts


def _dots(these: Floats, those: Floats) -> Floats:
    dots: Floats = np.einsum("ij,ij->i", these, those)
    return dots


def _distance(likeness: Floats) -> Floats:
    """Rounding makes equal answers tie exactly, whatever the order of summation."""
    distance: Floats = np.clip(1 - likeness, 0, 1).round(4)
    return distance


def _embedded(frame: Frame, canary: Ints) -> Ints:
    return np.flatnonzero((canary >= 0) & (frame.vector >= 0))


class _GoldenVectors:
    """Per canary, the sum and the count of its golden vectors: of all, and of its last cycle's."""

    def __init__(self, golden: GoldenRows) -> None:
        width = max((frame.vectors.shape[1] for frame, _ in golden.cycles), default=0)
        self.sums, last_sums = np.zeros((2, golden.canaries, width), np.float32)
        self.counts, last_counts = np.zeros((2, golden.canaries))
        for frame, canary in golden.cycles:
            if len(rows := _embedded(frame, canary)):
                numbers, sums, counts = _sums_by(canary[rows], _unit_vectors(frame, rows))
                last_sums[numbers], last_counts[numbers] = sums, counts
                self.sums[numbers] += sums
                self.counts[numbers] += counts
        several = last_counts < self.counts
        but_last = (
            self.sums - last_sums * several[:, None],
            self.counts - last_counts * several,
        )
        self._later = [(*pair, _mutual(*pair)) for pair in ((self.sums, self.counts), but_last)]

    def likeness(
        self, frame: Frame, canary: Ints, own: int | None, *, alike: bool = False
    ) -> tuple[Floats, Floats]:
        """Per row: how like its canary's golden answers it is, and how like each other they are.

        With `alike`, a later row does without one golden cycle, as a golden row must.
        """
        likeness, usual = np.full((2, len(canary)), np.nan)
        if len(rows := _embedded(frame, canary)):
            numbers, vectors = canary[rows], _unit_vectors(frame, rows)
            others, count, mutual = (each[numbers] for each in self._later[alike and own is None])
            if own is not None:
                distinct, sums, counts = _sums_by(numbers, vectors)
                place = np.searchsorted(distinct, numbers)
                left_out, fewer = sums[place], counts[place]
                alone = fewer == count
                left_out[alone], fewer[alone] = vectors[alone], 1
                others, count = others - left_out, count - fewer
                mutual = _mutual(others, count)
            likeness[rows] = _dots(vectors, others) / np.where(count > 0, count, np.nan)
            usual[rows] = mutual
        return likeness, usual


def _mutual(sums: Floats, count: Floats) -> Floats:
    """The mean inner product of two different ones of the unit vectors that have these sums."""
    return (_dots(sums, sums) - count) / np.where(count > 1, count * (count - 1), np.nan)


def one_free_text(golden: GoldenRows) -> Bools:
    """The canaries whose golden answers are all the same, and neither short nor JSON."""
    vectors = golden.shared(_GoldenVectors)
    one_text = _mutual(vectors.sums, vectors.counts) > 1 - 1e-4
    for frame, canary in golden.cycles:
        fixed = (frame.column("output_chars") < _FREE_TEXT) | (frame.column("format_valid") > 0)
        one_text[canary[fixed & (canary >= 0)]] = False
    return one_text


class _Semantic(Ruler):
    """The mean cosine distance from the canary's golden answers.

    Where those are one and the same free text, as behind a cache, they say nothing of how answers
    vary. A distance that a fresh sample of the same answer would reach then counts as none.
    """

    def __init__(self, golden: GoldenRows) -> None:
        self._golden = vectors = golden.shared(_GoldenVectors)
        self._allowed = golden.shared(one_free_text) * (
            _REWORDED if vectors.sums.shape[1] == DIMENSIONS else _PARAPHRASED
        )

    def read(self, frame: Frame, canary: Ints, own: int | None) -> Floats:
        distance = _distance(self._golden.likeness(frame, canary, own)[0])
        return np.where(distance < self._allowed[canary], 0.0, distance)


class _OffTopic(Ruler):
    """An answer far less like the golden ones than they are like each other."""

    def __init__(self, golden: GoldenRows) -> None:
        self._golden = golden.shared(_GoldenVectors)

    def read(self, frame: Frame, canary: Ints, own: int | None) -> Floats:
        likeness, usual = self._golden.likeness(frame, canary, own, alike=True)
        limit = np.minimum(
            np.minimum(_OFF_TOPIC_SHARE * usual, usual - _OFF_TOPIC_GAP), 1 - _REWORDED
        )
        far = (likeness < limit) & (frame.column("output_chars") >= _SENTENCE)
        return np.where(np.isnan(usual), np.nan, far)


class _SuiteWording(Ruler):
    """Among canaries with one golden answer, the mean distance from the others' golden answers.

    One answer cannot show how a canary varies. But its old and new answers are equally far from
    the other canaries' old ones, unless the agent's wording has changed.
    """

    def __init__(self, golden: GoldenRows) -> None:
        self._golden = vectors = golden.shared(_GoldenVectors)
        self.lone: Bools = vectors.counts == 1
        self._total = vectors.sums[self.lone].sum(axis=0)

    def read(self, frame: Frame, canary: Ints, own: int | None) -> Floats:
        values = np.full(len(canary), np.nan)
        if len(rows := _embedded(frame, np.where(self.lone[canary], canary, -1))):
            others = self._total - self._golden.sums[canary[rows]]
            values[rows] = _distance(
                _dots(_unit_vectors(frame, rows), others) / (self.lone.sum() - 1)
            )
        return values


def _most_answers(golden: GoldenRows) -> float:
    return float(golden.shared(_GoldenVectors).counts.max(initial=0))


def _suite_wording(golden: GoldenRows) -> Ruler | None:
    ruler = _SuiteWording(golden)
    return ruler if ruler.lone.sum() >= _ENOUGH_LONE else None


SEMANTIC = Signature(
    "semantic",
    "distance",
    note=_note,
    ruler=lambda golden: _Semantic(golden) if _most_answers(golden) else None,
    label="the distance from the usual wording",
    theme=TEXT,
    rank=12,
    shares=3,
    only="up",
)
OFF_TOPIC = Signature(
    "off_topic",
    "rate",
    ruler=lambda golden: _OffTopic(golden) if _most_answers(golden) > 2 else None,
    label="the share of answers unlike any usual one",
    theme=TEXT,
    part_of="semantic",
    rank=13,
    only="up",
)
SUITE_WORDING = Signature(
    "suite_wording",
    "distance",
    ruler=_suite_wording,
    label="the distance from the suite's usual wording",
    theme=TEXT,
    part_of="semantic",
    rank=14,
    only="up",
)
