"""The stored incidents, brought up to date by both modes, each with what people did about it."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from dedrift.baseline.finding import Finding, causes
from dedrift.baseline.reference import History
from dedrift.incidents.attribution import events_near
from dedrift.incidents.incident import Action, Incident
from dedrift.records.cycle import Cycle, Position
from dedrift.signatures.registry import entry_of

_NEVER: Position = (math.inf, 0)


@dataclass(frozen=True)
class Story:
    incident: Incident
    ids: tuple[str, ...]  # none until a check stores it; two if an older store had one a mode
    end_unstored: bool  # it is over, but the store still has it as active
    start: Position  # its earliest plausible onset
    end: Position  # the first cycle without it
    actions: tuple[Action, ...]

    def tells_of(self, finding: Finding, cycle: Cycle) -> bool:
        """Whether something odd in this cycle may be this incident's doing."""
        operational = entry_of(finding.signature).operational
        return self.start <= cycle.position < self.end and any(
            (own.canary or operational == entry_of(own.signature).operational)
            and not set(own.canaries).isdisjoint(finding.canaries)
            for own in self.incident.findings
        )

    def explains(self, signature: str, cycle: Cycle) -> bool:
        signatures = (finding.signature for finding in self.incident.findings)
        return self.start <= cycle.position < self.end and signature in signatures


def stories_of(
    stored: Sequence[Incident],
    evaluated: Iterable[Incident],
    actions: Sequence[Action],
    history: History,
    since: Position,
) -> list[Story]:
    """Those not over before `since`: open, then acknowledged, then over; each newest first."""
    known = {incident.number: incident for incident in stored}
    pages = defaultdict(list)
    for incident in {i.number: i for i in (*stored, *evaluated)}.values():
        pages[incident.page].append(incident)
    stories = []
    for twins in pages.values():
        incident = max(twins, key=_urgency)
        end = history.cycle(incident.ended).position if incident.ended else _NEVER
        if end < since:
            continue
        incident = _redated(incident, history)
        numbers = [one.number for one in twins if one.number in known]
        story = Story(
            incident,
            ids=tuple(known[number].id for number in numbers),
            end_unstored=not incident.active and any(known[number].active for number in numbers),
            start=history.cycle(incident.onset_interval[0]).position,
            end=end,
            actions=tuple(action for action in actions if action.incident in numbers),
        )
        stories.append(story)
    return sorted(stories, key=lambda story: (*_urgency(story.incident), story.start), reverse=True)


def _urgency(incident: Incident) -> tuple[bool, bool]:
    return incident.state == "open", incident.active


def _redated(incident: Incident, history: History) -> Incident:
    """Fixed mode cannot date an onset far back. Anytime mode may have seen it begin."""
    dated = [finding for finding in causes(incident.telling) if finding.onset_interval]
    if incident.inference != "fixed" or not dated:
        return incident
    lead = max(dated, key=lambda finding: finding.log_wealth or 0)
    assert lead.onset_interval
    earliest, latest = map(history.cycle, lead.onset_interval)
    if latest.position >= history.cycle(incident.onset).position:
        return incident
    return replace(
        incident,
        onset=lead.onset,
        onset_interval=lead.onset_interval,
        onset_ts=history.cycle(lead.onset).ts,
        config_events=events_near(history, earliest, latest),
    )
