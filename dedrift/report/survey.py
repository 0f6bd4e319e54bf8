"""One pass over a period's frames, so that each is loaded once and none is kept."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from dedrift.baseline.finding import Finding
from dedrift.baseline.golden import Baseline, answering
from dedrift.baseline.reference import History, Reference
from dedrift.config import Config
from dedrift.progress import Progress
from dedrift.records.cycle import Cycle
from dedrift.report.period import Period
from dedrift.report.trends import NO_TRENDS, TrendReader, Trends
from dedrift.signatures.frame import Frame


@dataclass
class Roster:
    """Takes cycles in order. `added`, `edited` and `missing` hold canaries by cycle id."""

    added: dict[str, list[str]] = field(default_factory=dict)
    edited: dict[str, list[str]] = field(default_factory=dict)
    missing: dict[str, list[str]] = field(default_factory=dict)
    _seen: set[str] = field(default_factory=set)
    _unlike_golden: set[str] = field(default_factory=set)
    _calls: Counter[str] = field(default_factory=Counter)
    _answered: set[str] = field(default_factory=set)

    def recall(self, frames: Iterable[Frame], baseline: Baseline | None) -> None:
        """What was known before the period, and so is not news."""
        self._seen |= set(baseline.canaries if baseline else ())
        for frame in frames:
            self._seen |= {info.id for info in frame.canaries}
            self._edits(frame, baseline)

    def read(self, cycle: Cycle, frame: Frame, baseline: Baseline | None) -> None:
        """`baseline` is the one that the cycle is tested against, if any."""
        names = [info.id for info in frame.canaries]
        present = set(names)
        news = (
            (self.added, present - self._seen if self._seen else set()),
            (self.edited, self._edits(frame, baseline)),
            (self.missing, set(baseline.canaries) - present if baseline else set()),
        )
        for by_cycle, canaries in news:
            if canaries:
                by_cycle[cycle.id] = sorted(canaries)
        self._seen |= present
        if not cycle.outage:
            self._calls.update(names)
            self._answered |= answering(frame)

    def _edits(self, frame: Frame, baseline: Baseline | None) -> set[str]:
        """The canaries that have just stopped being what the baseline knows."""
        if baseline is None:
            return set()
        known = {info.id for info in frame.canaries if baseline.knows(info)}
        unlike = {info.id for info in frame.canaries if info.id in baseline.canaries} - known
        fresh = unlike - self._unlike_golden
        self._unlike_golden = (self._unlike_golden | unlike) - known
        return fresh

    @property
    def never_answered(self) -> list[str]:
        """The canaries whose every call failed, outages aside."""
        return sorted(set(self._calls) - self._answered)


def survey(
    period: Period,
    history: History,
    reference: Reference | None,
    findings: Sequence[Finding],
    config: Config,
    progress: Progress,
) -> tuple[Trends, Roster]:
    """`reference` has reached the newest cycle. Each finding gets a series for its own scope."""
    roster = Roster()
    if not period.cycles:
        return NO_TRENDS, roster
    final = reference.baseline if reference else _stand_in(period, history, config)
    reader = TrendReader(final, findings, config.materiality)
    past = reference and Reference(reference.grants, history, config.signatures.ignore)
    for number, cycle in enumerate(period.cycles):
        if past:
            past.reach(cycle)
        baseline, frame = past.baseline if past else final, history.frame(cycle)
        tested_against = baseline if past and past.follows_baseline(cycle) else None
        if number == 0:
            roster.recall(map(history.frame, period.before), tested_against)
        roster.read(cycle, frame, tested_against)
        reader.read(baseline, baseline.table(cycle.id, frame))
        progress(number + 1, len(period.cycles))
    return reader.trends(golden=reference is not None), roster


def _stand_in(period: Period, history: History, config: Config) -> Baseline:
    """Without a baseline, the fullest cycle names the canaries. Distances would mean nothing."""
    fullest = max(reversed(period.cycles), key=lambda cycle: cycle.calls - cycle.failed)
    ignore = [*config.signatures.ignore, "semantic", "tool_sequence"]
    return Baseline.of({fullest.id: history.frame(fullest)}, ignore)
