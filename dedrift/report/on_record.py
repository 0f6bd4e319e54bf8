"""The incidents that a report tells of, and which cycles and findings they account for."""

import math
from collections.abc import Iterable
from dataclasses import replace

from dedrift.baseline.finding import Finding
from dedrift.baseline.reference import History
from dedrift.incidents.attribution import events_near
from dedrift.incidents.incident import Incident
from dedrift.project.workspace import Workspace
from dedrift.records.cycle import Position
from dedrift.render.wording import telling_first
from dedrift.report.period import Period
from dedrift.signatures.registry import entry_of

_DATED_CYCLES = 200


def incidents_in(period: Period, every: Iterable[Incident], workspace: Workspace) -> list[Incident]:
    """Those not over before it: open, then acknowledged, then over; each newest first.

    A later copy of an incident takes the place of an earlier one. Of twins, the more urgent stays.
    """
    latest = {incident.number: incident for incident in every}.values()
    pages = {
        incident.page: incident
        for incident in sorted(latest, key=lambda i: (_urgency(i), not i.twin))
    }
    start = period.cycles[0].position if period.cycles else (math.inf, 1)
    current = [_redated(i, workspace) for i in pages.values() if _span(i, workspace)[1] >= start]
    return sorted(current, key=lambda i: (_urgency(i), _span(i, workspace)[0]), reverse=True)


def lasted_into(incident: Incident, first: str, last: str, history: History) -> bool:
    """Whether it went on in any of the cycles from `first` to `last`."""
    start, end = _span(incident, history)
    return start <= history.cycle(last).position and history.cycle(first).position < end


def explains(incident: Incident, finding: Finding, history: History) -> bool:
    """Whether something unusual may be this incident's doing."""
    operational = entry_of(finding.signature).operational
    return lasted_into(incident, finding.onset, finding.seen, history) and any(
        (own.canary or operational == entry_of(own.signature).operational)
        and not set(own.canaries).isdisjoint(finding.canaries)
        for own in incident.findings
    )


def _span(incident: Incident, history: History) -> tuple[Position, Position]:
    """Its earliest plausible onset, and the first cycle without it."""
    end = history.cycle(incident.ended).position if incident.ended else (math.inf, 0)
    return history.cycle(incident.onset_interval[0]).position, end


def _urgency(incident: Incident) -> tuple[bool, bool]:
    return incident.state == "open", incident.active


def _redated(incident: Incident, workspace: Workspace) -> Incident:
    """A fixed check looks only a little way back for an onset. A report has time to look on."""
    lead = telling_first(incident.telling)[0]
    if incident.inference != "fixed" or not incident.active or lead.basis == "rule":
        return incident
    reference, onset = workspace.reference(), workspace.cycle(incident.onset)
    if reference is None or lead.reference != "golden":
        return incident
    reference.reach(onset)
    earlier = reference.recent(onset, _DATED_CYCLES)
    dated = reference.baseline.levels.dated(replace(lead, onset=onset.id), earlier)
    onset = workspace.cycle(dated.onset)
    if onset.id == incident.onset:
        return incident
    return replace(
        incident,
        onset=onset.id,
        onset_interval=(onset.id, onset.id),
        onset_ts=onset.ts,
        config_events=events_near(workspace, onset, onset),
    )
