"""Attributes that the tracer cut short, which are neither a question nor an answer."""

import json
import re
from typing import Any

from dedrift.importers.traces.containers import Attributes, Span
from dedrift.importers.traces.names import NAMES

CUT = "\0cut by the tracer"
"""Stands in place of such a value, so that it shows in whatever is read from it."""

_JSON = re.compile(r'[\[\s]*(\{\s*"|\[")').match
_WRAPPER = re.compile(
    r'"(role|messages|choices|candidates|generations|outputs?|kwargs)"\s*:'
).search
_MARKED = re.compile(r"(?i)[<\[][^<\[]{0,20}\btruncated\b[^>\]]{0,40}[>\]]\W{0,3}\Z").search
CONTENT = {*NAMES["input"], *NAMES["output"], *NAMES["transcript"], "events"}
_decode = json.JSONDecoder().raw_decode


def marked(spans: list[Span]) -> list[Span]:
    """JSON that breaks off shows the tracer's limit, and so which plain text was cut too."""
    holders = [span.attributes for span in spans]
    holders += [body for span in spans for _, body in span.events]
    broken = {len(held[key]) for held in holders for key in CONTENT if _breaks_off(held, key)}
    return [
        span._replace(
            attributes=_marked(span.attributes, broken),
            events=[(name, _marked(body, broken)) for name, body in span.events],
        )
        for span in spans
    ]


def _marked(held: Attributes, broken: set[int]) -> Attributes:
    """`broken` are the lengths at which JSON broke off. Nothing is longer than a true limit."""
    texts = {key: value for key, value in held.items() if isinstance(value, str)}
    longest = max(map(len, texts.values()), default=0)
    return held | {
        key: CUT
        for key, text in texts.items()
        if (len(text) in broken and (len(text) == longest or _breaks_off(held, key)))
        or (key in CONTENT and _MARKED(text[-80:]))
    }


def is_whole(value: Any) -> bool:
    return CUT[1:] not in str(value)


def _breaks_off(held: Attributes, key: str) -> bool:
    """Only the tracer's own JSON counts: what a model left unfinished is its answer."""
    text = held.get(key)
    if key not in CONTENT or not isinstance(text, str) or not _JSON(text):
        return False
    is_declared = key.endswith("messages") or "json" in str(held.get("output.mime_type"))
    if key in NAMES["output"] and not (is_declared or _WRAPPER(text[:400])):
        return False
    try:
        _decode(text.lstrip())
    except (ValueError, RecursionError):
        return True
    return False
