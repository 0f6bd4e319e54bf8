"""Everything that happened in the period, a line each, oldest first."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from dedrift.render import wording
from dedrift.report.incidents import subject, title
from dedrift.report.parts import when
from dedrift.report.period import Stretch
from dedrift.report.result import Report
from dedrift.text import counted, listed, shortened
from dedrift.times import spell_duration

_Event = tuple[str | None, str, str]  # its cycle, its kind, and what happened


@dataclass(frozen=True)
class Entry:
    when: str
    cycle: str
    kind: str
    text: str


@dataclass(frozen=True)
class Timeline:
    entries: list[Entry]
    left_out: str


def timeline(report: Report, most_of_a_kind: int) -> Timeline:
    """The cap is by kind, so that a flood of one kind cannot push out another."""
    period = report.period
    sources = _data, _config, _availability, _blips, _incidents, _baseline
    placed = [
        (period.index[cycle], kind, text)
        for source in sources
        for cycle, kind, text in source(report)
        if cycle is not None and cycle in period.index
    ]
    placed.sort(key=lambda event: event[0])
    later = Counter(kind for _, kind, _ in placed)
    hidden = [f"{kind} ({n - most_of_a_kind:,})" for kind, n in later.items() if n > most_of_a_kind]
    entries = []
    for index, kind, text in placed:
        if later[kind] <= most_of_a_kind:
            cycle = period.cycles[index]
            entries.append(Entry(when(cycle), wording.name(cycle.id), kind, text))
        later[kind] -= 1
    return Timeline(entries, f"Earlier events left out: {', '.join(hidden)}." if hidden else "")


def _length(stretch: Stretch) -> str:
    through = f", through {wording.name(stretch[-1].id)}" if len(stretch) > 1 else ""
    return counted(len(stretch), "cycle") + through


def _names(canaries: list[str]) -> str:
    return listed(map(wording.name, canaries))


def _data(report: Report) -> Iterator[_Event]:
    roster, period = report.roster, report.period
    for cycle, seconds in period.silences().items():
        yield cycle, "gap", f"The first data in {spell_duration(seconds)}."
    for cycle, canaries in roster.added.items():
        yield cycle, "canary", f"Added: {_names(canaries)}."
    for cycle, canaries in roster.edited.items():
        yield cycle, "canary", f"Edited, so warming up again: {_names(canaries)}."
    for stretch in period.stretches(cycle.id in roster.missing for cycle in period.cycles):
        canaries = sorted({name for cycle in stretch for name in roster.missing[cycle.id]})
        yield stretch[0].id, "missing", f"Not run: {_names(canaries)} ({_length(stretch)})."


def _config(report: Report) -> Iterator[_Event]:
    for cycle, events in groupby(report.config_events, lambda event: event.cycle):
        yield cycle, "config", f"The {listed(map(wording.config_change, events))}."


def _availability(report: Report) -> Iterator[_Event]:
    for stretch in report.availability.outages:
        failed, calls = sum(c.failed for c in stretch), sum(c.calls for c in stretch)
        cause = report.availability.main_cause(stretch)
        text = f"{failed:,} of {calls:,} calls failed in {_length(stretch)}."
        yield stretch[0].id, "outage", text + (f" Main cause: {cause.message}" if cause else "")
    for stretch, factor in report.availability.slow:
        if all(cycle.id in report.blips for cycle in stretch):
            continue
        reach = "up to " if len(stretch) > 1 else ""
        text = f"Calls took {reach}{factor:.1f} times as long as usual for {_length(stretch)}."
        yield stretch[0].id, "slow", text + " A note, not an alert."


def _blips(report: Report) -> Iterator[_Event]:
    period = report.period
    for stretch in period.stretches(cycle.id in report.blips for cycle in period.cycles):
        findings = {finding.key: finding for cycle in stretch for finding in report.blips[cycle.id]}
        first = wording.telling_first(list(findings.values()))[0]
        text = f"For {_length(stretch)}, {wording.changes(list(findings.values()), plain=True)[0]}."
        if first.signature == "had_error" and (cause := report.availability.main_cause(stretch)):
            text += f" Main cause: {cause.message}"
        yield stretch[0].id, "blip", text


def _incidents(report: Report) -> Iterator[_Event]:
    for case in reversed(report.cases):
        name, incident, what = title(case.story), case.story.incident, subject(case.finding)
        if incident.onset == incident.opened:
            yield incident.opened, "incident", f"{name} began, and was raised: {what}."
        else:
            yield incident.onset, "incident", f"{name} began: {what}."
            yield incident.opened, "incident", f"{name} was raised."
        yield (
            incident.acknowledgement.cycle if incident.acknowledgement else None,
            "incident",
            f"{name} was acknowledged.",
        )
        yield incident.ended, "incident", f"{name} was {incident.state}."


def _baseline(report: Report) -> Iterator[_Event]:
    for grant in (*report.replaced, *report.grants):
        cycles = listed(map(wording.name, grant.cycles), 3)
        if grant.kind == "set":
            why = f": {shortened(grant.reason, 200)}" if grant.reason else "."
            yield grant.cycles[-1], "baseline", f"Frozen from {cycles}{why}"
        elif grant.kind == "join":
            text = f"Warmed up, and joined the baseline: {_names(list(grant.covers or ()))}."
            yield grant.cycles[-1], "canary", text
