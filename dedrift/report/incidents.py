"""An incident as a report tells it."""

import json
from dataclasses import dataclass
from itertools import takewhile

from dedrift.baseline.finding import Finding
from dedrift.records.record import Record
from dedrift.render import wording
from dedrift.report.examples import Affected
from dedrift.report.parts import Note
from dedrift.report.result import Case, Report
from dedrift.report.stories import Story
from dedrift.signatures.answer import answer_text
from dedrift.signatures.registry import trait_of
from dedrift.text import counted, listed, shortened
from dedrift.times import spell_time

MOST_DETAILED = 10
_MOST_CHANGES = 3
_QUESTION_CHARS = 160


@dataclass(frozen=True)
class Example:
    canary: str
    question: str
    change: str
    answers: tuple[str, str]  # before and after


@dataclass(frozen=True)
class Told:
    title: str
    state: str
    headline: str
    notes: list[Note]
    decisions: str  # the notes on what people did, for where there is room for no others
    examples: list[Example]


def title(story: Story) -> str:
    """Only a stored incident has an id to offer."""
    ids = [account.incident.id for account in story.accounts if account.stored]
    return listed(ids, 3) if story.lead.stored else "Unrecorded incident"


def subject(found: Finding) -> str:
    return f"{wording.name(found.signature)} {wording.place(found.family, found.canary)}"


def told(case: Case, answer_chars: int) -> Told:
    story, incident = case.story, case.story.lead.incident
    first, *others = wording.changes(incident.telling)
    others += wording.changes(story.extra_marks)
    notes = [Note(f"Also, {change}.") for change in others[:_MOST_CHANGES]]
    if len(others) > _MOST_CHANGES:
        notes.append(Note(f"And {counted(len(others) - _MOST_CHANGES, 'more signature')}."))
    actions = _actions(story)
    notes += [Note(_course(story)), *actions, *_next_step(story)]
    examples = [_example(affected, answer_chars) for affected in case.affected]
    headline = f"{first}, {wording.timing(incident)}."
    decisions = " ".join(action.text for action in actions)
    return Told(title(story), incident.state, headline, notes, decisions, examples)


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
        return [Note("No check has stored it yet.", f"{check} stores it, and gives it an id.")]
    if story.lead.end_unstored:
        return [Note("No check has seen it end.", f"{check} closes it.")]
    if incident.state != "open":
        return []
    step = f"`dedrift incident ack {incident.id}` stops the paging."
    if all(mark.finding.basis == "statistical" for mark in incident.telling):
        step += f" If it was meant, `dedrift incident accept {incident.id} --reason WHY`."
    return [Note("Next:", step)]


def _example(affected: Affected, most: int) -> Example:
    signature, sides = affected.signature, (affected.before, affected.after)
    levels = " → ".join(wording.value(signature, side.level) for side in sides)
    change = f"{wording.name(signature)} {levels}"
    before, after = (_answer(signature, side.typical) for side in sides)
    answers = _excerpts(before, after, most)
    return Example(
        wording.name(affected.canary), _question(affected.after.typical), change, answers
    )


def _question(record: Record) -> str:
    """The canary's input where it is plain text, or its last message."""
    given = record.get("input")
    if isinstance(given, dict):
        given = given.get("text") or given.get("messages")
    if isinstance(given, list) and given and isinstance(given[-1], dict):
        given = given[-1].get("content")
    return shortened(" ".join(given.split()), _QUESTION_CHARS) if isinstance(given, str) else ""


def _answer(signature: str, record: Record) -> str:
    if "errors" in record:
        return f"(failed) {record['errors'][0]}"
    text, calls = answer_text(record), record.get("tool_calls", [])
    if signature == "schema_ok" and calls:
        spelled = (json.dumps(call.get("arguments"), ensure_ascii=False) for call in calls)
        names = [f"{call['name']} {given}" for call, given in zip(calls, spelled, strict=True)]
    else:
        names = [call["name"] for call in calls]
    if trait_of(signature) == "tools" or (calls and (signature == "schema_ok" or not text)):
        return f"(calls {', '.join(names) or 'no tool'}) {text}".strip()
    return text or "(empty)"


def _excerpts(before: str, after: str, most: int) -> tuple[str, str]:
    """Two long answers that open alike are shown from shortly before they part."""
    shared = sum(takewhile(bool, map(str.__eq__, before, after)))
    if before != after and shared > most // 2 and max(len(before), len(after)) > most:
        before, after = ("…" + text[shared - most // 4 :] for text in (before, after))
    return shortened(before, most), shortened(after, most)
