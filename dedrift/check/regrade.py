"""Before a judged finding pages or clears: did the agent move, or the judge?

The judge grades stored answers again. Those cannot have changed, so if their pass rate has gone
at least half of the way to that of the recent answers, it is the judge that moved.
"""

import sys
from collections.abc import Collection, Iterable, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from itertools import islice, takewhile
from statistics import fmean

from dedrift.baseline.finding import Finding, Key
from dedrift.check.session import Session
from dedrift.config import Inference
from dedrift.errors import DedriftError
from dedrift.incidents.incident import Incident
from dedrift.project.forgotten import forgetter
from dedrift.project.judge_moved import MOVES, JudgeMove, moves
from dedrift.project.workspace import Workspace
from dedrift.records.cycle import Cycle
from dedrift.records.record import Record
from dedrift.signatures.verdicts import awaits_judge
from dedrift.suite.canary import digest
from dedrift.text import counted, listed
from dedrift.verdict.result import Reason

_MOST_REGRADED = 36
_MOST_REGRADED_AGAIN = 12  # in each cycle, while the judge stays moved
_MOST_CYCLES_READ = 5
_FEWEST_TO_CLEAR_A_CANARY = 3


@dataclass
class Regrading:
    reasons: list[Reason] = field(default_factory=list)
    notes: dict[str, str] = field(default_factory=dict)  # by canary

    def note(self, incident: Incident) -> str:
        """What the judge's regrading says of this incident, if anything."""
        names = (name for finding in _judged([incident]).values() for name in finding.canaries)
        return next((self.notes[name] for name in names if name in self.notes), "")


def regrade(workspace: Workspace, inference: Inference) -> Regrading:
    """For `check` to call before it takes the write lock. It may call out."""
    store, found = workspace.store, Regrading()
    newest = store.cycles.newest()
    if newest is None or newest.stack.keys().isdisjoint(("judge", "judge_python")):
        return found
    found.reasons += _unjudged(newest, store.records.of(newest))
    known = moves(store)
    for move in known:
        if move.until is None and move.tested != newest.id:
            _test_again(workspace, move, newest)
            _keep(workspace, known)
    with store.reading():
        stood = _judged(store.incidents.active())
        stands = _judged(Session(workspace, inference).evaluate().incidents)
    for findings, others, rising in ((stands, stood, True), (stood, stands, False)):
        changed = [finding for key, finding in findings.items() if key not in others]
        if changed and (
            moved := _inquire(workspace, changed, newest, rising, found.notes if rising else {})
        ):
            known.append(moved)
            _keep(workspace, known)
    advice = "Put the judge back, or take it on with `dedrift baseline set --last 3`."
    found.reasons += [Reason("missing", move.text, advice) for move in known if move.until is None]
    return found


def _keep(workspace: Workspace, known: list[JudgeMove]) -> None:
    with workspace.store.writing():
        workspace.store.keep(MOVES, known)
    workspace.reload()


def _unjudged(cycle: Cycle, records: Sequence[Record]) -> list[Reason]:
    awaiting = [record for record in records if awaits_judge(record)]
    failed = [record for record in awaiting if _verdict(record) is None]
    if not any("critical" in record for record in failed) and len(failed) * 2 <= len(awaiting):
        return []
    errors = (j["error"] for r in failed for j in r.get("judgements", {}).values() if "error" in j)
    canaries = listed(dict.fromkeys(record["canary_id"] for record in failed))
    cause = next(errors, "it was not asked").partition(": ")[0]  # the rest may quote an answer
    message = f"The judge gave no verdict on {counted(len(failed), 'answer')} of {cycle.id}"
    return [
        Reason("missing", f"{message} ({canaries}): {cause}.", "Mend the judge, and run again.")
    ]


def _judged(incidents: Iterable[Incident]) -> dict[Key, Finding]:
    findings = (
        finding for incident in incidents if incident.active for finding in incident.standing
    )
    return {finding.key: finding for finding in findings if finding.signature == "passed"}


def _verdict(record: Record) -> bool | None:
    judgements = record.get("judgements", {})
    verdicts = [judgements.get(kind, {}).get("passed") for kind in awaits_judge(record)]
    return None if None in verdicts or not verdicts else all(verdicts)


def _graded(workspace: Workspace, cycles: Iterable[Cycle], names: Collection[str]) -> list[Record]:
    records = (record for cycle in cycles for record in workspace.store.records.of(cycle))
    return [r for r in records if r["canary_id"] in names and _verdict(r) is not None]


def _regradable(
    workspace: Workspace, cycles: Iterable[Cycle], names: Collection[str]
) -> list[Record]:
    """A masked answer is not the one that the judge saw, so another verdict would prove nothing."""
    holds_mask = forgetter(workspace.store).holds_mask
    return [record for record in _graded(workspace, cycles, names) if not holds_mask(record)]


def _pass_rate(records: Iterable[Record]) -> float:
    return fmean(bool(_verdict(record)) for record in records)


def _inquire(
    workspace: Workspace,
    findings: Sequence[Finding],
    newest: Cycle,
    rising: bool,
    notes: dict[str, str],
) -> JudgeMove | None:
    """Of findings that have just risen, or else just cleared."""
    reference = workspace.reference()
    if reference is None:
        return None
    reference.reach(newest)
    names = {name for finding in findings for name in finding.canaries}
    if rising:
        baseline = reference.baseline
        owners = zip(baseline.canaries, baseline.owners(["passed"])[:, 0], strict=True)
        grants = [baseline.grants[number] for name, number in owners if name in names]
        before = sorted({cycle for g in grants for cycle in g.cycles[-_MOST_CYCLES_READ:]})
        onsets = (workspace.cycle(finding.onset) for finding in findings)
        start = min(onsets, key=lambda cycle: cycle.position)
        after = next(workspace.before(start), start).position
    else:  # a judge that has gone soft must not clear them
        before = sorted({finding.onset for finding in findings})[-_MOST_CYCLES_READ:]
        seen = max(workspace.cycle(finding.seen).position for finding in findings)
        after = min(seen, next(workspace.before(newest), newest).position)
    after = max(after, reference.last_golden.position)
    since = takewhile(lambda cycle: cycle.position > after, workspace.store.cycles.backwards())
    recent = _graded(workspace, islice(since, _MOST_CYCLES_READ), names)
    asked = {record["canary_id"]: record["expect"] for record in reversed(recent)}
    stored = _regradable(workspace, map(workspace.cycle, before), names)
    stored = [record for record in stored if record["expect"] == asked.get(record["canary_id"])]
    if not stored or _pass_rate(recent) == _pass_rate(stored):
        return None  # whatever fails, it is not a judge's verdict
    rate = _pass_rate(recent)
    try:
        pairs = _regraded(workspace, stored, _MOST_REGRADED)
    except DedriftError as error:
        notes |= dict.fromkeys(asked, f"It may be the judge, which could not regrade: {error}")
        return None
    then, now = sum(pair[1] for pair in pairs), sum(pair[2] for pair in pairs)
    answers = counted(len(pairs), "golden answer" if rising else "earlier answer")
    figures = f"of {answers}, it had passed {then} and now passes {now}"
    if not _has_moved(pairs, rate):
        notes |= dict.fromkeys(asked, f"The agent moved, not the judge: {figures}.")
        return None
    suspects = [name for name in asked if not _is_steady(name, pairs, recent)]
    text = f"The judge moved, so its verdicts on {listed(suspects)} are set aside: {figures}."
    golden = reference.grants[0].at
    return JudgeMove(golden, suspects, before, rate, text, list(after), tested=newest.id)


Pair = tuple[str, bool, bool]  # a canary, an answer's verdict then, and its verdict now


def _has_moved(pairs: Sequence[Pair], recent_rate: float) -> bool:
    flips = sum(now - then for _, then, now in pairs)
    gap = recent_rate - fmean(then for _, then, _ in pairs)
    halfway = flips * gap > 0 and abs(flips) >= abs(gap) * len(pairs) / 2
    return halfway and abs(flips) >= min(2, len(pairs))


def _is_steady(canary: str, pairs: Sequence[Pair], recent: Sequence[Record]) -> bool:
    """Whether the judge is as it was for a canary that has clearly changed."""
    own = [(then, now) for name, then, now in pairs if name == canary]
    if len(own) < _FEWEST_TO_CLEAR_A_CANARY or any(then != now for then, now in own):
        return False
    rate = _pass_rate(record for record in recent if record["canary_id"] == canary)
    return abs(rate - fmean(then for then, _ in own)) >= 0.5


def _test_again(workspace: Workspace, move: JudgeMove, newest: Cycle) -> None:
    move.tested = newest.id
    stored = _regradable(workspace, map(workspace.cycle, move.reference), move.canaries)
    try:
        pairs = _regraded(workspace, stored, _MOST_REGRADED_AGAIN)
    except DedriftError:
        return
    flips = sum(now - then for _, then, now in pairs)
    if abs(flips) < 2 and not _has_moved(pairs, move.pass_rate):
        move.until = list(next(workspace.before(newest), newest).position)


def _regraded(workspace: Workspace, stored: Sequence[Record], most: int) -> list[Pair]:
    from dedrift.agents.judge import Judges
    from dedrift.suite.reading import read_suite

    mixed = sorted(
        stored, key=lambda r: digest([r["cycle_id"], r["canary_id"], r.get("repetition")])
    )
    copies: list[Record] = [{**record, "judgements": {}} for record in mixed[:most]]
    config, directory = workspace.config, workspace.directory
    try:
        suite = read_suite(directory / config.project.suite)
        with redirect_stdout(sys.stderr), Judges(suite, config.judge, directory) as judges:
            list(judges.grade(copies, {}))
    except OSError as error:
        raise DedriftError(str(error)) from None
    pairs = [
        (record["canary_id"], bool(_verdict(record)), now)
        for record, now in zip(mixed, map(_verdict, copies), strict=False)
        if now is not None
    ]
    if len(pairs) * 2 <= len(copies):
        raise DedriftError("it gave too few verdicts.")
    return pairs
