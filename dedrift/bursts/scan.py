"""`dedrift bursts`: run the detector over a file or a pipe."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain

from dedrift.bursts import BurstDetector, Episode, cadence
from dedrift.bursts.events import EventOptions, Events
from dedrift.errors import DedriftError
from dedrift.text import counted

_MOST_LATE_IN_A_ROW = 20
_MOST_LATE_SHARE = 0.01
_PUBLISHED_INTERVAL = 1.0


@dataclass(frozen=True)
class Tuning:
    """None follows the stream's cadence, or the scale's own default."""

    scale: str = "guarded"
    interval: float | None = None
    half_life: float | None = None
    ratio: float | None = None
    threshold: float | None = None


class Scan:
    """Iterating gives each episode as it starts and as it ends."""

    def __init__(self, path: str, options: EventOptions, tuning: Tuning) -> None:
        self.events = Events(path, options)
        self._rest = iter(self.events)
        # The first stamps give the cadence. Any number of rows may share one.
        self._head: defaultdict[float, float] = defaultdict(float)
        rows_at: Counter[float] = Counter()
        for ts, count in self._rest:
            self._head[ts] += count
            rows_at[ts] += 1
            if len(rows_at) == cadence.ENOUGH_STAMPS:
                break
        self.detector = _detector(rows_at, bool(self.events.count_column), tuning)
        self.rows = rows_at.total() - len(rows_at)

    def __iter__(self) -> Iterator[Episode]:
        detector, add = self.detector, self.detector.add
        rows = late = in_a_row = last_late = 0
        with suppress(KeyboardInterrupt):  # the way to end a live pipe
            for rows, (ts, count) in enumerate(chain(sorted(self._head.items()), self._rest), 1):
                if news := add(ts, count):
                    yield from news
                if detector.late != late:
                    late, in_a_row = detector.late, in_a_row + 1 if last_late == rows - 1 else 1
                    last_late = rows
                    if in_a_row > _MOST_LATE_IN_A_ROW:
                        raise _unsorted(self.events.place(), in_a_row)
        self.rows += rows
        if late > max(1, _MOST_LATE_SHARE * rows):
            raise _unsorted(self.events.name, late)
        if late:
            self.events.notes.append(f"Left out {counted(late, 'row')} far out of time order.")
        yield from detector.finish()
        if detector.habitual:
            self.events.notes.append(
                f"Passed over {counted(detector.habitual, 'spike')}: this stream makes spikes of"
                " all sizes all the time, and these were no higher than its usual ones."
            )


def _unsorted(place: str, rows: int) -> DedriftError:
    return DedriftError(
        f"{place}: {rows:,} rows are far out of time order. Sort the rows, oldest first, or remove"
        " a time stamp that lies in the future."
    )


def _detector(stamps: Counter[float], has_counts: bool, tuning: Tuning) -> BurstDetector:
    least = cadence.LEAST_INTERVAL if tuning.scale == "guarded" else _PUBLISHED_INTERVAL
    interval = cadence.counting_interval(stamps)
    # Counts at quick, uneven stamps are weights of events, and are summed like events.
    per_interval = has_counts and (cadence.is_regular(stamps) or interval >= least)
    if not per_interval:
        interval = cadence.reading_interval(stamps, least)
        if tuning.half_life:
            interval = min(interval, tuning.half_life)
    return BurstDetector(
        tuning.interval or interval,
        per_interval=per_interval and (tuning.interval or interval) < 1.5 * interval,
        scale=tuning.scale,
        half_life=tuning.half_life,
        ratio=tuning.ratio,
        threshold=tuning.threshold,
    )
