"""Which pages a check raises and closes. They are queued in the check's own transaction."""

from collections.abc import Sequence

from dedrift.baseline.carriers import footprint
from dedrift.baseline.finding import Finding
from dedrift.incidents.incident import Incident
from dedrift.notify.messages import incident_message, message
from dedrift.notify.page_book import BOOK, OPEN_PAGES, PageBook, audience
from dedrift.project.workspace import BEGUN_UNASKED, Workspace
from dedrift.records.cycle import Cycle
from dedrift.render.documents import Document
from dedrift.store import Store
from dedrift.store.meta import MetaKey
from dedrift.text import counted
from dedrift.verdict.result import CheckResult, Reason

_OUTAGE, _MISSING, _STALE, _NEW = "outage", "missing data", "stale feed", "new history"
_PAGED = {  # by the kind of reason: the subject of its page, and its event
    "outage": (_OUTAGE, "outage"),
    "run_failed": (_OUTAGE, "outage"),
    "missing": (_MISSING, "missing"),
    "stale": (_STALE, "stale"),
    "no_baseline": (_NEW, "missing"),
}
_CLOSED = {
    _OUTAGE: "The agent answers again.",
    _MISSING: "No data is missing any more.",
    _STALE: "Cycles are arriving again.",
    _NEW: "The new history has a baseline.",
}
_CRITICAL_TOLD = MetaKey[list[str]]("critical canaries told as unseen", list[str], [])


def carry_pages_over(old: Store, restored: Store) -> None:
    pages, book, waiting = old.load(OPEN_PAGES), old.load(BOOK), old.outbox.waiting()
    restored.keep(OPEN_PAGES, pages)
    restored.keep(BOOK, book)
    restored.keep(_CRITICAL_TOLD, old.load(_CRITICAL_TOLD))
    for number, *_ in restored.outbox.waiting():
        restored.outbox.remove(number)
    for _, target, told in waiting:
        restored.outbox.add(target, told)


def pages_on_cycles(store: Store) -> list[str]:
    """The open pages that rest on its newest cycles, and are no incident's."""
    return [
        f"the {subject}" for subject in (_OUTAGE, _MISSING) if subject in store.load(OPEN_PAGES)
    ]


def tell_of_first_baseline(workspace: Workspace, lines: Sequence[str]) -> None:
    """It closes the page about the new history, and is told even if none was open."""
    book = PageBook(workspace)
    told = message(audience(workspace).project, "resolved", _NEW, [_CLOSED[_NEW], *lines])
    if _NEW in book.rounds:
        book.close(_NEW, told)
    else:
        book.announce(told)
    book.save()


class Pages:
    """Each page is opened once, and closed once. Make it before anything changes the incidents."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._project = audience(workspace).project
        self._book = PageBook(workspace)
        self._open = self._book.rounds
        self._raised: set[str] = set()

    def follow(self, result: CheckResult, lost: Sequence[Finding]) -> None:
        """`lost` were told before a backup was restored, under ids that may now be given again."""
        changes = dict(result.changes)
        for incident in result.incidents:
            reused = changes.get(incident.id) == "opened" and incident.page in self._open
            if reused and not footprint(incident.findings) & footprint(lost):
                changes[incident.id] = "widened"
        active = {incident.page for incident in result.incidents if incident.active}
        for incident in result.incidents:
            if incident.active or incident.page not in active:
                self._tell(incident, changes.get(incident.id), result.cycle)
        reasons, graver = self._paged(result), self._newly_critical(result)
        for subject, reason in (reasons | graver).items():
            if subject not in self._open or subject in graver:
                self._raise(subject, self._of_reason(reason, result.cycle))
            elif self._book.untold(subject):
                self._book.catch_up(subject, self._of_reason(reason, result.cycle))
        kinds = {reason.kind for reason in result.reasons}
        unknown = {_MISSING} if kinds else set()
        unknown |= {_STALE} if kinds & {"outage", "run_failed", "passing"} else set()
        unknown |= {_OUTAGE} if kinds & {"outage", "passing"} else set()
        unknown |= {_NEW} if self._workspace.reference() is None else set()
        unknown |= set(self._open) - {_STALE, _NEW} if "restored" in kinds else set()
        for subject in sorted(set(self._open) - active - set(reasons) - unknown):
            text = _CLOSED.get(subject, f"{subject} is over.")
            self._book.close(subject, message(self._project, "resolved", subject, [text]))
        self._book.save()

    def decided(self, incident: Incident) -> None:
        """Accepting closes an incident, and undoing that opens it again."""
        self._tell(incident, None, None)
        self._book.save()

    def _tell(self, incident: Incident, change: str | None, newest: Cycle | None) -> None:
        subject = incident.page
        if incident.state == "open":
            again = change in ("widened", "lapsed") and subject not in self._raised
            if subject not in self._open or again:
                event = change if change and subject in self._open else "opened"
                self._raise(subject, self._of_incident(incident, event, newest))
            elif self._book.untold(subject):
                self._book.catch_up(subject, self._of_incident(incident, "opened", newest))
        elif not incident.active and subject in self._open:
            self._book.close(subject, incident_message(self._project, incident.state, incident))
        elif change == "over":
            self._book.announce(incident_message(self._project, change, incident))

    def _paged(self, result: CheckResult) -> dict[str, Reason]:
        kinds = set(_PAGED) - {"no_baseline"}
        if any(_has_errors(incident, "suite") for incident in result.incidents):
            kinds.remove("outage")  # it is told as that incident
        unwatched = result.verdict == "inconclusive" and self._workspace.reference() is None
        if unwatched and self._workspace.store.load(BEGUN_UNASKED) and result.cycle:
            kinds.add("no_baseline")
        return {_PAGED[r.kind][0]: r for r in reversed(result.reasons) if r.kind in kinds}

    def _newly_critical(self, result: CheckResult) -> dict[str, Reason]:
        """A page that is open for other missing data has not told of this critical canary."""
        store, reasons = self._workspace.store, [r for r in result.reasons if r.kind == "missing"]
        told = set(store.load(_CRITICAL_TOLD) if _MISSING in self._open else ())
        store.keep(_CRITICAL_TOLD, sorted(told.union(*(reason.critical for reason in reasons))))
        untold = [reason for reason in reasons if not told.issuperset(reason.critical)]
        return {_MISSING: untold[0]} if untold else {}

    def _of_incident(self, incident: Incident, event: str, newest: Cycle | None) -> Document:
        cause = self._commonest_error(newest) if _has_errors(incident) else []
        return incident_message(self._project, event, incident, *cause)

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
        self._book.open(subject, told)


def _has_errors(incident: Incident, scope: str | None = None) -> bool:
    return incident.active and any(
        found.signature == "had_error" and found.is_failure and scope in (None, found.scope)
        for found in (finding for finding in incident.standing)
    )
