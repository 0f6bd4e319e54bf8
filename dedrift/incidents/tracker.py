"""Grouping findings into incidents that open, widen and resolve."""

from collections import deque
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from functools import cache

from dedrift.baseline.finding import Finding
from dedrift.baseline.reference import History, Reference
from dedrift.config import Inference
from dedrift.incidents.acknowledgement import Acknowledgement
from dedrift.incidents.attribution import events_near
from dedrift.incidents.incident import Incident, Key, Mark, causes
from dedrift.incidents.marks import STILL_SHOWN, footprint, shown
from dedrift.incidents.verdict import Change, Notice
from dedrift.records.cycle import Cycle, Position
from dedrift.signatures.registry import theme_of


class Tracker:
    """The incidents of both modes, as one of them follows them. It changes those it is given.

    `recall` gives the incidents that have lately ended.
    """

    def __init__(
        self,
        inference: Inference,
        history: History,
        active: Sequence[Incident],
        next_number: int,
        recall: Callable[[], Sequence[Incident]] = list,
    ) -> None:
        self.inference = inference
        self.history = history
        self.incidents = list(active)
        self.next_number = next_number
        self.changes: dict[str, Change] = {}
        self.reference: Reference | None = None  # once a watch has one
        self.notices: Sequence[Notice] = ()  # those that stood at the last look
        self.ruled: Position | None = None  # critical canaries have been judged up to here
        self.untold: set[Key] = set()  # the rules that were broken since the last snapshot
        self.ended: deque[Incident] = deque(maxlen=100)  # at a snapshot, the latest first
        self._recall = cache(recall)

    @property
    def active(self) -> list[Incident]:
        return [incident for incident in self.incidents if incident.active]

    @property
    def every_standing(self) -> list[Mark]:
        return [mark for incident in self.active for mark in incident.standing]

    @property
    def standing(self) -> list[Mark]:
        """The marks that this mode follows: its own, and those of rules."""
        return list(filter(self._follows, self.every_standing))

    @property
    def alerting(self) -> bool:
        """Whether this mode has a finding that nobody has taken on."""
        marks = (mark for i in self.active if i.state == "open" for mark in i.standing)
        return any(map(self._follows, marks))

    def _follows(self, mark: Mark) -> bool:
        return mark.inference in (self.inference, None)

    def snapshot(self) -> tuple[tuple[Incident, ...], tuple[tuple[str, Change], ...]]:
        """Copies of the incidents, with what became of them since the last snapshot."""
        copies = tuple(replace(i, marks=[copy(mark) for mark in i.marks]) for i in self.incidents)
        changes = tuple(self.changes.items())
        self.ended.extendleft(incident for incident in self.incidents if not incident.active)
        self.incidents, self.changes, self.untold = self.active, {}, set()
        return copies, changes

    def remembered(self) -> list[Incident]:
        """The active incidents, and those that have lately ended."""
        return [*reversed(self.incidents), *self.ended, *self._recall()]

    def lapse(self, now: float) -> None:
        for incident in self.active:
            if incident.lapse(now):
                self.changes[incident.id] = "lapsed"

    def widen(self, incident: Incident, news: Sequence[Mark]) -> None:
        if news:
            incident.reopen(news)
            self.changes[incident.id] = "widened"

    def raise_marks(self, cycle: Cycle, marks: Sequence[Mark]) -> None:
        """Give each mark to the incident of its cause, opening one where there is none."""
        for mark in marks:
            mark.inference = self.inference if mark.finding.basis == "statistical" else None
        new = {mark.key: mark for mark in marks}
        for incident in self.active:
            followed = filter(self._follows, incident.standing)
            if own := [new.pop(mark.key) for mark in followed if mark.key in new]:
                self._file(cycle, own, incident)
        for group in self._by_cause(list(new.values())):
            past = self._past(cycle, group)
            if past and not self._goes_on(past, cycle, group):
                continue
            home = self._home(cycle, group) or self._revive(past) or self._open(cycle, group)
            self._file(cycle, group, home)

    def resolve_quiet(self, cycle: Cycle) -> None:
        for incident in self.active:
            own = {name for m in incident.marks if m.standing and not m.echo for name in m.canaries}
            for mark in incident.marks:
                if mark.echo and mark.canaries and own.isdisjoint(mark.canaries):
                    mark.standing = False  # by now it echoes another incident
            if not any(mark.standing for mark in incident.marks):
                ending, fresh = incident.end(cycle), self.changes.get(incident.id) == "opened"
                self.changes[incident.id] = "over" if fresh else ending

    def forget_passing(self) -> None:
        """Drop the incidents that opened and resolved since the last snapshot."""
        self.incidents = [i for i in self.incidents if self.changes.get(i.id) != "over"]
        self.changes = {name: change for name, change in self.changes.items() if change != "over"}

    def _window(self, onsets: tuple[str, str]) -> tuple[Position, Position]:
        """From the cycle before the earliest plausible onset, to the latest."""
        earliest, latest = map(self.history.cycle, onsets)
        return next(self.history.before(earliest), earliest).position, latest.position

    def _by_cause(self, marks: Sequence[Mark]) -> list[list[Mark]]:
        """Groups of new marks, linked by a shared onset and a shared canary or theme."""
        onsets = {
            interval: self._window(interval) for interval in {_onsets(m.finding) for m in marks}
        }
        groups: list[list[Mark]] = []
        for mark in reversed(marks):  # widest first, so that most marks link at the first try
            window = onsets[_onsets(mark.finding)]
            linked = [
                group
                for group in groups
                if any(
                    _same_theme_and_canary(mark, other)
                    or (_overlap(window, onsets[_onsets(other.finding)]) and _related(mark, other))
                    for other in group
                )
            ]
            groups = [group for group in groups if not any(group is other for other in linked)]
            groups.append([*(other for group in linked for other in group), mark])
        return groups

    def _home(self, cycle: Cycle, group: Sequence[Mark]) -> Incident | None:
        """The active incident that these new marks belong to."""
        touched = footprint(group)
        for incident in self.active:
            if touched & footprint(incident.marks):
                return incident
        for incident in self.active:
            claims = Acknowledgement(incident, self.reference, cycle).claims
            if incident.acknowledged_at and all(map(claims, causes(group))):
                return incident
        lead = _lead(group).finding
        window, onset = self._window(_onsets(lead)), self.history.cycle(lead.onset)
        for incident in self.active:
            known_until = incident.acknowledged_at
            if known_until and onset.position > self.history.cycle(known_until).position:
                continue
            if _overlap(window, self._window(incident.onset_interval)) and any(
                _related(mark, other) for mark in group for other in incident.marks
            ):
                return incident
        return None

    def _past(self, cycle: Cycle, group: Sequence[Mark]) -> Incident | None:
        """The incident, by now ended, under which the other mode or a person knew this change."""
        if any(mark.finding.basis == "rule" for mark in group):
            return None
        position = self.history.cycle(_lead(group).finding.onset).position
        touched = footprint(group)
        for incident in self.remembered():
            theirs = incident.state == "accepted" or not all(map(self._follows, incident.marks))
            if theirs and incident.ended and touched & footprint(incident.marks):
                start, end = map(self.history.cycle, (incident.onset_interval[0], incident.ended))
                if start.position <= cycle.position and position < end.position:
                    return incident
        return None

    def _goes_on(self, past: Incident, cycle: Cycle, group: Sequence[Mark]) -> bool:
        """One mode may lag behind the other. It is no news to it that the change once was."""
        assert past.ended and self.reference
        end = self.history.cycle(past.ended).position
        if cycle.position < end or past.state == "accepted":
            return cycle.position > end
        baseline, tables = self.reference.baseline, [self.reference.table(cycle)]
        return any(shown(m.finding, baseline, tables) > STILL_SHOWN for m in causes(group))

    def _revive(self, past: Incident | None) -> Incident | None:
        if past is None or past.state == "accepted":
            return None
        past.reopen()
        if self.changes.pop(past.id, None) != "resolved":
            self.changes[past.id] = "opened"
        self.incidents = [*(i for i in self.incidents if i.number != past.number), past]
        return past

    def _open(self, cycle: Cycle, group: Sequence[Mark]) -> Incident:
        lead = _lead(group).finding
        earliest, latest = map(self.history.cycle, _onsets(lead))
        incident = Incident(
            number=self.next_number,
            inference=self.inference,
            onset=lead.onset,
            onset_interval=_onsets(lead),
            onset_ts=self.history.cycle(lead.onset).ts,
            opened=cycle.id,
            opened_ts=cycle.ts,
            config_events=events_near(self.history, earliest, latest),
        )
        self.next_number += 1
        self.incidents.append(incident)
        self.changes[incident.id] = "opened"
        return incident

    def _file(self, cycle: Cycle, marks: Sequence[Mark], incident: Incident) -> None:
        filed = {(mark.inference, mark.key): mark for mark in incident.marks}
        for mark in marks:
            if old := filed.get((mark.inference, mark.key)):
                mark.times = old.times + (old.seen != mark.seen)
                if old.standing and not mark.finding.onset_interval:  # its first cycle knew best
                    mark.finding = replace(mark.finding, onset=old.finding.onset)
                if old.standing and not mark.finding.detail and mark.inference:
                    mark.finding = replace(mark.finding, detail=old.finding.detail)
            filed[mark.inference, mark.key] = mark
        # Where both modes have a finding, the last in the list is told.
        incident.marks = sorted(filed.values(), key=self._follows)
        if incident.acknowledged_at:
            is_news = Acknowledgement(incident, self.reference, cycle).is_news
            self.widen(incident, [mark for mark in marks if not mark.echo and is_news(mark)])


def last_seen(marks: Sequence[Mark], history: History) -> Cycle:
    """The newest cycle that raised any of these."""
    return max(map(history.cycle, {mark.seen for mark in marks}), key=lambda c: c.position)


def _onsets(finding: Finding) -> tuple[str, str]:
    return finding.onset_interval or (finding.onset, finding.onset)


def _overlap(one: tuple[Position, Position], other: tuple[Position, Position]) -> bool:
    return one[0] <= other[1] and other[0] <= one[1]


def _lead(group: Sequence[Mark]) -> Mark:
    """The mark with the strongest evidence, which dates the incident."""
    return max(group, key=lambda m: (m.finding.log_wealth or 0, -(m.finding.p_value or 0)))


def _same_theme_and_canary(mark: Mark, other: Mark) -> bool:
    same = theme_of(mark.finding.signature) == theme_of(other.finding.signature)
    return same and not set(mark.canaries).isdisjoint(other.canaries)


def _related(mark: Mark, other: Mark) -> bool:
    """Whether two findings are about the same theme, or their scopes have a canary in common."""
    one, two = mark.finding, other.finding
    return theme_of(one.signature) == theme_of(two.signature) or all(
        None in pair or pair[0] == pair[1]
        for pair in ((one.family, two.family), (one.canary, two.canary))
    )
