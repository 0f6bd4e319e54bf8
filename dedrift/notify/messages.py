"""What a notification says. It never quotes an answer."""

from dedrift.incidents.incident import Incident
from dedrift.incidents.verdict import Reason
from dedrift.render import documents, wording
from dedrift.render.documents import Document
from dedrift.text import printable


def _message(project: str, event: str, title: str, lines: list[str]) -> Document:
    return {
        "schema": documents.SCHEMA,
        "project": project,
        "event": event,
        "title": printable(f"dedrift, {project}: {title}"),
        "text": "\n".join(map(printable, lines)),
    }


def incident_message(project: str, event: str, incident: Incident) -> Document:
    """All messages about one incident share a title, by which pagers match them up."""
    news = "rose and cleared" if event == "over" else event
    lines = [f"{incident.id} {news}: {wording.headline(incident)}"]
    lines += wording.changes(incident.telling)[1:4]
    lines += [] if incident.active else [f"It was {wording.standing(incident)}."]
    message = _message(project, event, incident.twin or incident.id, lines)
    return {**message, "incident": documents.incident(incident)}


def reason_message(project: str, reason: Reason) -> Document:
    titles = {
        "stale": "stale feed",
        "outage": "outage",
        "missing": "missing data",
        "run_failed": "failed run",
    }
    return _message(project, reason.kind, titles[reason.kind], [str(reason)])
