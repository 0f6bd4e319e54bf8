"""`dedrift bursts`: run the detector over a file or a pipe."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

from dedrift.bursts import BurstDetector, Episode, cadence
from dedrift.bursts.events import Events
from dedrift.errors import DedriftError
from dedrift.text import counted

_MOST_LATE_IN_A_ROW = 20
_MOST_LATE_SHARE = 0.01
_PUBLISHED_INTERVAL = 1.0


class Scan:
    """Iterating gives each episode as it starts and as it ends.

    `options` are the detector's. None follows the stream's cadence, or the scale's own default.
    """

    def __init__(self, events: Events, options: dict[str, Any]) -> None:
        self.events = events
        self._rest = iter(events)
        # The first stamps give the cadence. Any number of rows may share one.
        self._head: defaultdict[float, float] = defaultdict(float)
        rows_at: Counter[float] = Counter()
        for ts, count in self._rest:
            self._head[ts] += count
            rows_at[ts] += 1
            if len(rows_at) == cadence.ENOUGH_STAMPS:
                break
        self.detector = _detector(rows_at, bool(events.count_column), **options)
        self.rows = rows_at.total() - len(rows_at)  # those merged here: iterating counts the rest

    def __iter__(self) -> Iterator[Episode]:
        detector, add = self.detector, self.detector.add
        rows = late = in_a_row = last_late = 0
        with suppress(KeyboardInterrupt):  # the way to end a live pipe
            for rows, (ts, count) in enumerate(chain(sorted(self._head.items()), self._rest), 1):
                if news := add(ts, count):
                    yield from news
                if detector.late != late:
                    in_a_row = in_a_row + 1 if last_late == rows - 1 else 1
                    late, last_late = detector.late, rows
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


def _detector(
    stamps: Counter[float], has_counts: bool, interval: float | None, **options: Any
) -> BurstDetector:
    least = cadence.LEAST_INTERVAL if options["scale"] == "guarded" else _PUBLISHED_INTERVAL
    beat = cadence.counting_interval(stamps)
    # Counts at quick, uneven stamps are weights of events, and are summed like events.
    if has_counts and (cadence.is_regular(stamps) or beat >= least):
        interval = interval or beat
        return BurstDetector(interval, per_interval=interval < 1.5 * beat, **options)
    usual = cadence.reading_interval(stamps, least)
    return BurstDetector(interval or min(usual, options["half_life"] or usual), **options)
