"""An incident in the words of a report."""

from collections.abc import Iterable

from dedrift.baseline.finding import Finding
from dedrift.incidents.incident import Incident
from dedrift.render import wording
from dedrift.report.parts import capitalised
from dedrift.report.quotes import Example, example
from dedrift.report.result import Report
from dedrift.text import counted, listed, shortened
from dedrift.times import spell_time

MOST_DETAILED = 10
_MOST_CHANGES = 3
_VERBS = {
    "ack": "acknowledged",
    "accept": "accepted",
    "undo ack": "took back the acknowledgement of",
    "undo accept": "took back the acceptance of",
}


def lead(incident: Incident) -> Finding:
    return wording.telling_first(incident.telling)[0]


def _copies(incident: Incident, stored: Iterable[Incident]) -> list[Incident]:
    """None until a check stores it, and two if an older store had one for each mode."""
    return [each for each in stored if each.page == incident.page]


def ids(incident: Incident, stored: Iterable[Incident]) -> str:
    return listed((each.id for each in _copies(incident, stored)), 3)


def title(report: Report, incident: Incident) -> str:
    return ids(incident, report.stored) or "Unrecorded incident"


def subject(finding: Finding) -> str:
    return f"{wording.label(finding.signature)} {wording.place(finding.family, finding.canary)}"


def headline(incident: Incident) -> str:
    return f"{capitalised(wording.headline(incident, plain=True))}."


def examples(report: Report, incident: Incident, answer_chars: int) -> list[Example]:
    return [example(each, answer_chars) for each in report.affected.get(incident.number, ())]


def notes(report: Report, incident: Incident) -> list[str]:
    others = wording.changes(incident.telling, plain=True)[1:]
    lines = [f"Also, {change}." for change in others[:_MOST_CHANGES]]
    if len(others) > _MOST_CHANGES:
        lines.append(f"And {counted(len(others) - _MOST_CHANGES, 'more change')}.")
    standing = {finding.key for finding in incident.telling}
    if over := [f for f in incident.that_are("recovered") if not (f.echo or f.key in standing)]:
        lines.append(f"Earlier, but no longer, {wording.changes(over, plain=True)[0]}.")
    if incident.judge_note:
        lines.append(incident.judge_note)
    return [*lines, _course(incident), *decisions(report, incident)]


def left_out(report: Report, shown: int) -> list[str]:
    rest = len(report.incidents) - shown
    return [f"And {rest:,} more: see `dedrift incident list`."] if rest > 0 else []


def _course(incident: Incident) -> str:
    raised = wording.moment(incident.opened, incident.opened_ts)
    text = f"Raised in {incident.inference} mode at {raised}"
    text += "." if incident.active else f", and {wording.standing(incident)}."
    earliest, latest = map(wording.name, incident.onset_interval)
    if earliest != latest:
        text += f" It began between {earliest} and {latest}."
    for mode in {finding.inference for finding in incident.findings} - {incident.inference, None}:
        text += f" Seen in {mode} mode too."
    if incident.state == "acknowledged" and incident.acknowledged_until:
        text += f" The acknowledgement ends on {spell_time(incident.acknowledged_until)}."
    return text


def decisions(report: Report, incident: Incident) -> list[str]:
    numbers = [each.number for each in _copies(incident, report.stored)]
    return [
        f"On {spell_time(action.at)}, {wording.name(action.by)} {_VERBS[action.kind]}"
        f" INC-{action.incident}{because(action.reason)}"
        for action in report.actions
        if action.incident in numbers
    ]


def because(reason: str) -> str:
    """The end of a sentence on what a person did."""
    return f": {shortened(reason, 200)}" if reason else "."


def next_step(report: Report, incident: Incident) -> str:
    stored = _copies(incident, report.stored)
    check = f"`dedrift check --inference {report.check.inference}`"
    if not stored:
        return f"No check has stored it yet. Run {check}, which gives it an id."
    if not incident.active and any(each.active for each in stored):
        return f"No check has seen it end. {check} closes it."
    if incident.state != "open":
        return ""
    step = (
        f"Next: fix the agent. Until then, `dedrift incident ack {incident.id}` stops the paging."
    )
    if not any(finding.critical for finding in incident.telling):  # no baseline excuses those
        failures = any(finding.is_failure for finding in incident.telling)
        accept = f"dedrift incident accept {incident.id} --reason WHY"
        step += f" If the change was meant, run `{accept}{' --include-failures' * failures}`."
    return step
