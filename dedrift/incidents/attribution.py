"""What changed in the stack, and when. This is timing, never proof of a cause."""

from collections.abc import Iterable

from dedrift.baseline.reference import History
from dedrift.records.cycle import RELEASE, ConfigEvent, Cycle

CYCLES_BEFORE_ONSET = 2
_LOOKBACK_CYCLES = 200


def config_events(cycles: Iterable[Cycle]) -> list[ConfigEvent]:
    """The changes along these cycles. A field that a cycle does not report has not changed."""
    events = []
    known: dict[str, str] = {}
    settled = False  # a cycle with answers has been seen, so a new field is news
    for cycle in cycles:
        for field, value in cycle.stack.items():
            if field == RELEASE or (known.get(field) != value and (settled or field in known)):
                events.append(ConfigEvent(cycle.id, cycle.ts, field, known.get(field), value))
        known |= cycle.stack
        settled = settled or (bool(cycle.stack.keys() - {RELEASE}) and not cycle.outage)
    return events


def events_near(history: History, earliest: Cycle, latest: Cycle) -> tuple[ConfigEvent, ...] | None:
    """The changes from just before the earliest onset to the latest. None if no stack is known."""
    window = [latest]
    margin = CYCLES_BEFORE_ONSET + 1  # the last one only shows what came before
    for cycle in history.before(latest):
        window.append(cycle)
        margin -= cycle.position < earliest.position and not cycle.outage
        if not margin or len(window) > _LOOKBACK_CYCLES:
            break
    if not any(cycle.stack for cycle in window):
        return None
    return tuple(config_events(reversed(window)))
