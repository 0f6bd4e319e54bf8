"""What an "ok" rules out, and what is too thinly watched for it to speak of."""

from collections.abc import Sequence
from itertools import chain, islice, takewhile
from math import ceil

import numpy as np

from dedrift.baseline.golden import Baseline
from dedrift.baseline.grant import Epoch
from dedrift.baseline.reference import Reference
from dedrift.config import Config
from dedrift.engines import reach
from dedrift.engines.anytime.weights import signature_shares
from dedrift.incidents.verdict import Assurance, CheckResult
from dedrift.records.cycle import Cycle
from dedrift.stats.arrays import Bools, Floats, Ints

# How the agent varies is read from the golden cycles and a few of the latest, whatever the history.
_FEWEST_READ, _MOST_READ, _ENOUGH_CALLS = 2, 16, 2000
_COUNTED = 64
_WINDOWS = {24: 12, 12: 6, 4: 4, 3: 3}  # from so many cycles on, it speaks of a fall so long ago
_CANARY_SHARE = 0.01  # of the error budget: about what all the canaries' own tests of one rate get


def assurance(
    result: CheckResult, reference: Reference | None, config: Config, epoch: Epoch | None
) -> Assurance | None:
    """For an ok. `epoch` is anytime mode's current one, and is None in fixed mode."""
    if result.verdict != "ok" or reference is None or result.cycle is None:
        return None
    baseline, history = reference.baseline, reference.history
    start = history.cycle(epoch.terms.get("since", epoch.after)) if epoch else reference.last_golden
    back = chain([result.cycle], history.before(result.cycle))
    latest = list(islice(takewhile(lambda c: c.position > start.position, back), _COUNTED))
    watched = len(latest)
    if watched == _COUNTED:
        watched = max(watched, result.cycle.position[1] - start.position[1])
    judged = _watched(baseline, "passed")
    signature = "passed" if judged.any() else "refusal"
    names = np.array(baseline.layout.canaries, object)
    unjudged = tuple(names[~judged])
    known = {name for i in result.incidents if i.active for name in i.canaries}
    inside = _watched(baseline, signature) & [name not in known for name in names]
    habits = _habits(reference, signature, inside, latest, watched)
    if habits is None:
        return Assurance(signature, None, 0, "", (), unjudged)
    gate = config.materiality.signatures.get(signature, config.materiality.rate_points) / 100
    if epoch is None:
        cycles, window = 1, config.project.rolling_window_cycles
        before = max(habits.golden, min(window, habits.golden + watched - 1))
        fall = reach.fixed_fall(habits, result.level, window, gate)
    else:
        cycles = next((n for least, n in _WINDOWS.items() if watched >= least), 0)
        if not cycles or config.anytime.rate_model != "changepoint":
            return Assurance(signature, None, 0, "", (), unjudged)
        layout, before = baseline.layout, habits.golden + watched - cycles
        shares = signature_shares(layout, baseline.levels.watched.max(axis=0, keepdims=True))[0]
        budget = result.level * shares[layout.signatures.index(signature)]
        if config.anytime.epoch_allocation == "geometric":
            budget *= 0.5 ** min(epoch.number + 1, 900)
        fall = reach.anytime_fall(habits, cycles, budget, gate)
    thin = reach.too_thin(habits, cycles, before, result.level * _CANARY_SHARE / inside.sum())
    points = None if fall is None else _rounded_up(100 * fall)
    since = latest[cycles - 1].id
    return Assurance(signature, points, cycles, since, tuple(names[inside][thin]), unjudged)


def _rounded_up(points: float) -> float:
    return ceil(points * 10) / 10 if points < 10 else float(ceil(points))


def _watched(baseline: Baseline, signature: str) -> Bools:
    names = baseline.layout.signatures
    if signature not in names:
        return np.zeros(len(baseline.canaries), bool)
    return baseline.levels.watched[:, names.index(signature)]


def _habits(
    reference: Reference, signature: str, inside: Bools, latest: Sequence[Cycle], watched: int
) -> reach.Habits | None:
    """It leaves in `inside` only the canaries that have lately answered."""
    if not (inside.any() and latest):
        return None
    baseline = reference.baseline
    column = baseline.layout.signatures.index(signature)
    golden = [
        _tally(t.canary, t.values[:, column], signature, inside) for t in baseline.golden.tables
    ]
    most = min(max(_ENOUGH_CALLS // max(latest[0].calls, 1), _FEWEST_READ), _MOST_READ)
    frames = map(reference.history.frame, latest[:most])
    lately = np.array(
        [_tally(baseline.locate(f), f.column(signature), signature, inside) for f in frames]
    )
    inside &= lately[:, 1].any(axis=0)
    if not inside.any():
        return None
    bad, answers = np.concatenate([golden, lately])[:, :, inside].swapaxes(0, 1)
    rate, sizes = bad.sum(axis=0) / answers.sum(axis=0), answers.sum(axis=1)
    variance = rate * (1 - rate) * answers.sum(axis=0) / np.maximum(answers.sum(axis=0) - 1, 1)
    squares = ((bad - answers * rate).sum(axis=1) ** 2).sum() * len(sizes) / (len(sizes) - 1)
    wobble = max(squares - (answers @ variance).sum(), 0) / (sizes**2).sum()
    each = lately[:, 1, inside].mean(axis=0)
    cycles = len(reference.grants[0].cycles)
    return reach.Habits(bad.sum(axis=0), answers.sum(axis=0), each, wobble, cycles, watched)


def _tally(canary: Ints, values: Floats, signature: str, inside: Bools) -> Floats:
    """Per canary, its bad answers and all of them."""
    judged = (canary >= 0) & ~np.isnan(values)
    kinds = judged & (values == (signature == "refusal")), judged
    return np.array([np.bincount(canary[kind], minlength=len(inside)) for kind in kinds], float)
