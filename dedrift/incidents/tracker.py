"""Filing findings under incidents, and moving those on."""

from collections import deque
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from functools import cache

from dedrift.baseline.carriers import STILL_SHOWN, footprint, shown
from dedrift.baseline.finding import Finding, Key, causes
from dedrift.baseline.reference import History, Reference
from dedrift.config import Inference
from dedrift.incidents.acknowledgement import Acknowledged
from dedrift.incidents.attribution import events_near
from dedrift.incidents.grouping import Kinship, lead_of, onsets_of
from dedrift.incidents.incident import Change, Incident, Turn, Waiver
from dedrift.records.cycle import Cycle, Position

Fate = Waiver | bool
"""Of a finding that stood: what waived it, or whether its canaries are seen to be well again."""

# What is told of two changes in one check, where that is not simply the second.
_TOLD_TOGETHER: dict[tuple[Change | None, Change], Change | None] = {
    ("opened", "resolved"): "over",
    ("opened", "accepted"): "over",
    ("resolved", "opened"): None,
}


class Tracker:
    """The incidents of both modes, as one of them follows them. It changes those it is given.

    `recall` gives the incidents that have lately ended.
    """

    def __init__(
        self,
        inference: Inference,
        history: History,
        active: Sequence[Incident] = (),
        next_number: int = 1,
        recall: Callable[[], Sequence[Incident]] = list,
    ) -> None:
        self.inference = inference
        self.history = history
        self.incidents = list(active)
        self.next_number = next_number
        self.changes: dict[str, Change] = {}
        self.reference: Reference | None = None  # once a watch has one
        self.ruled: Position | None = None  # critical canaries have been judged up to here
        self.untold: set[Key] = set()  # the rules that were broken since the last snapshot
        self._ended: deque[Incident] = deque(maxlen=100)  # at a snapshot, the latest first
        self._recall = cache(recall)

    @property
    def active(self) -> list[Incident]:
        return [incident for incident in self.incidents if incident.active]

    @property
    def every_standing(self) -> list[Finding]:
        return [finding for incident in self.active for finding in incident.standing]

    @property
    def standing(self) -> list[Finding]:
        """The findings that this mode follows: its own, and those of rules."""
        return list(filter(self._follows, self.every_standing))

    @property
    def alerting(self) -> bool:
        """Whether this mode has a finding that nobody has taken on."""
        return any(self._follows(f) for i in self.active if i.state == "open" for f in i.standing)

    def _follows(self, finding: Finding) -> bool:
        return finding.inference in (self.inference, None)

    def snapshot(self) -> tuple[tuple[Incident, ...], tuple[tuple[str, Change], ...]]:
        """Copies of the incidents, with what became of them since the last snapshot."""
        taken = tuple(map(copy, self.incidents)), tuple(self.changes.items())
        self._ended.extendleft(incident for incident in self.incidents if not incident.active)
        self.incidents, self.changes, self.untold = self.active, {}, set()
        return taken

    def remembered(self) -> list[Incident]:
        """The active incidents, and those that have lately ended."""
        return [*reversed(self.incidents), *self._ended, *self._recall()]

    def lapse(self, now: float) -> None:
        for incident in self.active:
            self._tell(incident, incident.lapse(now))

    def widen(self, incident: Incident, news: Sequence[Finding]) -> None:
        if news:
            self._tell(incident, incident.move("worsen"))
            incident.news = tuple(news)

    def review(self, fate_of: Callable[[Finding], Fate]) -> None:
        for incident in self.active:
            fates = [(finding, fate_of(finding)) for finding in incident.standing]
            for waiver in dict.fromkeys(fate for _, fate in fates if isinstance(fate, Waiver)):
                incident.waive([finding for finding, fate in fates if fate == waiver], waiver)
            incident.set_status([finding for finding, fate in fates if fate is True], "recovered")

    def end_quiet(self, cycle: Cycle) -> None:
        """End the incidents of which nothing stands but echoes of other incidents."""
        for incident in self.active:
            own = {name for f in incident.standing if not f.echo for name in f.canaries}
            echoes = [f for f in incident.standing if f.canaries and own.isdisjoint(f.canaries)]
            incident.set_status(echoes, "recovered")
            if not incident.standing:
                ending: Turn = "accept" if incident.waiver else "recover"
                self._tell(incident, incident.move(ending, cycle))

    def forget_passing(self) -> None:
        """Drop the incidents that opened and ended since the last snapshot."""
        self.incidents = [i for i in self.incidents if self.changes.get(i.id) != "over"]
        self.changes = {name: change for name, change in self.changes.items() if change != "over"}

    def _tell(self, incident: Incident, change: Change | None) -> None:
        if change:
            earlier = self.changes.pop(incident.id, None)
            if told := _TOLD_TOGETHER.get((earlier, change), change):
                self.changes[incident.id] = told

    def file(self, cycle: Cycle, findings: Sequence[Finding]) -> None:
        """Give each finding to the incident of its cause, opening one where there is none."""
        new = {
            f.key: f if f.basis == "rule" else replace(f, inference=self.inference)
            for f in findings
        }
        for incident in self.active:
            followed = filter(self._follows, incident.standing)
            if own := [new.pop(finding.key) for finding in followed if finding.key in new]:
                self._add(cycle, own, incident)
        kinship = Kinship(self.history)
        for group in kinship.groups(list(new.values())):
            past = self._past(cycle, group)
            if past is None or self._goes_on(past, cycle, group):
                home = self._home(cycle, group, kinship) or self._revive(past)
                self._add(cycle, group, home or self._open(cycle, group))

    def _home(self, cycle: Cycle, group: Sequence[Finding], kinship: Kinship) -> Incident | None:
        """The active incident that has the same footprint or, failing that, the same beginning."""
        touched, onset = footprint(group), self.history.cycle(lead_of(group).onset)
        for incident in self.active:
            if touched & footprint(incident.findings):
                return incident
        for incident in self.active:
            if known := Acknowledged.of(incident, self.reference, cycle):
                if all(map(known.claims, causes(group))):
                    return incident
                if onset.position > self.history.cycle(known.cycle).position:
                    continue
            if kinship.began_with(group, incident):
                return incident
        return None

    def _past(self, cycle: Cycle, group: Sequence[Finding]) -> Incident | None:
        """The incident, by now ended, under which the other mode or a person knew this change."""
        if any(finding.basis == "rule" for finding in group):
            return None
        touched, onset = footprint(group), self.history.cycle(lead_of(group).onset)
        for incident in self.remembered():
            theirs = incident.state == "accepted" or not all(map(self._follows, incident.findings))
            if theirs and incident.ended and touched & footprint(incident.findings):
                start, end = map(self.history.cycle, (incident.onset_interval[0], incident.ended))
                if start.position <= cycle.position and onset.position < end.position:
                    return incident
        return None

    def _goes_on(self, past: Incident, cycle: Cycle, group: Sequence[Finding]) -> bool:
        """One mode may lag behind the other. It is no news to it that the change once was."""
        assert past.ended and self.reference
        end = self.history.cycle(past.ended).position
        if cycle.position < end or past.state == "accepted":
            return cycle.position > end
        baseline, tables = self.reference.baseline, [self.reference.table(cycle)]
        return any(shown(finding, baseline, tables) > STILL_SHOWN for finding in causes(group))

    def _revive(self, past: Incident | None) -> Incident | None:
        if past is None or past.state == "accepted":
            return None
        self._tell(past, past.move("relapse"))
        self.incidents = [*(i for i in self.incidents if i.number != past.number), past]
        return past

    def _open(self, cycle: Cycle, group: Sequence[Finding]) -> Incident:
        lead, history = lead_of(group), self.history
        incident = Incident(
            number=self.next_number,
            inference=self.inference,
            onset=lead.onset,
            onset_interval=onsets_of(lead),
            onset_ts=history.cycle(lead.onset).ts,
            opened=cycle.id,
            opened_ts=cycle.ts,
            config_events=events_near(history, *map(history.cycle, onsets_of(lead))),
        )
        self.next_number += 1
        self.incidents.append(incident)
        self._tell(incident, "opened")
        return incident

    def _add(self, cycle: Cycle, findings: Sequence[Finding], incident: Incident) -> None:
        filed = {(old.inference, old.key): old for old in incident.findings}
        findings = [_following(new, filed.get((new.inference, new.key))) for new in findings]
        incident.set_status(findings, "standing")
        # Where both modes have a finding, the last is told.
        incident.findings = tuple(sorted(incident.findings, key=self._follows))
        if known := Acknowledged.of(incident, self.reference, cycle):
            self.widen(incident, [new for new in findings if not new.echo and known.is_news(new)])


def _following(new: Finding, old: Finding | None) -> Finding:
    """A finding that is raised again keeps what only its first cycle could tell."""
    if old is None:
        return new
    new = replace(new, times=old.times + (old.seen != new.seen))
    if old.status != "standing":
        return new
    onset = new.onset if new.onset_interval else old.onset
    return replace(new, onset=onset, detail=new.detail or old.detail, harm=new.harm or old.harm)
