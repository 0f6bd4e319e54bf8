"""Notices: what is worth knowing, and is no reason to wake anybody."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import compress, islice, takewhile

from dedrift.baseline.finding import Finding
from dedrift.baseline.reference import Reference, latest
from dedrift.baseline.sentences import sentence
from dedrift.baseline.shift import wording_shift
from dedrift.incidents.tracker import Tracker
from dedrift.records.cycle import Cycle
from dedrift.signatures.registry import theme_of
from dedrift.signatures.signature import TEXT
from dedrift.text import listed
from dedrift.verdict.blindness import LATELY
from dedrift.verdict.result import Notice

# The fields of the stack that say who answered or judged, each with its kind of notice.
_SERVED_BY = {
    "model": "model",
    "served_model": "model",
    "system_fingerprint": "fingerprint",
    "fingerprint": "fingerprint",
    "judge": "judge",
    "judge_python": "judge",
}
_COPIED_CYCLES = 4
_ECHO_CYCLES = 30  # for so long, the cycles of an incident are among those that count as quiet
_SILENT_CYCLES = 24  # a field that so many cycles have not reported is no longer known


def notices_at(
    reference: Reference,
    tracker: Tracker,
    newest: Cycle,
    earlier: Sequence[Notice],
    faint: Sequence[Finding] | None,
    retries: Sequence[Finding] | None,
) -> list[Notice]:
    """Those that stand at this cycle. The `earlier` ones stood at the last look.

    `faint` and `retries` have the changes that were found and not paged, if the engine has looked.
    """

    def kept(kind: str) -> list[Notice]:
        return [notice for notice in earlier if notice.kind == kind]

    if not reference.follows_baseline(newest):
        return []
    return [
        *_served_by(reference, newest, earlier),
        *_wording(reference, tracker, newest, earlier),
        *(kept("style") if faint is None else map(_style, faint)),
        *(kept("retries") if retries is None else map(_retries, retries[:1])),
        *_copies(reference, newest),
        *_joined_refusing(reference),
        *_departed(reference, newest),
    ]


def _style(finding: Finding) -> Notice:
    where = finding.canary and f"on {finding.canary}"
    where = where or (f"in the family {finding.family}" if finding.family else "")
    text = (
        f"{sentence(finding, where)}, since cycle {finding.onset}, which is too little to alert on"
    )
    return Notice("style", finding.onset, text, finding.trait)


def _retries(finding: Finding) -> Notice:
    change = f"from {finding.baseline:.2g} to {finding.current:.2g} a call"
    return Notice("retries", finding.onset, f"retries went {change}, since cycle {finding.onset}")


def _copies(reference: Reference, newest: Cycle) -> Iterator[Notice]:
    """Most canaries whose golden answers all differed now give one text, as behind a cache."""
    baseline, history = reference.baseline, reference.history
    texts: dict[str, set[bytes]] = {}
    lately = takewhile(reference.follows_baseline, latest(history, newest))
    for age, cycle in enumerate(islice(lately, _COPIED_CYCLES), 1):
        frame = history.frame(cycle)
        canary = baseline.locate(frame)
        rows = (canary >= 0) & baseline.traits.varied[canary] & (frame.vector >= 0)
        for number, vector in zip(canary[rows], frame.vectors[frame.vector[rows]], strict=True):
            texts.setdefault(baseline.layout.canaries[number], set()).add(vector.tobytes())
        same = sorted(name for name, own in texts.items() if len(own) == 1)
        if 2 * len(same) <= len(texts):
            return
        if age == _COPIED_CYCLES:
            said = f"the answers of {listed(same, 3)} have stopped varying"
            yield Notice("copies", cycle.id, f"{said}: each is one text, as from a cache")


def _wording(
    reference: Reference, tracker: Tracker, newest: Cycle, earlier: Sequence[Notice]
) -> Iterator[Notice]:
    """A faint shift, unless it is only the beginning or the end of what an incident has told."""

    def of_text(findings: Iterable[Finding]) -> bool:
        return any(theme_of(finding.signature) == TEXT for finding in findings)

    known = next((notice.onset for notice in earlier if notice.kind == "wording"), None)
    if of_text(tracker.every_standing) or not (onset := wording_shift(reference, newest, known)):
        return
    if onset != known:
        lately = {cycle.id for cycle in islice(reference.history.before(newest), _ECHO_CYCLES)}
        findings = (finding for incident in tracker.remembered() for finding in incident.findings)
        if of_text(finding for finding in findings if finding.seen in lately and finding.times > 1):
            return
    text = f"the wording of the answers has shifted since cycle {onset}, by too little to alert on"
    yield Notice("wording", onset, text)


def _joined_refusing(reference: Reference) -> Iterator[Notice]:
    """A new canary may be meant to be refused. Without an expectation, only its author knows."""
    joins = [grant for grant in reference.in_force() if grant.kind == "join" and not grant.incident]
    baseline = reference.baseline
    if not joins or "refusal" not in (signatures := baseline.layout.signatures):
        return
    refusing = baseline.levels.means[:, signatures.index("refusal")] > 0.5
    if "passed" in signatures:
        refusing &= ~baseline.levels.watched[:, signatures.index("passed")]
    onsets = {name: grant.cycles[0] for grant in joins for name in grant.covers or ()}
    for name in filter(onsets.__contains__, compress(baseline.layout.canaries, refusing)):
        text = f"{name} joined the baseline refusing most of the time, and has no expectation"
        yield Notice("canary", onsets[name], text, name)


def _departed(reference: Reference, newest: Cycle) -> Iterator[Notice]:
    """With no suite, a log that loses canaries cannot be told from an edit."""
    history = reference.history
    if newest.suite or not history.suite().keys().isdisjoint(reference.baseline.canaries):
        return
    gone = {info.id for info in history.frame(reference.last_golden).canaries}
    for cycle in latest(history, newest, LATELY):
        gone -= {info.id for info in history.frame(cycle).canaries}
    if names := listed(sorted(gone)):
        text = f"no answer has come lately for {names}, and no suite file says whether it should"
        yield Notice("canary", newest.id, text, names)


def _served_by(reference: Reference, newest: Cycle, earlier: Sequence[Notice]) -> Iterator[Notice]:
    """A model or a fingerprint that no golden cycle had, and that nobody has accepted since."""
    history = reference.history
    chosen = (grant for grant in reference.in_force() if grant.kind != "join" or grant.incident)
    golden = [history.cycle(name) for grant in chosen for name in grant.cycles]
    known = {notice.subject: notice for notice in earlier}

    def reporting(field: str, most: int | None = None) -> Iterator[Cycle]:
        cycles = takewhile(reference.follows_baseline, latest(history, newest))
        return (cycle for cycle in islice(cycles, most) if field in cycle.stack)

    for field, kind in _SERVED_BY.items():
        usual = [cycle.stack[field] for cycle in golden if field in cycle.stack]
        onset = next(reporting(field, _SILENT_CYCLES), None) if usual else None
        if onset is None or (value := onset.stack[field]) in usual:
            continue
        subject, before = f"{field} {value}", usual[-1]
        if subject in known:
            yield known[subject]
            continue
        for cycle in reporting(field):
            if cycle.stack[field] != value:
                before = cycle.stack[field]
                break
            onset = cycle
        text = f"{field} changed from {before} to {value} at cycle {onset.id}"
        yield Notice(kind, onset.id, text, subject)
