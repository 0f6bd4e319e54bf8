"""What an "ok" rules out, in words and as JSON."""

from typing import Any

from dedrift.incidents.verdict import Assurance
from dedrift.render import wording
from dedrift.text import counted, listed


def sentences(found: Assurance) -> list[str]:
    passes = found.signature == "passed"
    move, label = "fall" if passes else "rise", wording.label(found.signature)
    if found.points is None:
        said = [f"It cannot yet be said how large a {move} in {label} would have been found."]
    else:
        when = "in the newest cycle"
        if found.cycles > 1:
            when = f"by now, had it begun {found.cycles} cycles ago, at {wording.name(found.since)}"
        size = f"A {move} of over {found.points:g} points in {label}, spread over the suite,"
        said = [f"{size} would very likely have been found {when}."]
    if found.thin:
        what = "fail" if passes else "refuse"
        said.append(
            f"Too thinly watched: {_some(found.thin)} could always {what}, and not stand out."
        )
    if found.unjudged:
        said.append(f"No expectation, so a wrong answer can go unseen: {_some(found.unjudged)}.")
    return said


def _some(canaries: tuple[str, ...]) -> str:
    names = listed(map(wording.name, canaries), 3)
    return names if len(canaries) <= 3 else f"{counted(len(canaries), 'canary')} ({names})"


def document(found: Assurance | None) -> dict[str, Any] | None:
    return {**vars(found), "text": " ".join(sentences(found))} if found else None
