"""Finding the JSON in an answer's text."""

import json
import re
from typing import Any, Literal, NamedTuple, NoReturn

MAX_DEPTH = 100

Form = Literal["bare", "fenced", "broken", "prose"]


class Json(NamedTuple):
    """`broken` is text that sets out to be JSON and is not."""

    form: Form
    value: Any = None

    @property
    def valid(self) -> bool:
        return self.form in ("bare", "fenced")


PROSE, BROKEN = Json("prose"), Json("broken")

_OPENING = re.compile(
    r"""\{\s*(?:["'“}]|\w+\s*:|//|$)|\[\s*(?:[{\["'\]]|-?[\d.]+\s*,[^\]]*(?:\]$|$)|$)"""
)
_SCALAR = re.compile(r'["\d-]|(?:true|false|null)$')
# A fence closes at the start or the end of a line, since a JSON string may hold backticks.
_FENCE = re.compile(
    r"```+[ \t]*(\w*)(.*?)(?:\n[ \t]*```+|(?<!`)```+[ \t]*\r?(?:\n|$)|$)", re.DOTALL
)
_MAY_FENCE_JSON = re.compile(r"```\s*(?:(?i:json)|[{\[])").search  # far quicker than `_FENCE`


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not JSON")


_decode = json.JSONDecoder(parse_constant=_refuse).decode


def parse_json(text: str, form: Form = "bare") -> Json:
    """The whole text as standard JSON, which has no NaN."""
    try:
        value = _decode(text)
    except (ValueError, RecursionError):
        return BROKEN
    many_brackets = text.count("[") + text.count("{") > MAX_DEPTH
    return BROKEN if many_brackets and _too_deep(value) else Json(form, value)


def _too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH):
        parents = [item for item in level if isinstance(item, dict | list)]
        level = [item for p in parents for item in (p.values() if isinstance(p, dict) else p)]
    return bool(level)


def find_json(text: str) -> Json:
    """The whole of a trimmed answer, or else its first fenced block that sets out to be JSON."""
    opens = _OPENING.match(text)
    whole = parse_json(text) if opens or text[:1] == "[" or _SCALAR.match(text) else PROSE
    if whole.valid or opens:
        return whole
    for fence in _FENCE.finditer(text) if "`" in text and _MAY_FENCE_JSON(text) else ():
        language, body = fence[1].lower(), fence[2].strip()
        if language == "json" or (not language and body[:1] in ("{", "[")):
            block = parse_json(body, "fenced")
            if block.valid or language or _OPENING.match(body):
                return block
    return PROSE
