"""What a notification says. It never quotes an answer.

All messages about one page share a title. With the key of its project, that names a pager's alert.
"""

import hashlib
import uuid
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


def title_of(project: str, subject: str) -> str:
    return printable(f"dedrift, {project}: {subject}")


def alert_key(*identity: object) -> str:
    """What keeps a project's alerts apart from those of another with the same name."""
    return hashlib.sha256(ascii(list(map(str, identity))).encode()).hexdigest()[:16]


def with_id(told: Document) -> Document:
    return {**told, "id": uuid.uuid4().hex}  # lets a receiver drop a repeated delivery


def message(project: str, event: str, subject: str, lines: Sequence[str]) -> Document:
    return {
        "schema": documents.SCHEMA,
        "project": project,
        "event": event,
        "title": title_of(project, subject),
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
