"""Small helpers for wording messages."""

from collections.abc import Iterable


def counted(number: int, noun: str) -> str:
    """`1 cycle`, `1,200 cycles`, `2 canaries`."""
    plural = noun[:-1] + "ies" if noun.endswith(("ry", "ly")) else noun + "s"
    return f"{number:,} {noun if number == 1 else plural}"


def listed(names: Iterable[str], most: int = 5) -> str:
    """`a, b, c and 4 more`."""
    every = list(names)
    rest = f" and {len(every) - most:,} more" if len(every) > most else ""
    return ", ".join(every[:most]) + rest


def percent(share: float) -> str:
    number = 100 * share
    return f"{number:.0f}%" if 10 <= number < 99 else f"{round(number, 1):g}%"


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def printable(text: str) -> str:
    """Outside text on one line, with control characters and lone surrogates spelled out."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
