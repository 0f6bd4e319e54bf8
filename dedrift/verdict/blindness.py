"""Every canary in the suite must have had a fresh, graded answer lately."""

from collections import defaultdict
from collections.abc import Collection

from dedrift.baseline.reference import Reference, latest
from dedrift.records.cycle import Cycle
from dedrift.text import listed
from dedrift.verdict.coverage import scores_missing, unscored
from dedrift.verdict.result import Reason

LATELY = 3  # cycles. A critical canary has only the newest.
_UNGRADED_SHARE, _UNGRADED_ANSWERS = 0.2, 3  # of a cycle: more than a judge's ordinary errors

# Why a canary is not seen. The canaries' names go in the place of {}.
_ABSENT = Reason(
    "missing",
    "No answer has come lately for {}, which the suite still holds.",
    "Check the job, the log and agent.deadline, or take them out of the suite.",
)
_AWAITED = Reason(
    "missing",
    "No answer has come lately for {}, whose incident waits for one.",
    "If it is gone for good, set a new baseline.",
)
_REPLAYED = Reason(
    "missing",
    "The answers of {} are replays of earlier calls.",
    "Turn off the cache, or check what writes the log.",
)
_UNJUDGED = Reason(
    "missing",
    "The judge has graded no answer of {} lately.",
    "`dedrift canary try ID` shows its error.",
)
_Why = Reason | str  # or the name of the score that is missing


def blind_spots(reference: Reference, cycle: Cycle, unwell: Collection[str]) -> list[Reason]:
    """`unwell` are the canaries that have a finding."""
    if not (now := _unseen(reference, cycle, unwell)):
        return []
    earlier = [
        _unseen(reference, c, unwell) for c in list(latest(reference.history, cycle, LATELY))[1:]
    ]
    lasting = set(now).intersection(*earlier) if len(earlier) == LATELY - 1 else set()
    canaries = defaultdict(list)
    for name in sorted(lasting | (now.keys() & _critical(reference, cycle))):
        canaries[now[name]].append(name)
    return [
        scores_missing(cycle, [why], names)
        if isinstance(why, str)
        else why._replace(message=why.message.format(listed(names)))
        for why, names in canaries.items()
    ]


def _critical(reference: Reference, cycle: Cycle) -> set[str]:
    """By the suite, else by this cycle, else by the baseline."""
    infos = *reference.baseline.canaries.values(), *reference.history.frame(cycle).canaries
    flags = {info.id: info.critical for info in infos}
    flags |= {name: due.critical for name, due in reference.history.suite().items()}
    return {name for name, critical in flags.items() if critical}


def _unseen(reference: Reference, cycle: Cycle, unwell: Collection[str]) -> dict[str, _Why]:
    judged = "passed" not in reference.ignore
    unjudged = (c.id for c in reference.history.frame(cycle).canaries if judged and c.ungraded)
    return {
        **_unscored(reference, cycle),
        **dict.fromkeys(unjudged, _UNJUDGED),
        **dict.fromkeys(reference.replayed(cycle.id), _REPLAYED),
        **_absent(reference, cycle, unwell),
    }


def _absent(reference: Reference, cycle: Cycle, unwell: Collection[str]) -> dict[str, Reason]:
    if cycle.suite and not cycle.partial:  # a whole run is the suite
        return {}
    asked = {info.id for info in reference.history.frame(cycle).canaries}
    known, suite = reference.baseline.canaries.keys(), reference.history.suite()
    if not suite:
        return dict.fromkeys((known - asked).intersection(unwell), _AWAITED)
    if suite.keys().isdisjoint(asked | known):  # it is not this log's
        return {}
    answered = {suite[name].id for name in asked & suite.keys()}
    golden = {suite[name].id for name in known & suite.keys()}
    due = (each for each in suite.values() if each.id in golden or each.since < cycle.position)
    return {each.id: _ABSENT for each in due if each.id not in answered}


def _unscored(reference: Reference, cycle: Cycle) -> dict[str, str]:
    """A judge that will not grade the bad answers leaves a pass rate of 100%."""
    frame = reference.history.frame(cycle)
    return {
        frame.canaries[canary].id: score
        for score, (missing, answers) in unscored(reference.baseline, frame).items()
        for many in [missing.sum() >= max(_UNGRADED_SHARE * answers.sum(), _UNGRADED_ANSWERS)]
        for canary in ((missing > 0) & ((missing == answers) | many)).nonzero()[0]
    }
