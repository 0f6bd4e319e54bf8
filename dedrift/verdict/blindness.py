"""Every canary in the suite must have had a fresh, graded answer lately."""

from collections import defaultdict
from collections.abc import Collection
from itertools import takewhile

from dedrift.baseline.golden import unanswered
from dedrift.baseline.reference import Due, History, Reference, latest
from dedrift.records.cycle import Cycle
from dedrift.text import listed
from dedrift.verdict.coverage import scores_missing, unscored
from dedrift.verdict.result import Reason

LATELY = 3  # cycles. A critical canary has only the newest.
_TRIAL_SECONDS = 3600
_UNGRADED_SHARE, _UNGRADED_ANSWERS = 0.2, 3  # of a cycle: more than a judge's ordinary errors

# Why a canary is not seen. The canaries' names go in the place of {}.
_ABSENT = Reason(
    "missing",
    "No answer has come lately for {}, which the suite still holds.",
    "Check the job, the log and agent.deadline, or edit the suite.",
)
_NOT_YET = _ABSENT._replace(kind="passing")
_AWAITED = Reason(
    "missing",
    "No answer has come lately for {}, which is critical or has an incident.",
    "Check the job and the log. If the suite has changed, set a new baseline.",
)
_REPLAYED = Reason(
    "missing",
    "The answers of {} are replays of earlier calls.",
    "Turn off the cache, or check what writes the log.",
)
_EMPTY = Reason(
    "missing",
    "The records of {} hold neither an answer nor an error.",
    "Check what writes the log.",
)
_FAILED = Reason(
    "passing",  # if it lasts, it is an incident
    "Every call failed for {}, which is critical.",
    "`dedrift canary try ID` shows its error.",
)
_UNJUDGED = Reason(
    "missing",
    "The judge has graded no answer of {} lately.",
    "`dedrift canary try ID` shows its error.",
)
_Why = Reason | str  # or the name of the score that is missing


def blind_spots(reference: Reference, cycle: Cycle, unwell: Collection[str]) -> list[Reason]:
    """`unwell` are the canaries that have a finding."""
    if not (now := _unseen(reference, cycle, unwell) | _failed(reference, cycle, unwell)):
        return []
    earlier = [
        _unseen(reference, c, unwell) for c in list(latest(reference.history, cycle, LATELY))[1:]
    ]
    lasting = set(now).intersection(*earlier) if len(earlier) == LATELY - 1 else set()
    urgent = {name for name, why in now.items() if why != _ABSENT or not _is_whole_run(cycle)}
    if is_trial(reference.history, cycle):
        now |= {name: _NOT_YET for name, why in now.items() if why == _ABSENT}
    critical, canaries = critical_canaries(reference, cycle), defaultdict(list)
    for name in sorted(lasting | (urgent & critical)):
        canaries[now[name]].append(name)
    return [
        _reason(why, names, cycle)._replace(critical=tuple(n for n in names if n in critical))
        for why, names in canaries.items()
    ]


def _reason(why: _Why, canaries: list[str], cycle: Cycle) -> Reason:
    if isinstance(why, str):
        return scores_missing(cycle, [why], canaries)
    return why._replace(message=why.message.format(listed(canaries)))


def critical_canaries(reference: Reference, cycle: Cycle) -> set[str]:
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
        **dict.fromkeys(reference.empty(cycle), _EMPTY),
        **_absent(reference, cycle, unwell),
    }


def _failed(reference: Reference, cycle: Cycle, unwell: Collection[str]) -> dict[str, _Why]:
    failed = unanswered(reference.history.frame(cycle)) if cycle.failed else ()
    names = {info.id for info in failed}.difference(unwell)
    return dict.fromkeys(names and names & critical_canaries(reference, cycle), _FAILED)


def _absent(reference: Reference, cycle: Cycle, unwell: Collection[str]) -> dict[str, Reason]:
    asked = {info.id for info in reference.history.frame(cycle).canaries}
    known, suite = reference.baseline.canaries, reference.history.suite()
    if suite.keys().isdisjoint([*asked, *known]):  # there is none, or it is not this log's
        awaited = (name for name in known.keys() - asked if name in unwell or known[name].critical)
        return {} if _is_whole_run(cycle) else dict.fromkeys(awaited, _AWAITED)
    answered = {suite[name].id for name in asked & suite.keys()}
    golden = {suite[name].id for name in known.keys() & suite.keys()}
    found = {}
    for due in (due for due in suite.values() if due.id not in answered):
        if due.id in golden and (due.original or due.since < cycle.position):
            found[due.id] = _ABSENT
        elif due.since < cycle.position and not _is_whole_run(cycle):
            found[due.id] = _NOT_YET if _may_predate(reference, cycle, due) else _ABSENT
    return found


def _is_whole_run(cycle: Cycle) -> bool:
    """It asked all of some suite, which may be another than the project's, as in a trial."""
    return bool(cycle.suite) and not cycle.partial


def is_trial(history: History, cycle: Cycle) -> bool:
    """It is a whole run of a suite that took the place of another less than an hour earlier."""
    start = cycle.position[0] - _TRIAL_SECONDS
    for each in history.before(cycle) if _is_whole_run(cycle) else ():
        if each.suite != cycle.suite or each.position[0] < start:
            return each.suite != cycle.suite
    return False


def _may_predate(reference: Reference, cycle: Cycle, due: Due) -> bool:
    """The first import after an edit may hold only cycles that ran before it."""
    since = takewhile(lambda each: each.position > due.since, reference.history.before(cycle))
    return not cycle.suite and all(each.stored_at == cycle.stored_at for each in since)


def _unscored(reference: Reference, cycle: Cycle) -> dict[str, str]:
    """A judge that will not grade the bad answers leaves a pass rate of 100%."""
    frame = reference.history.frame(cycle)
    return {
        frame.canaries[canary].id: score
        for score, (missing, answers) in unscored(reference.baseline, frame).items()
        for many in [missing.sum() >= max(_UNGRADED_SHARE * answers.sum(), _UNGRADED_ANSWERS)]
        for canary in ((missing > 0) & ((missing == answers) | many)).nonzero()[0]
    }
