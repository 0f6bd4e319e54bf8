"""A faint, lasting shift in wording, as a quantised or re-prompted model shows.

Three golden cycles are too few to see it, so the last cycles are held against the quiet ones before
them, by a two-sample kernel statistic (Gretton et al., 2012). Its units are whole cycles, and it
pairs only different ones, so that one odd cycle adds nothing and a service's wobble is allowed for.
"""

from collections.abc import Iterator, Sequence
from itertools import chain, islice, takewhile

import numpy as np

from dedrift.baseline.golden import Baseline
from dedrift.baseline.reference import History, Reference
from dedrift.records.cycle import Cycle
from dedrift.signatures.embedding import SKETCH
from dedrift.signatures.semantic import SEMANTIC, sketches
from dedrift.signatures.signature import TEXT
from dedrift.stats.arrays import Floats

_RECENT, _LASTING = 6, 4  # cycles, and how many of them must show it
_FEWEST_QUIET, _MOST_QUIET = 6, 24
_FOUND, _WITHOUT_ONE, _GONE = 3.5, 2.5, 1.5  # deviations; the second without the leading canary
_MOST_CALLS, _LARGEST_CYCLE = 25_000, 10_000  # these bound the cost of a check
_SUITE_WEIGHT = 0.25
_ROUNDING = 1e-4


def wording_shift(reference: Reference, newest: Cycle, onset: str | None = None) -> str | None:
    """The cycle since which the wording has shifted. `onset` is that of a shift found earlier."""
    baseline, history = reference.baseline, reference.history
    if SEMANTIC.name not in baseline.layout.signatures or newest.calls > _LARGEST_CYCLE:
        return None
    grants = [
        grant
        for grant in baseline.grants
        if grant.kind == "set" or any(TEXT in (t or ()) for t in (grant.covers or {}).values())
    ]
    start = history.cycle(grants[-1].cycles[0]).position

    def back_from(cycles: Iterator[Cycle], most: int) -> list[Cycle]:
        since = takewhile(lambda cycle: cycle.position >= start, islice(cycles, 2 * most))
        return list(islice((cycle for cycle in since if not cycle.outage), most))

    latest = chain([newest], history.before(newest))
    quiet = int(np.clip(_MOST_CALLS // max(newest.calls, 1) - _RECENT, _FEWEST_QUIET, _MOST_QUIET))
    if onset is not None and (began := history.cycle(onset)).position > start:
        recent = [c for c in back_from(latest, 2 * _RECENT) if c.position >= began.position]
        cycles = [*recent, *back_from(history.before(began), quiet)]
        if min(len(recent), len(cycles) - len(recent)) < 2:
            return onset
        likeness = _likeness(_moves(baseline, history, cycles))
        return onset if _deviations(likeness, len(recent)) > _GONE else None
    cycles = back_from(latest, _RECENT + quiet)
    if len(cycles) < _RECENT + _FEWEST_QUIET:
        return None
    moves = _moves(baseline, history, cycles)
    likeness = _likeness(moves)
    support = likeness[:_RECENT, :_RECENT].sum(axis=1)
    if _deviations(likeness, _RECENT) < _FOUND or (support > support.mean() / 3).sum() < _LASTING:
        return None
    leading = _standard(_gram(moves))[:, :_RECENT, :_RECENT].sum(axis=(1, 2)).argmax()
    if _deviations(_likeness(np.delete(moves, leading, axis=0)), _RECENT) < _WITHOUT_ONE:
        return None
    lengths = range(_LASTING, len(cycles) // 2 + 1)
    length = max(lengths, key=lambda length: _deviations(likeness, length))
    golden = [history.cycle(name) for name in grants[-1].cycles[-_RECENT:]]
    if outside := [cycle for cycle in golden if cycle not in cycles]:
        wider = _likeness(_moves(baseline, history, [*cycles, *outside]))
        if _is_a_return(wider, length, len(cycles)):
            return None
    return cycles[length - 1].id


def _is_a_return(likeness: Floats, recent: int, golden: int) -> bool:
    """Whether the first cycles are nearer than the next ones to those from `golden` on."""

    def distance(start: int, end: int) -> float:
        within = likeness[start:end, start:end].sum() / (end - start) / (end - start - 1)
        return float(within - 2 * likeness[start:end, golden:].mean())

    return distance(0, recent) < distance(recent, golden)


def _moves(baseline: Baseline, history: History, cycles: Sequence[Cycle]) -> Floats:
    """Canaries x cycles x features: how each departs from its mean, or zero without an answer."""
    found = [sketches(frame, baseline.locate(frame)) for frame in map(history.frame, cycles)]
    canaries = sorted(set().union(*found))
    moves = np.zeros((len(canaries), len(cycles), SKETCH), np.float32)
    for own, canary in zip(moves, canaries, strict=True):
        present = [index for index, each in enumerate(found) if canary in each]
        means = np.array([found[index][canary] for index in present])
        own[present] = means - means.mean(axis=0)
    return moves


def _gram(vectors: Floats) -> Floats:
    """Each two's inner product. `@` would wake BLAS's threads, which cost far more than this."""
    gram: Floats = np.vecdot(vectors[..., :, None, :], vectors[..., None, :, :])
    return gram


def _likeness(moves: Floats) -> Floats:
    """Between each two cycles, how alike they depart from the rest, in deviations."""
    own = _gram(moves)
    # Each canary against itself, and against the others: a prompt moves the same words everywhere.
    across = _gram(moves.sum(axis=0)) - own.sum(axis=0)
    return _standard(_standard(_standard(own).sum(axis=0)) + _SUITE_WEIGHT * _standard(across))


def _standard(gram: Floats) -> Floats:
    """Without its diagonal, centred (Székely and Rizzo, 2014), and scaled to unit variance."""
    size = gram.shape[-1]
    apart = 1 - np.eye(size)
    rows = (gram * apart).sum(axis=-1, keepdims=True) / (size - 2)
    centred = (
        gram - rows - rows.swapaxes(-1, -2) + rows.sum(axis=-2, keepdims=True) / (size - 1)
    ) * apart
    scale = np.sqrt((centred**2).sum(axis=(-1, -2), keepdims=True) / (size * (size - 3)))
    standard: Floats = centred / np.where(scale > _ROUNDING, scale, np.inf)
    return standard


def _deviations(likeness: Floats, recent: int) -> float:
    """How far the first cycles stand from the others, on the normal scale.

    Cycles that differ along one line, as with two backends, give the statistic a long tail. Its
    skew is taken out by Wilson and Hilferty's cube root.
    """
    size, others = len(likeness), len(likeness) - recent
    variance = 2 * recent * (recent - 1) * others * (others - 1) / ((size - 1) * (size - 2))
    statistic = likeness[:recent, :recent].sum() / np.sqrt(variance)
    skew = max(8**0.5 * (likeness @ likeness * likeness).sum() / (size * (size - 3)) ** 1.5, 1e-3)
    return float(6 / skew * (np.cbrt(1 + skew * statistic / 2) - 1) + skew / 6)
