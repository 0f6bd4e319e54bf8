"""Durations and time stamps as people write them."""

import re
from datetime import datetime, timedelta, timezone

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)


def parse_duration(text: str) -> float:
    """Seconds in `90s`, `15m`, `6h`, `7d` or `2w`."""
    match = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([smhdw])", text.strip().lower())
    if not match or not float(match[1]):
        raise ValueError(
            f"{text!r} is not a duration such as 6h, 7d or 2w. The units are s, m, h, d and w"
        )
    return float(match[1]) * _SECONDS[match[2]]


def spell_duration(seconds: float) -> str:
    for unit, name in (("d", "days"), ("h", "hours"), ("m", "minutes")):
        if seconds >= 2 * _SECONDS[unit]:
            return f"{seconds / _SECONDS[unit]:.0f} {name}"
    return f"{seconds:.0f} seconds"


def utc(ts: float) -> datetime:
    return _EPOCH + timedelta(seconds=ts)


def iso(ts: float) -> str:
    return utc(ts).isoformat().replace("+00:00", "Z")


def spell_time(ts: float) -> str:
    return f"{utc(ts):%a %Y-%m-%d %H:%M} UTC"
