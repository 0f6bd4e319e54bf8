"""Finding the JSON in an answer's text."""

import json
import re
from typing import Any, Literal, NamedTuple, NoReturn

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
_FENCE = re.compile(r"```+[ \t]*(\w*)(.*?)(?:```+(?=[ \t]*(?:[\r\n]|$))|$)", re.DOTALL)


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not JSON")


_decode = json.JSONDecoder(parse_constant=_refuse).decode


def parse_json(text: str, form: Form = "bare") -> Json:
    """The whole text as standard JSON, which has no NaN."""
    try:
        return Json(form, _decode(text))
    except (ValueError, RecursionError):
        return BROKEN


def find_json(text: str) -> Json:
    """The whole of a trimmed answer, or else its first fenced block that sets out to be JSON."""
    opens = _OPENING.match(text)
    whole = parse_json(text) if opens or text[:1] == "[" or _SCALAR.match(text) else PROSE
    if whole.valid or opens:
        return whole
    for fence in _FENCE.finditer(text) if "```" in text else ():
        language, body = fence[1].lower(), fence[2].strip()
        if language == "json" or (not language and body[:1] in ("{", "[")):
            block = parse_json(body, "fenced")
            if block.valid or language or _OPENING.match(body):
                return block
    return PROSE
