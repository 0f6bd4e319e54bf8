"""What accepting an incident makes golden, and what it leaves open."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from dedrift.baseline.carriers import footprint, last_seen
from dedrift.baseline.finding import Finding, causes
from dedrift.baseline.grant import Covers, Grant
from dedrift.baseline.reference import WARM_UP_CYCLES, Reference, latest
from dedrift.baseline.screen import Screen
from dedrift.errors import DedriftError
from dedrift.incidents.incident import Incident
from dedrift.records.cycle import Cycle
from dedrift.signatures.registry import entry_of, theme_of
from dedrift.signatures.signature import TEXT

MOST_ACCEPTED_CYCLES = 10
_SEARCHED_CYCLES = 100


@dataclass(frozen=True)
class Acceptance:
    incident: Incident
    taken: tuple[Finding, ...]
    left: tuple[Finding, ...]
    grants: tuple[Grant, ...] = ()


def accepting(
    incident: Incident,
    reference: Reference | None,
    newest: Cycle | None,
    signed: tuple[str, str, float],
    failures: bool,
) -> Acceptance:
    """Changes the incident. `signed` is the reason, the person and the time."""
    taken, left, failing = _split(incident.standing, failures)
    if reference is None or newest is None or all(finding.echo for finding in taken):
        if rule := next((finding for finding in left if finding.critical), None):
            raise DedriftError(
                f"{incident.id} includes the critical canary {rule.canary!r}, which no baseline"
                " excuses. Edit its expectation in the suite, or acknowledge the incident."
            )
        if left or reference is None or newest is None:
            return Acceptance(incident, (), tuple(incident.standing))
    last = last_seen(taken, reference.history)
    cycles = _changed_cycles(incident, taken, last, reference)
    covers = _covers(taken, cycles, reference, failures)
    joins = _joins(taken, newest, reference, failures)
    if not covers and not joins:
        raise DedriftError(
            f"{incident.id} has no healthy cycle for a new baseline. Acknowledge it instead."
        )
    grants = [
        Grant("join", names, joined, *signed, incident.number) for names, joined in joins.items()
    ]
    if covers:
        names = tuple(cycle.id for cycle in cycles)
        grants.insert(0, Grant("accept", names, covers, *signed, incident.number))
    if left:
        incident.set_status(taken, "accepted")
        incident.deferred |= {c: themes for c, themes in covers.items() if themes and c in failing}
        incident.deferred_after = last.id
    else:
        incident.move("accept", last)
    return Acceptance(incident, tuple(taken), tuple(left), tuple(grants))


def _split(
    findings: Sequence[Finding], failures: bool
) -> tuple[list[Finding], list[Finding], set[str]]:
    """What to take and what to leave, with the failing canaries, whose other changes stay too."""

    def barred(finding: Finding) -> bool:
        return finding.critical or (finding.is_failure and not failures)

    failing = {finding.canary for finding in findings if barred(finding) and finding.canary}
    kept = footprint([finding for finding in findings if barred(finding) and finding.trait])
    taken: list[Finding] = []
    left: list[Finding] = []
    for finding in findings:
        confined = bool(finding.canaries) and failing.issuperset(finding.canaries)
        # To make a new field golden would make a lost one golden with it.
        bound = not kept.isdisjoint(footprint([finding]))
        (left if barred(finding) or confined or bound else taken).append(finding)
    return taken, left, failing


def _changed_cycles(
    incident: Incident, findings: Sequence[Finding], last: Cycle, reference: Reference
) -> list[Cycle]:
    """The latest cycles that surely show the new behaviour, and that a check has seen."""
    history = reference.history
    onsets = [incident.onset_interval[1], *(finding.onset for finding in causes(findings))]
    start = min(max(history.cycle(name).position for name in onsets), last.position)
    lately = latest(history, last, _SEARCHED_CYCLES)
    since = takewhile(lambda cycle: cycle.position >= start, lately)
    return [cycle for cycle in since if not cycle.outage][:MOST_ACCEPTED_CYCLES][::-1]


def _covers(
    findings: Sequence[Finding], cycles: Sequence[Cycle], reference: Reference, failures: bool
) -> Covers:
    """Per canary, the themes that changed. What changes an answer changes its text too."""
    themes: defaultdict[str, set[str]] = defaultdict(set)
    for finding in causes(findings):
        entry = entry_of(finding.signature)
        for canary in finding.canaries:
            themes[canary] |= {theme_of(entry.name)} | (set() if entry.operational else {TEXT})
    baseline, screen = reference.baseline, Screen(reference.history, reference.baseline)
    infos = (info for cycle in cycles for info in reference.history.frame(cycle).canaries)
    dead = baseline.always("had_error", 1)  # so all of their answers' themes are new
    covers: Covers = {}
    for name in sorted(themes.keys() & {info.id for info in infos if baseline.knows(info)}):
        whole = name in dead and (failures or screen.passes(name, cycles))
        covers[name] = None if whole else tuple(sorted(themes[name]))
    return covers


def _joins(
    findings: Sequence[Finding], newest: Cycle, reference: Reference, failures: bool
) -> dict[tuple[str, ...], Covers]:
    """New and edited canaries that were held back for what is now accepted, by their cycles."""
    held = {name for finding in causes(findings) if finding.is_grave for name in finding.canaries}
    infos = reference.history.frame(newest).canaries
    names = [info.id for info in infos if info.id in held and not reference.baseline.knows(info)]
    joins: defaultdict[tuple[str, ...], Covers] = defaultdict(dict)
    screen = Screen(reference.history)
    for name, seen in reference.sightings(newest, names, WARM_UP_CYCLES, answered=False).items():
        cycles = [cycle for cycle, _ in seen]
        if cycles and (failures or screen.passes(name, cycles)):
            joins[tuple(cycle.id for cycle in cycles)][name] = None
    return joins
