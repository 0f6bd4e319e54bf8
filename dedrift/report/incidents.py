"""An incident as a report tells it."""

from dataclasses import dataclass

from dedrift.baseline.finding import Finding
from dedrift.incidents.incident import Incident
from dedrift.render import wording
from dedrift.report.parts import Note, capitalised
from dedrift.report.quotes import Example, example
from dedrift.report.result import Case, Report
from dedrift.report.stories import Story
from dedrift.text import counted, listed, shortened
from dedrift.times import spell_time

MOST_DETAILED = 10
_MOST_CHANGES = 3


@dataclass(frozen=True)
class Told:
    title: str
    state: str
    headline: str
    steps: list[Note]  # what to do next
    notes: list[Note]
    decisions: str  # the notes on what people did, for where there is room for no others
    examples: list[Example]


def title(story: Story) -> str:
    """Only a stored incident has an id to offer."""
    return listed(story.ids, 3) or "Unrecorded incident"


def subject(found: Finding) -> str:
    return f"{wording.label(found.signature)} {wording.place(found.family, found.canary)}"


def told(case: Case, answer_chars: int) -> Told:
    story, incident = case.story, case.story.incident
    first, *others = wording.changes(incident.telling, plain=True)
    notes = [Note(f"Also, {change}.") for change in others[:_MOST_CHANGES]]
    if len(others) > _MOST_CHANGES:
        notes.append(Note(f"And {counted(len(others) - _MOST_CHANGES, 'more change')}."))
    actions = _actions(story)
    notes += [Note(incident.judge_note)] if incident.judge_note else []
    notes += [Note(_course(incident)), *actions]
    examples = [example(affected, answer_chars) for affected in case.affected]
    headline = f"{capitalised(first)}, {wording.timing(incident)}."
    decisions = " ".join(action.text for action in actions)
    steps = _next_step(story)
    return Told(title(story), incident.state, headline, steps, notes, decisions, examples)


def left_out(report: Report, shown: int) -> list[Note]:
    rest = len(report.cases) - shown
    return [Note(f"And {rest:,} more:", "see `dedrift incident list`.")] if rest > 0 else []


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


def _actions(story: Story) -> list[Note]:
    verbs = {
        "ack": "acknowledged",
        "accept": "accepted",
        "undo ack": "took back the acknowledgement of",
        "undo accept": "took back the acceptance of",
    }
    return [
        Note(
            f"On {spell_time(action.at)}, {wording.name(action.by)} {verbs[action.kind]}"
            f" INC-{action.incident}"
            + (f": {shortened(action.reason, 200)}" if action.reason else ".")
        )
        for action in story.actions
    ]


def _next_step(story: Story) -> list[Note]:
    incident = story.incident
    check = f"`dedrift check --inference {incident.inference}`"
    if not story.ids:
        return [Note("No check has stored it yet.", f"Run {check}, which gives it an id.")]
    if story.end_unstored:
        return [Note("No check has seen it end.", f"{check} closes it.")]
    if incident.state != "open":
        return []
    step = f"fix the agent. Until then, `dedrift incident ack {incident.id}` stops the paging."
    if not any(finding.critical for finding in incident.telling):  # no baseline excuses those
        failures = any(finding.is_failure for finding in incident.telling)
        accept = f"dedrift incident accept {incident.id} --reason WHY"
        step += f" If the change was meant, run `{accept}{' --include-failures' * failures}`."
    return [Note("Next:", step)]
