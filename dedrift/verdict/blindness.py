"""Every canary in the suite must have had a fresh, graded answer lately."""

from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import chain, islice

from dedrift.baseline.reference import Reference, latest
from dedrift.records.cycle import Cycle
from dedrift.text import listed
from dedrift.verdict.coverage import scores_missing, unscored
from dedrift.verdict.result import Reason

LATELY = 3  # cycles. A critical canary has only the newest.
_UNGRADED_SHARE, _UNGRADED_ANSWERS = 0.2, 3  # of a cycle: more than a judge's ordinary errors


def blind_spots(
    reference: Reference, cycle: Cycle, missing: Collection[str], unwell: Collection[str]
) -> list[Reason]:
    """`missing` are the baseline's canaries that this cycle lacks. `unwell` have a finding."""
    history = reference.history
    lately = list(latest(history, cycle, LATELY))
    found = _absent(reference, lately, missing, unwell), _replayed(reference, lately)
    return list(
        islice(chain(*found, _ungraded(reference, lately), _unjudged(reference, lately)), 1)
    )


def _absent(
    reference: Reference, lately: Sequence[Cycle], missing: Collection[str], unwell: Collection[str]
) -> Iterator[Reason]:
    if not missing or (lately[0].suite and not lately[0].partial):  # a whole run is the suite
        return
    history, known = reference.history, reference.baseline.canaries
    asked = {info.id for cycle in lately for info in history.frame(cycle).canaries}
    overdue = [name for name in missing if name not in asked or known[name].critical]
    if names := [name for name in overdue if name in history.suite_ids()]:
        yield absent(names)
    if (names := [name for name in overdue if name in unwell]) and not history.suite_ids():
        message = f"No answer has come lately for {listed(names)}, whose incident waits for one."
        yield Reason("missing", message, "If it is gone for good, set a new baseline.")


def absent(names: Sequence[str]) -> Reason:
    message = f"No answer has come lately for {listed(names)}, which the suite still holds."
    step = "Check the job, the log and agent.deadline, or take them out of the suite."
    return Reason("missing", message, step)


def _replayed(reference: Reference, lately: Sequence[Cycle]) -> Iterator[Reason]:
    if names := _throughout(reference, lately, lambda cycle: reference.replayed(cycle.id)):
        message = f"The answers of {listed(names)} are replays of earlier calls."
        yield Reason("missing", message, "Turn off the cache, or check what writes the log.")


def _unjudged(reference: Reference, lately: Sequence[Cycle]) -> Iterator[Reason]:
    def ungraded(cycle: Cycle) -> set[str]:
        return {info.id for info in reference.history.frame(cycle).canaries if info.ungraded}

    if "passed" not in reference.ignore and (names := _throughout(reference, lately, ungraded)):
        message = f"The judge has graded no answer of {listed(names)} lately."
        yield Reason("missing", message, "`dedrift canary try ID` shows its error.")


def _throughout(
    reference: Reference, lately: Sequence[Cycle], unseen: Callable[[Cycle], set[str]]
) -> list[str]:
    """Those that are unseen in all of these cycles or, if they are critical, in the newest."""
    if not (now := unseen(lately[0])):
        return []
    critical = {info.id for info in reference.history.frame(lately[0]).canaries if info.critical}
    lasting = now.intersection(*map(unseen, lately[1:])) if len(lately) == LATELY else set()
    return sorted(lasting | (now & critical))


def _ungraded(reference: Reference, lately: Sequence[Cycle]) -> Iterator[Reason]:
    """A judge that will not grade the bad answers leaves a pass rate of 100%."""
    shown: set[tuple[str, str]] | None = None
    for cycle in lately:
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
