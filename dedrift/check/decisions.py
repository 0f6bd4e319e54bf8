"""The on-call workflow: acknowledge an incident, accept its change, or take either back."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from dedrift.baseline.carriers import last_seen
from dedrift.baseline.finding import causes
from dedrift.check.baseline import current_user, without_secrets
from dedrift.check.session import Session
from dedrift.errors import DedriftError
from dedrift.incidents.acceptance import Acceptance, accepting
from dedrift.incidents.incident import Acknowledgement, Action, ActionKind, Incident
from dedrift.notify.pages import Pages
from dedrift.project.workspace import Workspace, open_workspace
from dedrift.signatures.registry import OF_TRAITS
from dedrift.times import parse_duration

_ACKNOWLEDGEMENT, _LONGEST_ACKNOWLEDGEMENT = "7d", "520w"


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


def acknowledge(directory: Path, decision: Decision, duration: str | None = None) -> Incident:
    try:
        seconds = parse_duration(_ACKNOWLEDGEMENT if duration is None else duration)
    except ValueError as error:
        raise DedriftError(f"--for: {error}.") from error
    if seconds > parse_duration(_LONGEST_ACKNOWLEDGEMENT):
        raise DedriftError(f"--for: at most {_LONGEST_ACKNOWLEDGEMENT}. Accept a lasting change.")
    with _deciding(directory, decision) as (workspace, incident):
        _require_active(incident)
        baseline = workspace.latest_reference().baseline if workspace.reference() else None
        watched = (*baseline.layout.signatures, *OF_TRAITS) if baseline else ()
        for each in (incident, *_twins(workspace, incident)):
            known = last_seen(each.findings, workspace).id, tuple(causes(each.standing)), watched
            each.move("ack")
            each.acknowledgement = Acknowledgement(*known, decision.at + seconds, seconds)
            workspace.store.incidents.save([each])
        _record(workspace, incident, decision, "ack")
    return incident


def accept(directory: Path, decision: Decision, *, include_failures: bool = False) -> Acceptance:
    with _deciding(directory, decision) as (workspace, incident):
        _require_active(incident)
        store, pages = workspace.store, Pages(workspace)
        reference = workspace.latest_reference() if workspace.reference() else None
        reason = f"{incident.id} was accepted: {without_secrets(workspace, decision.reason)}"
        signed = reason, decision.by or current_user(), decision.at
        done = accepting(incident, reference, store.cycles.newest(), signed, include_failures)
        for grant in done.grants:
            store.baselines.add(grant)
            store.cycles.set_state(grant.cycles, "closed")
        if done.taken:
            _record(workspace, incident, decision, "accept")
            Session(workspace, "anytime").declare_epoch()
            pages.decided(incident)
    return done


def undo(directory: Path, decision: Decision) -> Incident:
    with _deciding(directory, decision) as (workspace, incident):
        pages, taken = Pages(workspace), incident.that_are("accepted")
        accepted = incident.state == "accepted" or bool(taken)
        done = [
            a.kind for a in workspace.store.incidents.actions() if a.incident == incident.number
        ]
        if incident.state == "acknowledged" and not (accepted and done[-1:] == ["accept"]):
            for each in (incident, *_twins(workspace, incident)):
                each.move("undo")
                workspace.store.incidents.save([each])
            _record(workspace, incident, decision, "undo ack")
        elif accepted:
            incident.move("undo")
            incident.set_status([*taken, *incident.that_are("waived")], "standing")
            incident.deferred = {}
            workspace.store.baselines.revoke(incident.number, set(incident.canaries))
            _record(workspace, incident, decision, "undo accept")
            Session(workspace, "anytime").declare_epoch()
            pages.decided(incident)
        else:
            raise DedriftError(f"{incident.id} is {incident.state}: there is nothing to undo.")
    return incident


@contextmanager
def _deciding(directory: Path, decision: Decision) -> Iterator[tuple[Workspace, Incident]]:
    with open_workspace(directory) as workspace:
        workspace.refresh()
        with workspace.store.writing():
            number = decision.incident.upper().removeprefix("INC-")
            valid = number.isdecimal() and len(number) < 18
            incident = workspace.store.incidents.get(int(number)) if valid else None
            if incident is None:
                raise DedriftError(
                    f"There is no incident {decision.incident!r}. See `dedrift incident list`."
                )
            yield workspace, incident


def _record(workspace: Workspace, incident: Incident, decision: Decision, kind: ActionKind) -> None:
    workspace.store.incidents.save([incident])
    by, reason = decision.by or current_user(), without_secrets(workspace, decision.reason)
    workspace.store.incidents.record(Action(incident.number, kind, reason, by, decision.at))


def _require_active(incident: Incident) -> None:
    if not incident.active:
        raise DedriftError(f"{incident.id} is already {incident.state}.")
    if not incident.standing:
        raise DedriftError(f"{incident.id} is in the baseline by now. The next check closes it.")


def _twins(workspace: Workspace, incident: Incident) -> list[Incident]:
    """A store of format 1 may hold the same change a second time, for the other mode."""
    active = workspace.store.incidents.active()
    return [other for other in active if other.page == incident.page and other.id != incident.id]
