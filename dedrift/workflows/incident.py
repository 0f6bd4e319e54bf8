"""The on-call workflow: acknowledge an incident, accept its change, or take either back."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice, takewhile
from pathlib import Path

from dedrift.baseline.grant import Grant
from dedrift.errors import DedriftError
from dedrift.incidents.incident import Action, ActionKind, Incident, causes
from dedrift.incidents.tracker import last_seen
from dedrift.records.cycle import Cycle
from dedrift.signatures.registry import entry_of, trait_of
from dedrift.signatures.signature import TEXT
from dedrift.workflows import notify
from dedrift.workflows.baseline import current_user
from dedrift.workflows.session import Session
from dedrift.workflows.workspace import Workspace, open_workspace

MOST_ACCEPTED_CYCLES = 10


@dataclass(frozen=True)
class Decision:
    """Who decided what to do with an incident, when and why."""

    incident: str
    reason: str
    by: str | None
    at: float


def list_incidents(directory: Path) -> tuple[list[Incident], list[Action]]:
    with open_workspace(directory) as workspace, workspace.store.reading():
        return workspace.store.incidents.all(), workspace.store.incidents.actions()


def acknowledge(directory: Path, decision: Decision) -> Incident:
    return _act(directory, decision, _acknowledge)


def accept(directory: Path, decision: Decision) -> Incident:
    return _act(directory, decision, _accept)


def undo(directory: Path, decision: Decision) -> Incident:
    return _act(directory, decision, _undo)


def _act(
    directory: Path,
    decision: Decision,
    change: Callable[[Workspace, Incident, Decision], ActionKind],
) -> Incident:
    with open_workspace(directory) as workspace:
        workspace.refresh()
        incidents = workspace.store.incidents
        with workspace.store.writing():
            number = decision.incident.upper().removeprefix("INC-")
            incident = (
                incidents.get(int(number)) if number.isdecimal() and len(number) < 18 else None
            )
            if incident is None:
                raise DedriftError(
                    f"There is no incident {decision.incident!r}. See `dedrift incident list`."
                )
            kind = change(workspace, incident, decision)
            incidents.save([incident])
            by = decision.by or current_user()
            incidents.record(Action(incident.number, kind, decision.reason, by, decision.at))
            if kind.endswith("accept"):
                Session(workspace, "anytime").declare_epoch()
                notify.enqueue_decision(workspace, incident)
        return incident


def _newest_checked(workspace: Workspace, incident: Incident) -> Cycle:
    if not incident.active:
        raise DedriftError(f"{incident.id} is already {incident.state}.")
    return last_seen(incident, workspace)


def _twins(workspace: Workspace, incident: Incident) -> list[Incident]:
    """The same change, as the other inference mode follows it."""
    active = workspace.store.incidents.active()
    return [other for other in active if incident.id == other.twin or other.id == incident.twin]


def _acknowledge(workspace: Workspace, incident: Incident, decision: Decision) -> ActionKind:
    for each in (incident, *(twins := _twins(workspace, incident))):
        each.acknowledge(_newest_checked(workspace, each).id, each.marks)
    workspace.store.incidents.save(twins)
    return "ack"


def _accept(workspace: Workspace, incident: Incident, decision: Decision) -> ActionKind:
    newest = _newest_checked(workspace, incident)
    if rules := [mark.finding for mark in incident.telling if mark.finding.basis == "rule"]:
        raise DedriftError(
            f"{incident.id} includes the critical canary {rules[0].canary!r}, which no baseline"
            " excuses. Edit its expectation in the suite, or acknowledge the incident."
        )
    cycles = _changed_cycles(workspace, incident, newest)
    answered = {info.id for cycle in cycles for info in workspace.frame(cycle).canaries}
    reference = workspace.require_reference()
    reference.reach(newest)
    dead = reference.baseline.always("had_error", 1)  # so all of their answers' traits are new
    covers = {
        name: None if name in dead else traits
        for name, traits in _touched(incident).items()
        if name in answered
    }
    if not covers:
        raise DedriftError(
            f"{incident.id} has no healthy cycle for a new baseline. Acknowledge it instead."
        )
    names = tuple(cycle.id for cycle in cycles)
    reason = f"{incident.id} was accepted: {decision.reason}"
    grant = Grant("accept", names, covers, reason, decision.by or current_user(), decision.at)
    workspace.store.baselines.add(grant, incident.number)
    workspace.store.cycles.set_state(names, "closed")
    incident.state, incident.ended, incident.ended_ts = "accepted", newest.id, newest.ts
    return "accept"


def _changed_cycles(workspace: Workspace, incident: Incident, newest: Cycle) -> list[Cycle]:
    """The latest cycles that surely show the new behaviour, and that a check has seen."""
    onsets = [
        incident.onset_interval[1],
        *(m.finding.onset for m in incident.telling if not m.echo),
    ]
    start = max(workspace.cycle(name).position for name in onsets)
    since = takewhile(
        lambda cycle: cycle.position >= start, [newest, *islice(workspace.before(newest), 100)]
    )
    return [cycle for cycle in since if not cycle.outage][:MOST_ACCEPTED_CYCLES][::-1]


def _touched(incident: Incident) -> dict[str, tuple[str, ...]]:
    """Per canary, the traits that changed. What changes an answer changes its text too."""
    traits: defaultdict[str, set[str]] = defaultdict(set)
    for mark in causes(incident.telling):
        signature = mark.finding.signature
        for canary in mark.canaries:
            traits[canary] |= {trait_of(signature)} | (
                set() if entry_of(signature).operational else {TEXT}
            )
    return {canary: tuple(sorted(traits[canary])) for canary in sorted(traits)}


def _undo(workspace: Workspace, incident: Incident, decision: Decision) -> ActionKind:
    if incident.state not in ("acknowledged", "accepted"):
        raise DedriftError(f"{incident.id} is {incident.state}: there is nothing to undo.")
    kind: ActionKind = "undo ack" if incident.state == "acknowledged" else "undo accept"
    if kind == "undo accept":
        workspace.store.baselines.revoke(incident.number)
    for each in (incident, *(twins := _twins(workspace, incident))):
        each.reopen()
    workspace.store.incidents.save(twins)
    return kind
