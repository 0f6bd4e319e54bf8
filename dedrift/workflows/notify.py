"""Notifications: queued in the check's own transaction, and delivered after it has committed."""

import json
import os
import time
import uuid
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from dedrift.config import Config
from dedrift.errors import DedriftError
from dedrift.incidents.incident import Incident, is_failure
from dedrift.incidents.verdict import CheckResult, Reason
from dedrift.notify.messages import incident_message, message
from dedrift.records.cycle import Cycle
from dedrift.render.documents import Document
from dedrift.store import Store
from dedrift.text import counted
from dedrift.workflows.config_file import read_config
from dedrift.workflows.files import write_atomically
from dedrift.workflows.workspace import BEGUN_UNASKED, CONFIG_FILE, STORE_FILE, Workspace

LOST_FILE = ".dedrift-lost"  # with no store to remember it in: who was told that it is lost
_OPEN_PAGES = "open pages"
_OUTAGE, _MISSING, _STALE, _NEW = "outage", "missing data", "stale feed", "new history"
_LOST = "lost store"
_PAGED = {  # by the kind of reason: the subject of its page, and its event
    "outage": (_OUTAGE, "outage"),
    "run_failed": (_OUTAGE, "outage"),
    "missing": (_MISSING, "missing"),
    "stale": (_STALE, "stale"),
    "no_baseline": (_NEW, "missing"),
}
_CLOSED = {
    _OUTAGE: "The agent answers again.",
    _MISSING: "The missing data is back.",
    _STALE: "Cycles are arriving again.",
    _NEW: "The new history has a baseline.",
    _LOST: "The project has a store again.",
}
_LOCK_WAIT_SECONDS = 60
_DELIVERY_SECONDS = 30  # for each target, after which the rest waits for the next check


def _targets(config: Config) -> list[str]:
    settings = config.notify
    webhook = [f"webhook:{settings.webhook_env}"] if settings.webhook_env else []
    return [*webhook, *(f"apprise:{name}" for name in dict.fromkeys(settings.apprise_env))]


def _with_id(told: Document) -> Document:
    return {**told, "id": uuid.uuid4().hex}  # lets a receiver drop a repeated delivery


def queue(workspace: Workspace, told: Document) -> None:
    told = _with_id(told)
    for target in _targets(workspace.config):
        workspace.store.outbox.add(target, told)


def open_pages(store: Store) -> dict[str, int]:
    """By subject, how often each has been raised."""
    pages: dict[str, int] | None = store.load(_OPEN_PAGES)
    if pages is None:  # a store of format 1, or one that has had no channel so far
        pages = {incident.page: 1 for incident in store.incidents.active()}
        pages |= {subject: 1 for kind, (subject, _) in _PAGED.items() if store.get(f"told {kind}")}
    return pages


def keep_open_pages(store: Store, pages: dict[str, int]) -> None:
    store.keep(_OPEN_PAGES, pages)


def tell_of_first_baseline(workspace: Workspace, lines: Sequence[str]) -> None:
    """It closes the page about the new history, and is told even if none was open."""
    if _targets(workspace.config):
        pages = open_pages(workspace.store)
        told = message(workspace.config.project.name, "resolved", _NEW, [_CLOSED[_NEW], *lines])
        queue(workspace, {**told, "round": pages.pop(_NEW, 1)})
        keep_open_pages(workspace.store, pages)


class Pages:
    """Each page is opened once, and closed once. Make it before anything changes the incidents."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._project = workspace.config.project.name
        self._wanted = bool(_targets(workspace.config))
        self._open = open_pages(workspace.store) if self._wanted else {}
        self._raised: set[str] = set()

    def follow(self, result: CheckResult) -> None:
        if not self._wanted:
            return
        changes = dict(result.changes)
        active = {incident.page for incident in result.incidents if incident.active}
        for incident in result.incidents:
            if incident.active or incident.page not in active:
                self._tell(incident, changes.get(incident.id), result.cycle)
        reasons = self._paged(result)
        for subject, reason in reasons.items():
            if subject not in self._open:
                self._raise(subject, self._of_reason(reason, result.cycle))
        kinds = {reason.kind for reason in result.reasons}
        unknown = {_MISSING, _STALE} if kinds & {"outage", "run_failed"} else set()
        unknown |= {_OUTAGE} if "outage" in kinds else set()
        unknown |= {_NEW} if self._workspace.reference() is None else set()
        unknown |= set(self._open) - set(_CLOSED) if "restored" in kinds else set()
        for subject in sorted(set(self._open) - active - set(reasons) - unknown):
            text = _CLOSED.get(subject, f"{subject} is over.")
            self._close(subject, message(self._project, "resolved", subject, [text]))
        keep_open_pages(self._workspace.store, self._open)

    def decided(self, incident: Incident) -> None:
        """Accepting closes an incident, and undoing that opens it again."""
        if self._wanted:
            self._tell(incident, None, None)
            keep_open_pages(self._workspace.store, self._open)

    def _tell(self, incident: Incident, change: str | None, newest: Cycle | None) -> None:
        subject = incident.page
        if incident.state == "open":
            again = change in ("widened", "lapsed") and subject not in self._raised
            if subject not in self._open or again:
                event = change if change and subject in self._open else "opened"
                cause = self._commonest_error(newest) if _has_errors(incident) else []
                self._raise(subject, incident_message(self._project, event, incident, *cause))
        elif not incident.active and subject in self._open:
            self._close(subject, incident_message(self._project, incident.state, incident))
        elif change == "over":
            queue(self._workspace, incident_message(self._project, change, incident))

    def _paged(self, result: CheckResult) -> dict[str, Reason]:
        kinds = set(_PAGED) - {"no_baseline"}
        if any(_has_errors(incident, "suite") for incident in result.incidents):
            kinds.remove("outage")  # it is told as that incident
        unwatched = result.verdict == "inconclusive" and self._workspace.reference() is None
        if unwatched and self._workspace.store.get(BEGUN_UNASKED) and result.cycle:
            kinds.add("no_baseline")
        return {_PAGED[r.kind][0]: r for r in reversed(result.reasons) if r.kind in kinds}

    def _of_reason(self, reason: Reason, newest: Cycle | None) -> Document:
        lines = [str(reason)]
        if reason.kind == "outage":
            lines += self._commonest_error(newest)
        elif reason.kind == "no_baseline":
            lines.insert(0, "A new history has begun, and the agent is not being watched.")
            lines.append("If the project had a store before, run `dedrift restore FILE` instead.")
        subject, event = _PAGED[reason.kind]
        return message(self._project, event, subject, lines)

    def _commonest_error(self, cycle: Cycle | None) -> list[str]:
        if not (cycle and cycle.failed):
            return []
        from dedrift.records.failures import causes

        cause = causes(self._workspace.store.records.of(cycle))[0]
        return [f"The commonest error, in {counted(cause.calls, 'call')}: {cause.message}"]

    def _raise(self, subject: str, told: Document) -> None:
        self._raised.add(subject)
        self._open[subject] = self._open.get(subject, 0) + 1
        queue(self._workspace, {**told, "round": self._open[subject]})

    def _close(self, subject: str, told: Document) -> None:
        queue(self._workspace, {**told, "round": self._open.pop(subject)})


def _has_errors(incident: Incident, scope: str | None = None) -> bool:
    return incident.active and any(
        found.signature == "had_error" and is_failure(found) and scope in (None, found.scope)
        for found in (mark.finding for mark in incident.standing)
    )


def deliver(workspace: Workspace) -> list[str]:
    """Send what waits, in order for each target. Returns why any target still waits."""
    lost = workspace.directory / LOST_FILE
    if not (workspace.store.outbox.waiting() or lost.exists()):
        return []
    from filelock import FileLock, Timeout

    try:
        lock = (workspace.directory / STORE_FILE).with_name("notify.lock")
        with FileLock(lock, timeout=_LOCK_WAIT_SECONDS, mode=0o600):
            if lost.exists():
                _close_lost(workspace, lost)
            return _send_waiting(workspace)
    except Timeout:
        return []  # another check is delivering


def _send_waiting(workspace: Workspace) -> list[str]:
    outbox = workspace.store.outbox
    left = dict.fromkeys(_targets(workspace.config), float(_DELIVERY_SECONDS))
    failures: dict[str, str] = {}
    for number, target, told in outbox.waiting():
        if target in left and target not in failures:
            start = time.monotonic()
            if problem := _send(target, told) if left[target] > 0 else _failed(target, "too slow"):
                failures[target] = f"{problem} The next check retries."
            left[target] -= time.monotonic() - start
        if target not in failures:
            outbox.remove(number)
    return list(failures.values())


def _send(target: str, told: Document) -> str | None:
    from dedrift.notify.channels import SENDERS

    kind, _, variable = target.partition(":")
    url = os.environ.get(variable, "").strip()
    problem = SENDERS[kind](url, told) if url else "the variable is not set"
    return problem and _failed(target, problem)


def _failed(target: str, problem: str) -> str:
    return f"Notifying ${target.partition(':')[2]} failed: {problem}."


def tell_of_lost_store(directory: Path, text: str) -> list[str]:
    """Page each channel once. Returns why any could not be told."""
    config, lost = read_config(directory / CONFIG_FILE), directory / LOST_FILE
    told = _told_of_loss(lost)
    page = _with_id(message(config.project.name, "missing", _LOST, [text]))
    problems = {target: _send(target, page) for target in _targets(config) if target not in told}
    if reached := [target for target, problem in problems.items() if not problem]:
        with suppress(DedriftError):  # a read-only project is paged by every check
            write_atomically(lost, json.dumps([*told, *reached]))
    return [problem for problem in problems.values() if problem]


def _told_of_loss(lost: Path) -> Sequence[str]:
    try:
        return list(map(str, json.loads(lost.read_bytes())))
    except (OSError, ValueError, TypeError):
        return []


def _close_lost(workspace: Workspace, lost: Path) -> None:
    told = _with_id(message(workspace.config.project.name, "resolved", _LOST, [_CLOSED[_LOST]]))
    with workspace.store.writing():
        for target in _told_of_loss(lost):
            workspace.store.outbox.add(target, told)
    lost.unlink(missing_ok=True)


def send_test(directory: Path) -> dict[str, str | None]:
    """By environment variable, the problem if there was one. It needs no store."""
    config = read_config(directory / CONFIG_FILE)
    if not _targets(config):
        raise DedriftError(
            f"No channel is set in {(directory / CONFIG_FILE).resolve()}. Name the environment"
            " variable of one in notify.webhook_env or notify.apprise_env."
        )
    text = "This is a test from `dedrift notify test`. Nothing is wrong."
    told = _with_id(message(config.project.name, "test", "test", [text]))
    return {target.partition(":")[2]: _send(target, told) for target in _targets(config)}
