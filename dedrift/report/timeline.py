"""Everything that happened in the period, a line each, oldest first."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from dedrift.baseline.grant import Grant, Release
from dedrift.incidents.style import measures_style
from dedrift.records.cycle import RELEASE
from dedrift.render import wording
from dedrift.report.incidents import because, subject, title
from dedrift.report.parts import capitalised, names
from dedrift.report.period import Stretch
from dedrift.report.result import Report
from dedrift.text import counted, listed, shortened
from dedrift.times import spell_duration, spell_time, utc

_Event = tuple[str | None, str, str]  # its cycle, its kind, and what happened
_LONGEST_BLIP = 3  # cycles
_MOST_CHANGES = 3
_SUITE_LATENCY = "latency_ms", None, None


class Entry(NamedTuple):
    time: str  # in UTC, if the cycle has one
    cycle: str
    kind: str
    text: str


def events(report: Report) -> list[tuple[int, str, str]]:
    """Each with the place of its cycle in the period, its kind, and what happened."""
    index = report.period.index
    sources = _data, _releases, _config, _availability, _blips, _incidents, _baseline
    placed = [
        (index[cycle], kind, text)
        for source in sources
        for cycle, kind, text in source(report)
        if cycle is not None and cycle in index
    ]
    return sorted(placed, key=lambda event: event[0])


def timeline(report: Report, most_of_a_kind: int) -> tuple[list[Entry], str]:
    """And what is left out. The cap is by kind, so that a flood of one cannot push out another."""
    placed = events(report)
    later = Counter(kind for _, kind, _ in placed)
    hidden = [f"{kind} ({n - most_of_a_kind:,})" for kind, n in later.items() if n > most_of_a_kind]
    entries = []
    for index, kind, text in placed:
        if later[kind] <= most_of_a_kind:
            cycle = report.period.cycles[index]
            time = "" if cycle.ts is None else f"{utc(cycle.ts):%a %Y-%m-%d %H:%M}"
            entries.append(Entry(time, wording.name(cycle.id), kind, text))
        later[kind] -= 1
    return entries, f"Earlier events left out: {', '.join(hidden)}." if hidden else ""


def _length(stretch: Stretch) -> str:
    through = f", through {wording.name(stretch[-1].id)}" if len(stretch) > 1 else ""
    return counted(len(stretch), "cycle") + through


def _cause(report: Report, stretch: Stretch) -> str:
    cause = report.availability.main_cause(stretch)
    return f" Main cause: {cause.message}" if cause else ""


def _data(report: Report) -> Iterator[_Event]:
    roster, period = report.roster, report.period
    for cycle, seconds in period.silences().items():
        yield cycle, "gap", f"The first data in {spell_duration(seconds)}."
    for cycle, canaries in roster.added.items():
        yield cycle, "canary", f"Added: {names(canaries)}."
    for cycle, canaries in roster.edited.items():
        yield cycle, "canary", f"Edited, so warming up again: {names(canaries)}."
    for stretch in period.stretches(cycle.id in roster.missing for cycle in period.cycles):
        canaries = sorted({name for cycle in stretch for name in roster.missing[cycle.id]})
        yield stretch[0].id, "missing", f"Not run: {names(canaries)} ({_length(stretch)})."


def _config(report: Report) -> Iterator[_Event]:
    changed = (event for event in report.period.config_events if event.field != RELEASE)
    for cycle, together in groupby(changed, lambda event: event.cycle):
        yield cycle, "config", f"The {listed(map(wording.config_change, together))}."


def _availability(report: Report) -> Iterator[_Event]:
    for stretch in report.availability.outages:
        failed, calls = sum(c.failed for c in stretch), sum(c.calls for c in stretch)
        text = f"{failed:,} of {calls:,} calls failed in {_length(stretch)}."
        yield stretch[0].id, "outage", text + _cause(report, stretch)
    for stretch, factor in report.availability.slow:
        if any(f.channel == _SUITE_LATENCY for f in report.blips.get(stretch[0].id, ())):
            continue
        reach = "up to " if len(stretch) > 1 else ""
        text = f"Calls took {reach}{factor:.1f} times as long as usual for {_length(stretch)}."
        yield stretch[0].id, "slow", text + " A note, not an alert."


def _blips(report: Report) -> Iterator[_Event]:
    period = report.period
    for onset, findings in report.blips.items():
        first = wording.telling_first(findings)[0]
        stretch = period.cycles[period.index[onset] : period.index[first.seen] + 1]
        text = f"For {_length(stretch)}, {wording.changes(findings, plain=True)[0]}."
        if first.signature == "had_error":
            text += _cause(report, stretch)
        yield onset, "blip" if first.times <= _LONGEST_BLIP else "change", text


def _incidents(report: Report) -> Iterator[_Event]:
    for incident in reversed(report.incidents):
        name, what = title(report, incident), subject(wording.telling_first(incident.findings)[0])
        if incident.onset == incident.opened:
            yield incident.opened, "incident", f"{name} began, and was raised: {what}."
        else:
            yield incident.onset, "incident", f"{name} began: {what}."
            yield incident.opened, "incident", f"{name} was raised."
        if incident.acknowledgement:
            yield incident.acknowledgement.cycle, "incident", f"{name} was acknowledged."
        yield incident.ended, "incident", f"{name} was {incident.state}."


def _baseline(report: Report) -> Iterator[_Event]:
    for grant in (*report.replaced, *report.grants):
        last, cycles = grant.cycles[-1], names(grant.cycles, 3)
        if grant.kind == "set":
            yield last, "baseline", f"Frozen from {cycles}{because(grant.reason)}"
        elif grant.kind == "join":
            joined = names(grant.covers or ())
            yield last, "canary", f"Warmed up, and joined the baseline: {joined}."
        elif grant.release:
            yield last, "baseline", _made_golden(report, grant)


def _made_golden(report: Report, grant: Grant) -> str:
    """What a release changed is what was unusual in the cycles that became golden."""
    cycles, canaries = names(grant.cycles), counted(len(grant.covers or ()), "canary")
    release = shortened(grant.reason, 200).rstrip(".")  # `release NAME: REASON`
    text = f"The style of {cycles} became the baseline of {canaries}, for the {release}."
    style = [
        f for f in report.trends.unusual if f.seen in grant.cycles and measures_style(f.signature)
    ]
    changes = wording.changes(style, plain=True)[:_MOST_CHANGES]
    return " ".join([text, *(f"{capitalised(change)}." for change in changes)])


def announced(release: Release) -> str:
    who, time = wording.name(release.by), spell_time(release.at)
    return f"It was announced by {who} on {time}{because(release.reason)}"


def _releases(report: Report) -> Iterator[_Event]:
    for release in report.releases:
        undone = ", and has since been undone" if release.undone else ""
        text = f"The release {wording.name(release.name)} began{undone}. {announced(release)}"
        yield release.cycle, "release", text
