"""The anytime engine on counts alone."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from pydantic import ValidationError

from dedrift.baseline.table import Layout
from dedrift.config import AnytimeSettings, MaterialitySettings
from dedrift.engines.anytime.model import Scalars, Terms, Totals
from dedrift.engines.anytime.monitor import build_model
from dedrift.errors import DedriftError
from dedrift.stats.arrays import Bools, Floats

CELLS_AT_ONCE = 3000  # more runs at once than this allows would not fit the processor's cache
_MOST_TRIALS = 1e6


def replay_counts(
    successes: ArrayLike,
    trials: ArrayLike,
    *,
    golden: int,
    rate_model: str = "changepoint",
    wobble: str = "auto",
    alpha: float = 0.05,
) -> Bools:
    """Whether an alert stands after each cycle, by the engine and the defaults of `check`.

    `successes` has the shape (runs, cycles, signatures, families), and `trials` broadcasts to it.
    The first `golden` cycles are the baseline. No trials means no data. The result has the shape
    (runs, cycles - golden).

    >>> successes = np.array([1, 0, 2, 1, 1, 0, 19, 20]).reshape(1, 8, 1, 1)
    >>> replay_counts(successes, 21, golden=5)
    array([[False,  True,  True]])
    """
    settings = anytime_settings(rate_model=rate_model, wobble=wobble, alpha=alpha)
    hits, tries = _checked(successes, trials)
    runs, cycles, signatures, families = hits.shape
    if isinstance(golden, bool) or not isinstance(golden, int | np.integer):
        raise DedriftError(f"replay_counts: golden is {golden!r}. Give a whole number of cycles.")
    if not 1 <= golden <= cycles:
        raise DedriftError(f"replay_counts: golden is {golden}. Give from 1 to {cycles} cycles.")
    if not tries[:, :golden].any(axis=(1, 2, 3)).all():
        raise DedriftError(
            "replay_counts: a run has no trials in its golden cycles to compare with."
        )
    alerts = np.zeros((runs, cycles - golden), bool)
    batch = max(1, CELLS_AT_ONCE // (signatures * families))
    for start in range(0, runs, batch):
        part = slice(start, start + batch)
        stream = zip(hits[part].swapaxes(0, 1), tries[part].swapaxes(0, 1), strict=True)
        for cycle, standing in enumerate(watch_counts(stream, golden, settings)):
            alerts[part, cycle] = standing
    return alerts


def watch_counts(
    cycles: Iterable[tuple[Floats, Floats]], golden: int, settings: AnytimeSettings
) -> Iterator[Bools]:
    """For each cycle after the golden ones, in which runs an alert stands.

    A cycle is its successes and its trials, each as runs x signatures x families.
    """
    stream = iter(cycles)
    first = list(islice(stream, golden))
    _, signatures, families = first[0][0].shape
    names = tuple(map(str, range(families)))
    layout = Layout(
        names, names, np.arange(families), ("refusal",) * signatures
    )  # any rate will do
    baseline = [_totals(*cycle) for cycle in first]
    no_scalars = Scalars(*np.zeros((4, signatures * families)))
    model = build_model(Terms(layout, baseline, no_scalars, settings, MaterialitySettings()))
    for number, cycle in enumerate(stream):
        yield np.logical_or.reduce(model.step(number, _totals(*cycle)), axis=1)


def _totals(successes: Floats, trials: Floats) -> Totals:
    hits, tries = (
        counts.swapaxes(1, 2).reshape(len(counts), -1).astype(float)
        for counts in (successes, trials)
    )
    return Totals(tries, hits, hits)


def anytime_settings(**given: Any) -> AnytimeSettings:
    """Settings that come from arguments, not from the config."""
    try:
        return AnytimeSettings(**given)
    except ValidationError as error:
        problem = error.errors()[0]
        about = "".join(f"{name} is {given[str(name)]!r}. " for name in problem["loc"])
        raise DedriftError(f"{about}{problem['msg'].removeprefix('Value error, ')}.") from error


def _checked(successes: ArrayLike, trials: ArrayLike) -> tuple[Floats, Floats]:
    hits, tries = _counts("successes", successes), _counts("trials", trials)
    if hits.ndim != 4 or 0 in hits.shape[1:]:
        raise DedriftError(
            f"replay_counts: successes has the shape {hits.shape}. It must be (runs, cycles,"
            " signatures, families), with at least one cycle, signature and family."
        )
    try:
        tries = np.broadcast_to(tries, hits.shape)
    except ValueError as error:
        raise DedriftError(
            f"replay_counts: trials has the shape {tries.shape}, which does not broadcast to the"
            f" shape of successes, {hits.shape}."
        ) from error
    if (excess := hits > tries).any():
        place = tuple(np.argwhere(excess)[0].tolist())
        raise DedriftError(f"replay_counts: there are more successes than trials at {place}.")
    return hits, tries


def _counts(name: str, given: ArrayLike) -> Floats:
    try:
        counts = np.asarray(given)
    except ValueError as error:
        raise DedriftError(f"replay_counts: {name} is not a rectangular array.") from error
    kind = counts.dtype.kind
    whole = kind in "biu" or (kind == "f" and (counts == np.floor(counts)).all())
    if not whole or counts.min(initial=0) < 0 or counts.max(initial=0) > _MOST_TRIALS:
        raise DedriftError(
            f"replay_counts: {name} must hold whole numbers from 0 to {_MOST_TRIALS:,.0f}. For"
            " missing data, give 0 successes in 0 trials."
        )
    return counts
