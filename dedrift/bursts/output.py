"""Episodes as sentences, and as one JSON object that is written an episode at a time."""

import json
from dataclasses import asdict

from dedrift.bursts import BurstDetector, Episode
from dedrift.text import counted
from dedrift.times import iso, spell_duration, utc

_UNITS = ((1, "a second"), (60, "a minute"), (3600, "an hour"), (86400, "a day"))
_JSON_START = '{"episodes": ['


def rate_unit(rate: float) -> tuple[int, str]:
    """The shortest unit in which the rate is at least one, with its length in seconds."""
    return next((unit for unit in _UNITS if rate * unit[0] >= 1), _UNITS[-1])


def spell_rate(rate: float, unit: tuple[float, str] | None = None) -> str:
    seconds, name = unit or rate_unit(rate)
    value = rate * seconds
    return f"{value:,.0f} {name}" if value >= 100 else f"{value:.3g} {name}"


def unit_of(detector: BurstDetector) -> tuple[float, str]:
    """Counts stay in the file's own unit."""
    if detector.per_interval:
        return detector.interval, f"per {_span(detector.interval)}"
    return rate_unit(5 / detector.interval)


def _span(seconds: float) -> str:
    return spell_duration(seconds) if seconds >= 120 else f"{seconds:.3g} s"


def _moment(ts: float) -> str:
    return f"{utc(ts):%Y-%m-%d %H:%M:%S}"


def opening(episode: Episode, detector: BurstDetector) -> str:
    background = spell_rate(episode.background_rate, unit_of(detector))
    return f"burst started at {_moment(episode.start)} UTC: background {background}"


def sentence(episode: Episode, detector: BurstDetector) -> str:
    unit = unit_of(detector)
    ending = ""
    if episode.ongoing:
        ending = ", still going"
    elif episode.kind == "shift" and detector.scale == "guarded":
        ending = ", then taken as the new level"
    return (
        f"{episode.kind} from {_moment(episode.start)} to {_moment(episode.end)} UTC{ending}:"
        f" peak {spell_rate(episode.peak_rate, unit)},"
        f" background {spell_rate(episode.background_rate, unit)}"
    )


def summary(episodes: int, rows: int, detector: BurstDetector) -> str:
    found = counted(episodes, "episode") if episodes else "No episodes"
    return f"{found} in {counted(rows, 'row')}, read every {_span(detector.interval)}."


def too_short(rows: int, detector: BurstDetector) -> str:
    return (
        f"Inconclusive: the stream ended after {counted(rows, 'row')}, before the detector had"
        f" calibrated at a reading every {_span(detector.interval)}. Give it a longer stretch."
    )


def json_item(episode: Episode, first: bool) -> str:
    item = {**asdict(episode), "start": iso(episode.start), "end": iso(episode.end)}
    return f"{_JSON_START if first else ','}{json.dumps(item, allow_nan=False)}\n"


def json_end(episodes: int, rows: int, detector: BurstDetector) -> str:
    rest = {"rows": rows, "readings": detector.readings, "options": detector.state()["options"]}
    return f"{'' if episodes else _JSON_START}], {json.dumps(rest)[1:]}"
