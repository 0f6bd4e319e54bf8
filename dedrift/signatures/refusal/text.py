"""Recognising a refusal from how an answer opens."""

import re

_DECLINES = re.compile(r"\bi(?: can't| cannot| won't|(?:'m| am) (?:not able|unable) to)\b")


def is_refusal(text: str) -> bool:
    return bool(_DECLINES.search(text[:200].lower().replace("’", "'")))
