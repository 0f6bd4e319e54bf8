"""Every canary in the suite must have had a fresh, graded answer lately."""

from collections.abc import Collection, Iterator, Sequence
from functools import partial
from itertools import chain, islice

from dedrift.baseline.reference import History, Reference, latest
from dedrift.records.cycle import Cycle
from dedrift.signatures.frame import REPLAYED
from dedrift.text import listed
from dedrift.verdict.coverage import scores_missing, unscored
from dedrift.verdict.result import Reason

_LATELY = 3  # cycles. A critical canary has only the newest.
_UNGRADED_SHARE, _UNGRADED_ANSWERS = 0.2, 3  # of a cycle: more than a judge's ordinary errors


def blind_spots(
    reference: Reference, cycle: Cycle, missing: Collection[str], unwell: Collection[str]
) -> list[Reason]:
    """`missing` are the baseline's canaries that this cycle lacks. `unwell` have a finding."""
    history = reference.history
    lately = list(latest(history, cycle, _LATELY + 1))
    found = _absent(reference, lately, missing, unwell), _replayed(reference, lately)
    return list(islice(chain(*found, _ungraded(reference, lately)), 1))


def _absent(
    reference: Reference, lately: Sequence[Cycle], missing: Collection[str], unwell: Collection[str]
) -> Iterator[Reason]:
    if not missing or (lately[0].suite and not lately[0].partial):  # a whole run is the suite
        return
    history, known = reference.history, reference.baseline.canaries
    asked = {info.id for cycle in lately[:_LATELY] for info in history.frame(cycle).canaries}
    overdue = [name for name in missing if name not in asked or known[name].critical]
    if names := [name for name in overdue if name in history.suite_ids()]:
        message = f"No answer has come lately for {listed(names)}, which the suite still holds."
        step = "Check the job, the log and agent.deadline, or take them out of the suite."
        yield Reason("missing", message, step)
    if (names := [name for name in overdue if name in unwell]) and not history.suite_ids():
        message = f"No answer has come lately for {listed(names)}, whose incident waits for one."
        yield Reason("missing", message, "If it is gone for good, set a new baseline.")


def _replayed(reference: Reference, lately: Sequence[Cycle]) -> Iterator[Reason]:
    """A cache says so, or the answers have the last cycle's ids, which golden ones did not."""
    history = reference.history
    cycles = list(map(partial(_calls, history), lately))
    golden = [_calls(history, history.cycle(name)) for name in reference.grants[0].cycles[-2:]]

    def is_replay(name: str, age: int) -> bool:
        own, before = (each.get(name) for each in [*cycles, {}, {}, {}][age : age + 2])
        always = golden[0].get(name) and golden[0].get(name) == golden[-1].get(name)
        return own == REPLAYED or bool(own and own == before and not always)

    if names := [
        info.id
        for info in history.frame(lately[0]).canaries
        if all(is_replay(info.id, age) for age in range(1 if info.critical else _LATELY))
    ]:
        message = f"The answers of {listed(sorted(names))} are replays of earlier calls."
        yield Reason("missing", message, "Turn off the cache, or check what writes the log.")


def _calls(history: History, cycle: Cycle) -> dict[str, str]:
    return {info.id: info.calls for info in history.frame(cycle).canaries}


def _ungraded(reference: Reference, lately: Sequence[Cycle]) -> Iterator[Reason]:
    """A judge that will not grade the bad answers leaves a pass rate of 100%."""
    shown: set[tuple[str, str]] | None = None
    for cycle in lately[:_LATELY]:
        frame = reference.history.frame(cycle)
        cells = {
            (score, frame.canaries[canary].id)
            for score, (missing, answers) in unscored(reference.baseline, frame).items()
            for many in [missing.sum() >= max(_UNGRADED_SHARE * answers.sum(), _UNGRADED_ANSWERS)]
            for canary in ((missing > 0) & ((missing == answers) | many)).nonzero()[0]
        }
        if not (shown := cells if shown is None else shown & cells):
            return
    yield scores_missing(lately[0], *map(sorted, map(set, zip(*shown or (), strict=True))))
