"""Masking the credentials that logs tend to hold: in a client's settings, and echoed in errors."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from dedrift.records.record import Record

MASK = "[secret]"
URL_PASSWORD = re.compile(r"(?<=://)[^\s/@:]{0,200}:[^\s/@]{1,500}(?=@)")

_FIELD = re.compile(
    r"(api.?key|(access|secret|private).?key|secret|password|authorization|cookie"
    r"|(^|api.?|auth.?|access.?|bearer.?)token)$",
    re.IGNORECASE,
)
_IN_TEXT = re.compile(
    r"\bsk-[\w-]{16,}"
    r"|(?<=Bearer )[\w.~+/=-]{16,}"
    r"|(?<=key=)[\w-]{16,}"
    f"|{URL_PASSWORD.pattern}"
)


def _mask_text(text: str) -> str:
    return _IN_TEXT.sub(MASK, text)


@lru_cache(maxsize=1024)
def _mask_setting(name: str, value: str) -> str:
    return MASK if _FIELD.search(name) else _mask_text(value)


def _masked(settings: dict[str, Any]) -> dict[str, Any]:
    masked = settings.copy()
    for name, value in settings.items():
        if isinstance(value, str):
            masked[name] = _mask_setting(name, value)
        elif isinstance(value, dict):
            masked[name] = _masked(value)
    return masked


def without_credentials(records: Iterable[tuple[str, Record]]) -> Iterator[tuple[str, Record]]:
    given: dict[str, Any] = {}
    masked = given
    for place, record in records:
        if "config" in record:
            if record["config"] is not given:
                given, masked = record["config"], _masked(record["config"])
            record["config"] = masked
        if "errors" in record:
            record["errors"] = list(map(_mask_text, record["errors"]))
        yield place, record
