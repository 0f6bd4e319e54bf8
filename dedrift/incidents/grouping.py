"""Which findings have one cause, and when it began."""

from collections.abc import Sequence
from functools import cache

from dedrift.baseline.finding import Finding
from dedrift.baseline.reference import History
from dedrift.incidents.attribution import events_near
from dedrift.incidents.incident import Incident
from dedrift.records.cycle import Position
from dedrift.signatures.registry import theme_of

Onsets = tuple[str, str]


def onsets_of(finding: Finding) -> Onsets:
    """The earliest and the latest that are plausible."""
    return finding.onset_interval or (finding.onset, finding.onset)


def lead_of(group: Sequence[Finding]) -> Finding:
    """The finding with the strongest evidence, which dates its incident."""
    return max(group, key=lambda finding: (finding.log_wealth or 0, -(finding.p_value or 0)))


class Kinship:
    """Findings belong together if they began together, and share a canary, a theme or a cause."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._window = cache(self._find_window)
        self._changes = cache(self._find_changes)

    def groups(self, findings: Sequence[Finding]) -> list[list[Finding]]:
        groups: list[list[Finding]] = []
        for finding in reversed(findings):  # widest first, so that most link at the first try
            linked = [g for g in groups if any(self._linked(finding, other) for other in g)]
            groups = [group for group in groups if not any(group is other for other in linked)]
            groups.append([*(other for group in linked for other in group), finding])
        return groups

    def began_with(self, group: Sequence[Finding], incident: Incident) -> bool:
        onsets = onsets_of(lead_of(group)), incident.onset_interval
        return self._together(*onsets) and (
            self._after_one_change(*onsets)
            or any(_related(finding, other) for finding in group for other in incident.findings)
        )

    def _linked(self, one: Finding, other: Finding) -> bool:
        if _same_theme(one, other) and not set(one.canaries).isdisjoint(other.canaries):
            return True
        onsets = onsets_of(one), onsets_of(other)
        return self._together(*onsets) and (_related(one, other) or self._after_one_change(*onsets))

    def _together(self, one: Onsets, other: Onsets) -> bool:
        (start, end), (other_start, other_end) = self._window(one), self._window(other)
        return start <= other_end and other_start <= end

    def _after_one_change(self, one: Onsets, other: Onsets) -> bool:
        return not self._changes(one).isdisjoint(self._changes(other))

    def _find_window(self, onsets: Onsets) -> tuple[Position, Position]:
        """From the cycle before the earliest plausible onset, to the latest."""
        earliest, latest = map(self._history.cycle, onsets)
        return next(self._history.before(earliest), earliest).position, latest.position

    def _find_changes(self, onsets: Onsets) -> set[str]:
        """The cycles near them at which the model or the config changed."""
        events = events_near(self._history, *map(self._history.cycle, onsets))
        return {event.cycle for event in events or ()}


def _same_theme(one: Finding, other: Finding) -> bool:
    return theme_of(one.signature) == theme_of(other.signature)


def _related(one: Finding, other: Finding) -> bool:
    """Whether they are about the same theme, or their scopes have a canary in common."""
    names = (one.family, other.family), (one.canary, other.canary)
    return _same_theme(one, other) or all(None in pair or pair[0] == pair[1] for pair in names)
