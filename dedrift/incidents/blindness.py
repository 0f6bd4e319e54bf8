"""Every canary in the suite must have had a fresh, graded answer lately."""

from collections.abc import Collection, Iterator, Sequence
from itertools import chain, islice

from dedrift.baseline.reference import History, Reference
from dedrift.incidents.coverage import scores_missing, unscored
from dedrift.incidents.verdict import Reason
from dedrift.records.cycle import Cycle
from dedrift.signatures.frame import Frame
from dedrift.text import listed

_LATELY = 3  # cycles. A critical canary has only the newest.
_UNGRADED_SHARE, _UNGRADED_ANSWERS = 0.2, 3  # of a cycle: more than a judge's ordinary errors


def blind_spots(
    reference: Reference, cycle: Cycle, missing: Collection[str], unwell: Collection[str]
) -> list[Reason]:
    """`missing` are the baseline's canaries that this cycle lacks. `unwell` have a finding."""
    history = reference.history
    lately = list(islice(chain([cycle], history.before(cycle)), _LATELY + 1))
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
    """The same answers under the same ids. Only the same answers make records worth reading."""
    history = reference.history
    if len(lately) <= _LATELY:
        return
    critical = {info.id for info in history.frame(lately[0]).canaries if info.critical}
    names, texts = set[str](), _answers(history.frame(lately[0]))
    for age, earlier in enumerate(lately[1:], 1):
        before = _answers(history.frame(earlier))
        texts = {name: own for name, own in texts.items() if own == before.get(name)}
        if not texts:
            break
        again = _asked_again(history, lately[0], earlier)
        texts = {name: own for name, own in texts.items() if name in again}
        names |= texts.keys() & (texts if age == _LATELY else critical)
    if not names:
        return
    golden = [history.cycle(name) for name in reference.grants[0].cycles[-2:]]
    if len(golden) > 1 and (names := names - _asked_again(history, *golden)):
        message = (
            f"The answers of {listed(sorted(names))} are replays: they have earlier calls' ids."
        )
        yield Reason("missing", message, "Turn off the cache, or check what writes the log.")


def _answers(frame: Frame) -> dict[str, set[float]]:
    """The lengths of each canary's answers."""
    found: dict[str, set[float]] = {}
    for canary, size in zip(
        frame.canary.tolist(), frame.column("output_chars").tolist(), strict=True
    ):
        if size > 0:
            found.setdefault(frame.canaries[canary].id, set()).add(size)
    return found


def _asked_again(history: History, cycle: Cycle, other: Cycle) -> set[str]:
    """The canaries whose every answer has an id that it has in the other cycle too."""
    own, theirs = (
        {(r["canary_id"], r.get("id")) for r in history.records(each) if "errors" not in r}
        for each in (cycle, other)
    )
    fresh = {name for name, call in own if call is None or (name, call) not in theirs}
    return {name for name, _ in own} - fresh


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
