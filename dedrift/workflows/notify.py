"""Notifications: queued in the check's own transaction, and delivered after it has committed."""

import os
import uuid

from dedrift.config import NotifySettings
from dedrift.incidents.incident import Incident
from dedrift.incidents.verdict import CheckResult
from dedrift.notify.messages import incident_message, reason_message
from dedrift.render.documents import Document
from dedrift.workflows.workspace import STORE_FILE, Workspace

_LOCK_WAIT_SECONDS = 60


def _targets(settings: NotifySettings) -> list[str]:
    webhook = [f"webhook:{settings.webhook_env}"] if settings.webhook_env else []
    return [*webhook, *(f"apprise:{name}" for name in dict.fromkeys(settings.apprise_env))]


def _queue(workspace: Workspace, message: Document) -> None:
    message = {**message, "id": uuid.uuid4().hex}  # lets a receiver drop a repeated delivery
    for target in _targets(workspace.config.notify):
        workspace.store.outbox.add(target, message)


def enqueue(workspace: Workspace, result: CheckResult) -> None:
    if not _targets(workspace.config.notify):
        return
    project, store = workspace.config.project.name, workspace.store
    incidents = {incident.id: incident for incident in result.incidents}
    for name, change in result.changes:
        if not (change == "opened" and incidents[name].twin):
            _queue(workspace, incident_message(project, change, incidents[name]))
    told_as_incident = any(
        incident.state == "open" and mark.finding.channel == ("had_error", None, None)
        for incident in result.incidents
        for mark in incident.telling
    )
    reasons = {reason.kind: reason for reason in result.reasons}
    for kind in ("stale", "outage", "missing", "run_failed"):
        reason = reasons.get(kind)
        if reason and not store.get(f"told {kind}") and not (kind == "outage" and told_as_incident):
            _queue(workspace, reason_message(project, reason))
        store.put(f"told {kind}", "yes" if reason else "")


def enqueue_decision(workspace: Workspace, incident: Incident) -> None:
    """Accepting closes an incident, and undoing that opens it again."""
    event = "opened" if incident.active else "accepted"
    _queue(workspace, incident_message(workspace.config.project.name, event, incident))


def deliver(workspace: Workspace) -> list[str]:
    """Send what waits, in order for each target. Returns why any target still waits."""
    if not workspace.store.outbox.waiting():
        return []
    from filelock import FileLock, Timeout

    try:
        lock = (workspace.directory / STORE_FILE).with_name("notify.lock")
        with FileLock(lock, timeout=_LOCK_WAIT_SECONDS, mode=0o600):
            return _send_waiting(workspace)
    except Timeout:
        return []  # another check is delivering


def _send_waiting(workspace: Workspace) -> list[str]:
    from dedrift.notify.channels import SENDERS

    outbox, configured = workspace.store.outbox, _targets(workspace.config.notify)
    failures: dict[str, str] = {}
    for number, target, message in outbox.waiting():
        kind, _, variable = target.partition(":")
        if target in configured and target not in failures:
            url = os.environ.get(variable, "").strip()
            if problem := SENDERS[kind](url, message) if url else "the variable is not set":
                failures[target] = (
                    f"Notifying ${variable} failed: {problem}. The next check retries."
                )
        if target not in failures:
            outbox.remove(number)
    return list(failures.values())
