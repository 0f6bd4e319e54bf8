"""An incident as a report tells it."""

from dataclasses import dataclass

from dedrift.baseline.finding import Finding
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
    ids = [account.incident.id for account in story.accounts if account.stored]
    return listed(ids, 3) if story.lead.stored else "Unrecorded incident"


def subject(found: Finding) -> str:
    return f"{wording.label(found.signature)} {wording.place(found.family, found.canary)}"


def told(case: Case, answer_chars: int) -> Told:
    story, incident = case.story, case.story.lead.incident
    first, *others = wording.changes(incident.telling, plain=True)
    others += wording.changes(story.extra_marks, plain=True)
    notes = [Note(f"Also, {change}.") for change in others[:_MOST_CHANGES]]
    if len(others) > _MOST_CHANGES:
        notes.append(Note(f"And {counted(len(others) - _MOST_CHANGES, 'more change')}."))
    actions = _actions(story)
    notes += [Note(_course(story)), *actions]
    examples = [example(affected, answer_chars) for affected in case.affected]
    headline = f"{capitalised(first)}, {wording.timing(incident)}."
    decisions = " ".join(action.text for action in actions)
    steps = _next_step(story)
    return Told(title(story), incident.state, headline, steps, notes, decisions, examples)


def left_out(report: Report, shown: int) -> list[Note]:
    rest = len(report.cases) - shown
    return [Note(f"And {rest:,} more:", "see `dedrift incident list`.")] if rest > 0 else []


def _course(story: Story) -> str:
    incident = story.lead.incident
    raised = wording.moment(incident.opened, incident.opened_ts)
    text = f"Raised in {incident.inference} mode at {raised}"
    text += "." if incident.active else f", and {wording.standing(incident)}."
    earliest, latest = map(wording.name, incident.onset_interval)
    if earliest != latest:
        text += f" It began between {earliest} and {latest}."
    if story.others:
        other = story.others[0].incident
        differs = other.state != incident.state and incident.active
        text += f" Seen in {other.inference} mode too"
        if story.others[0].latest_onset < story.lead.start:
            text += f", but {wording.timing(other)}"
        text += f", where it is {other.state}." if differs else "."
    return text


def _actions(story: Story) -> list[Note]:
    actions = sorted((a for account in story.accounts for a in account.actions), key=lambda a: a.at)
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
        for action in actions
    ]


def _next_step(story: Story) -> list[Note]:
    incident = story.lead.incident
    check = f"`dedrift check --inference {incident.inference}`"
    if not story.lead.stored:
        return [Note("No check has stored it yet.", f"Run {check}, which gives it an id.")]
    if story.lead.end_unstored:
        return [Note("No check has seen it end.", f"{check} closes it.")]
    if incident.state != "open":
        return []
    step = f"fix the agent. Until then, `dedrift incident ack {incident.id}` stops the paging."
    if all(mark.finding.basis == "statistical" for mark in incident.telling):
        step += (
            f" If the change was meant, run `dedrift incident accept {incident.id} --reason WHY`."
        )
    return [Note("Next:", step)]
