"""What a notification says. It never quotes an answer.

All messages about one page share a title, by which pagers match them up.
"""

from collections.abc import Sequence

from dedrift.incidents.incident import Incident
from dedrift.render import documents, wording
from dedrift.render.documents import Document
from dedrift.text import printable

CLOSING = ("resolved", "accepted", "over")  # the events after which nobody need act
_NEWS = {
    "over": "rose and cleared",
    "widened": "is open again",
    "lapsed": "is open again, as its acknowledgement has lapsed",
}


def message(project: str, event: str, subject: str, lines: Sequence[str]) -> Document:
    return {
        "schema": documents.SCHEMA,
        "project": project,
        "event": event,
        "title": printable(f"dedrift, {project}: {subject}"),
        "text": "\n".join(map(printable, lines)),
    }


def incident_message(project: str, change: str, incident: Incident, *more: str) -> Document:
    lines = [f"{incident.id} {_NEWS.get(change, change)}: {wording.headline(incident)}"]
    if change == "widened" and incident.news:
        lines.append(f"Beyond what was acknowledged: {wording.changes(incident.news)[0]}")
    lines += wording.changes(incident.telling)[1:4]
    lines += filter(None, [incident.judge_note])
    lines += more if incident.active else [f"It was {wording.standing(incident)}."]
    event = "widened" if change == "lapsed" else change
    told = message(project, event, incident.page, lines)
    return {**told, "incident": documents.incident(incident)}
