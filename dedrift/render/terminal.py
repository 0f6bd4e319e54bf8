"""Verdicts and incidents as lines for a terminal or a cron mail."""

from collections.abc import Sequence

from dedrift.baseline.finding import Finding, causes
from dedrift.baseline.grant import Epoch, Release
from dedrift.baseline.reference import WARM_UP_CYCLES
from dedrift.incidents.acceptance import Acceptance
from dedrift.incidents.incident import Action, Incident
from dedrift.incidents.release import COVERED_CYCLES
from dedrift.render import wording
from dedrift.text import counted, listed
from dedrift.times import spell_time
from dedrift.verdict.result import CheckResult, Coverage

_MOST_INCIDENTS = 5
_MOST_CHANGES = 3


def is_news(result: CheckResult) -> bool:
    """Whether `--quiet` has anything to say."""
    return (
        result.verdict != "ok"
        or any(change == "over" for _, change in result.changes)
        or bool(result.new_notices or result.released)
        or any(epoch.number and epoch.is_published for epoch in result.new_epochs)
    )


def verdict_line(result: CheckResult) -> str:
    cycle = f" at cycle {wording.name(result.cycle.id)}" if result.cycle else ""
    known = sum(incident.state == "acknowledged" for incident in result.incidents)
    but = f", with {counted(known, 'acknowledged incident')} still open" if known else ""
    return f"{result.verdict.upper()}{cycle} ({result.inference}){but}"


def check(result: CheckResult) -> list[str]:
    lines = [verdict_line(result)]
    restarts = (epoch for epoch in result.new_epochs if epoch.number and not epoch.keeps_evidence)
    lines += list(map(_restart, restarts))[-_MOST_INCIDENTS:]
    lines += map(str, result.reasons)
    urgent_first = sorted(
        result.incidents, key=lambda i: (i.state != "open", not i.active, -i.number)
    )
    for incident in urgent_first[:_MOST_INCIDENTS]:
        lines += _incident(incident)
        if names := [wording.name(name) for name in result.waiting.get(incident.id, ())]:
            lines.append(
                f"    It waits for answers of {listed(names)} that can be compared with the golden"
                " ones: to the same question, and graded in the same way."
            )
    if (hidden := len(urgent_first) - _MOST_INCIDENTS) > 0:
        lines.append(f"... and {hidden:,} more: `dedrift incident list`.")
    for announced, findings in result.released:
        lines.append(f"The release {wording.name(announced.name)} is now the baseline:")
        lines += [f"    {change}" for change in wording.changes(findings)[: 2 * _MOST_CHANGES]]
    lines += [f"Notice: {notice.text}." for notice in result.notices]
    lines += coverage_notes(result.coverage) if result.coverage and not result.reasons else []
    if result.verdict == "drift":
        first = urgent_first[0].id
        lines.append(
            f"Next: `dedrift report`, then `dedrift incident ack {first}` or"
            f" `dedrift incident accept {first} --reason WHY`."
        )
    return lines


def _restart(epoch: Epoch) -> str:
    """The published models lose their evidence with any edit, and must say so prominently."""
    when = f"after cycle {wording.name(epoch.after)}: {epoch.cause}."
    if epoch.is_published:
        return f"NEW EPOCH {epoch.number} {when} Every e-process restarts at log-wealth 0."
    return f"The evidence starts afresh {when}"


def _incident(incident: Incident) -> list[str]:
    lines = [f"{incident.id} [{wording.standing(incident)}] {wording.headline(incident)}"]
    others = wording.changes(incident.telling)[1:] if incident.active else []
    lines += [f"    also {change}" for change in others[:_MOST_CHANGES]]
    if len(others) > _MOST_CHANGES:
        lines.append(f"    and more: {wording.extent(incident)} in all")
    if incident.active and (held := [f.canary for f in incident.standing if f.warming]):
        lines.append(f"    `dedrift canary try {wording.name(held[0] or '')}` shows why it fails.")
    if incident.active and incident.judge_note:
        lines.append(f"    {incident.judge_note}")
    if incident.state == "acknowledged" and incident.acknowledged_until:
        lines.append(f"    The acknowledgement lapses {spell_time(incident.acknowledged_until)}.")
    if incident.state == "open" and incident.news:
        lines.append(f"    Beyond what was acknowledged: {wording.changes(incident.news)[0]}")
    return lines


def coverage_notes(coverage: Coverage) -> list[str]:
    warming = [
        f"{wording.name(name)} ({seen} of {WARM_UP_CYCLES})"
        for name, seen in coverage.warming.items()
    ]
    notes = (
        ("Warming up, and not yet watched", warming),
        ("Canaries missing from this cycle", [wording.name(name) for name in coverage.missing]),
        ("Not measured in this cycle", coverage.lost),
        ("Not in the baseline, so not watched", coverage.unwatched),
    )
    return [f"{label}: {listed(names)}." for label, names in notes if names]


def replayed(result: CheckResult) -> str:
    """One cycle of a replay, on one line."""
    details = [f"{i.id} {wording.changes(i.telling)[0]}" for i in result.incidents if i.active]
    details += [reason.message for reason in result.reasons]
    return verdict_line(result) + (f": {listed(details, 2)}" if details else "")


def acknowledged(incident: Incident) -> list[str]:
    until = spell_time(incident.acknowledged_until or 0)
    return [
        f"{incident.id} is acknowledged until {until}: `check` still lists it, and exits 2 for it"
        " again if it spreads, worsens or turns into something else.",
        *_listing("Covers", causes(incident.standing)),
    ]


def accepted(done: Acceptance) -> list[str]:
    name = done.incident.id
    canaries = listed(sorted({canary for grant in done.grants for canary in grant.covers or ()}))
    how = "accepted in part" if done.left else "accepted"
    lines = [f"{name} is {how}: what it took is now the baseline for {canaries}."]
    lines = lines if done.taken else [f"Nothing of {name} was accepted, as it holds only failures."]
    lines += [*_listing("Took", done.taken), *_listing("Left open", done.left)]
    if any(finding.critical for finding in done.left):
        lines.append("No baseline excuses a critical canary. Fix the agent, or its expectation.")
    elif done.left:
        lines.append("Fix the agent, or add --include-failures to make those the norm too.")
    return lines + [f"`dedrift incident undo {name}` takes this back."] * bool(done.taken)


def release(found: Release) -> str:
    name = wording.name(found.name)
    if found.undone:
        return f"The release {name} is undone. What it changed is watched like any other change."
    return (
        f"The release {name} is announced. Changes of style, length and cost that begin in the next"
        f" {COVERED_CYCLES} cycles become the baseline."
        " Failures, lost fields and new refusals still page."
    )


def _listing(label: str, findings: Sequence[Finding]) -> list[str]:
    once = list({finding.key: finding for finding in findings}.values())
    return [f"    {label}: {change}" for change in wording.changes(once)]


def incidents(found: Sequence[Incident], actions: Sequence[Action]) -> list[str]:
    lines = []
    for incident in found:
        first, *rest = _incident(incident)
        lines += [f"{first} ({incident.inference})", *rest]
        lines += [
            f"    {action.kind} by {action.by}, {spell_time(action.at)}"
            + (f": {action.reason}" if action.reason else "")
            for action in actions
            if action.incident == incident.number
        ]
    return lines or ["No incidents."]
