"""Which old cycles are still needed: with their answers, or for their frames alone."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from dedrift.baseline.finding import Finding
from dedrift.check.session import NOTICES, Session
from dedrift.engines.fixed import HISTORY_CYCLES
from dedrift.incidents.acceptance import MOST_ACCEPTED_CYCLES
from dedrift.incidents.incident import Incident
from dedrift.incidents.release import COVERED_CYCLES
from dedrift.project.judge_moved import moves
from dedrift.project.releases import begun_releases
from dedrift.project.workspace import Workspace
from dedrift.records.cycle import Cycle
from dedrift.verdict.watch_anytime import AFTER_ONSET, BEFORE_ONSET, GATHERED
from dedrift.verdict.watch_fixed import CATCH_UP_CYCLES

_LOOKED_BACK = 64  # cycles, by recoveries, warm-ups and the notice of a shift in wording
_EXAMPLES = 4  # cycles on each side of a change, from which the report quotes


class Needs(NamedTuple):
    answers: dict[str, str]  # by cycle, the reason
    frames: set[str]


def needs_of(workspace: Workspace) -> Needs:
    history = _Timeline(workspace)
    if workspace.reference() is None:
        return Needs({cycle.id: "waiting for a baseline" for cycle in history.cycles}, set())
    checked = history.place_after(Session(workspace, "fixed").tracker.ruled)
    incidents = workspace.store.incidents.all()
    reasons = {
        "golden": _golden(workspace),
        "among the latest": _latest(workspace, history, checked),
        "not checked yet": _unchecked(workspace, history.cycles, checked),
        "around an incident": _of_incidents(history, incidents),
        "around a release": _of_releases(workspace, history),
    }
    answers: dict[str, str] = {}
    for reason, cycles in reasons.items():
        for cycle in cycles:
            answers.setdefault(cycle.id, reason)
    frames = [*_of_any_check(workspace, history, checked), *_of_anytime(workspace, history)]
    for finding in (f for incident in incidents if incident.active for f in incident.standing):
        frames += history.around(finding.onset, BEFORE_ONSET, AFTER_ONSET + 1)
    return Needs(answers, {cycle.id for cycle in frames})


class _Timeline:
    """Stretches of the history. Outages are part of a stretch, but add nothing to its length."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.cycles = workspace.store.cycles.history()
        self._positions = [cycle.position for cycle in self.cycles]

    def place_after(self, position: tuple[float, int] | None) -> int:
        return bisect_left(self._positions, (position[0], position[1] + 1)) if position else 0

    def before(self, place: int, length: int) -> Iterator[Cycle]:
        return self._walk(range(place - 1, -1, -1), length)

    def around(self, name: str, before: int, onward: int) -> list[Cycle]:
        """`onward` counts the cycle itself."""
        place = bisect_left(self._positions, self._workspace.cycle(name).position)
        return [*self.before(place, before), *self._walk(range(place, len(self.cycles)), onward)]

    def _walk(self, places: range, length: int) -> Iterator[Cycle]:
        for cycle in map(self.cycles.__getitem__, places):
            if not length:
                return
            yield cycle
            length -= not cycle.outage


def _golden(workspace: Workspace) -> Iterator[Cycle]:
    """With earlier baselines, to which the owner may return, and those that a judge regrades."""
    store = workspace.store
    for grant in (*store.baselines.current(), *store.baselines.earlier()):
        yield from map(workspace.cycle, grant.cycles)
    for move in moves(store):
        yield from map(workspace.cycle, move.reference)


def _unchecked(workspace: Workspace, cycles: Sequence[Cycle], checked: int) -> Iterator[Cycle]:
    """With those that arrived after the newest: they may be new answers under a wrong date."""
    yield from cycles[checked:]
    yield from (cycle for cycle in cycles if cycle.stored_at > cycles[-1].stored_at)
    yield from filter(None, [workspace.store.cycles.last_stored()])


def _latest(workspace: Workspace, history: _Timeline, checked: int) -> Iterator[Cycle]:
    """Those that may yet become golden, by an acceptance or for a canary that is warming up."""
    yield from history.before(checked, MOST_ACCEPTED_CYCLES)
    reference = workspace.latest_reference()
    for cycle in filter(reference.follows_baseline, history.before(checked, _LOOKED_BACK)):
        if not all(map(reference.baseline.knows, workspace.frame(cycle).canaries)):
            yield cycle


def _of_incidents(history: _Timeline, incidents: Sequence[Incident]) -> Iterator[Cycle]:
    for incident in incidents:
        findings: list[Finding] = list(incident.findings)
        if incident.active and incident.acknowledgement:
            findings += incident.acknowledgement.findings
        shown = _EXAMPLES if incident.state == "resolved" else MOST_ACCEPTED_CYCLES
        for onset in {incident.onset, *(finding.onset for finding in findings)}:
            yield from history.around(onset, _EXAMPLES, _EXAMPLES)
        for seen in {finding.seen for finding in findings}:
            yield from history.around(seen, shown - 1, 1)
        for turn in filter(None, (incident.opened, incident.ended)):
            yield from history.around(turn, 0, 1)


def _of_releases(workspace: Workspace, history: _Timeline) -> Iterator[Cycle]:
    """A faint change is found late, and then makes the first cycles of its release golden."""
    for release in begun_releases(workspace.store):
        yield from history.around(release.cycle, 0, 2 * COVERED_CYCLES)


def _of_any_check(workspace: Workspace, history: _Timeline, checked: int) -> Iterator[Cycle]:
    window = max(HISTORY_CYCLES, workspace.config.project.rolling_window_cycles)
    yield from history.before(checked, max(_LOOKED_BACK, window + CATCH_UP_CYCLES + 1))
    for notice in workspace.store.load(NOTICES):
        if notice.kind == "wording":
            yield from history.around(notice.onset, _LOOKED_BACK, 1)


def _of_anytime(workspace: Workspace, history: _Timeline) -> Iterator[Cycle]:
    """What it has yet to weigh, and what it would gather its evidence from again."""
    store = workspace.store
    if (epoch := store.epochs.current()) is None:
        return
    start = workspace.cycle(epoch.terms.get("since", epoch.after))
    since = history.cycles[history.place_after(start.position) :]
    awaiting = {cycle.id for cycle in store.cycles.awaiting()}
    yield from (cycle for cycle in since if cycle.id in awaiting)
    weighed = (cycle for cycle in reversed(since) if cycle.id not in awaiting)
    yield from islice(weighed, None if epoch.is_published else GATHERED)
