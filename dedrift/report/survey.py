"""One pass over a period's frames, so that each is loaded once and none is kept."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from dedrift.baseline.finding import Finding
from dedrift.baseline.golden import Baseline, answering
from dedrift.baseline.reference import History, Reference
from dedrift.config import Config
from dedrift.progress import Progress
from dedrift.project.workspace import Workspace
from dedrift.records.cycle import Cycle
from dedrift.report.canaries import PassRates
from dedrift.report.period import Period
from dedrift.report.trends import NO_TRENDS, TrendReader, Trends
from dedrift.signatures.frame import Frame
from dedrift.signatures.registry import SIGNATURES


@dataclass
class Roster:
    """Takes cycles in order. `added`, `edited` and `missing` hold canaries by cycle id."""

    added: dict[str, list[str]] = field(default_factory=dict)
    edited: dict[str, list[str]] = field(default_factory=dict)
    missing: dict[str, list[str]] = field(default_factory=dict)
    _seen: set[str] = field(default_factory=set)
    _unlike_golden: set[str] = field(default_factory=set)
    _asked: set[str] = field(default_factory=set)
    _answered: set[str] = field(default_factory=set)

    def recall(self, frames: Iterable[Frame], baseline: Baseline | None) -> None:
        """What was known before the period, and so is not news."""
        self._seen |= set(baseline.canaries if baseline else ())
        for frame in frames:
            self._seen |= {info.id for info in frame.canaries}
            self._edits(frame, baseline)

    def read(self, cycle: Cycle, frame: Frame, baseline: Baseline | None) -> None:
        """`baseline` is the one that the cycle is tested against, if any."""
        present = {info.id for info in frame.canaries}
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
            self._asked |= present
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
        return sorted(self._asked - self._answered)


@dataclass
class Usage:
    """What the period's calls used, with those of its retests."""

    calls: int = 0
    retested: int = 0  # of those calls
    uncounted: int = 0  # the answers that came with no count of tokens
    tokens_in: float = 0
    tokens_out: float = 0

    def read(self, cycle: Cycle, frame: Frame) -> None:
        given, made = frame.column("tokens_in"), frame.column("tokens_out")
        self.tokens_in += float(np.nansum(given))
        self.tokens_out += float(np.nansum(made))
        counted = int((~np.isnan(given) | ~np.isnan(made)).sum())
        self.uncounted += max(cycle.calls - cycle.failed - counted, 0)
        self.calls += cycle.calls
        self.retested += cycle.calls if cycle.retest_of else 0


@dataclass
class Survey:
    rates: PassRates
    trends: Trends = NO_TRENDS
    roster: Roster = field(default_factory=Roster)
    usage: Usage = field(default_factory=Usage)


def survey(
    period: Period,
    workspace: Workspace,
    reference: Reference | None,
    findings: Sequence[Finding],
    progress: Progress,
) -> Survey:
    """`reference` has reached the newest cycle. Each finding gets a series for its own scope."""
    found = Survey(PassRates(len(period.cycles)))
    if not period.cycles:
        return found
    config = workspace.config
    final = reference.baseline if reference else _stand_in(period, workspace, config)
    reader = TrendReader(final, findings, config.materiality)
    past = reference and Reference(reference.grants, workspace, config.signatures.ignore)
    grants = reference.grants if reference else ()
    last_granted = max((workspace.cycle(grant.cycles[-1]).position for grant in grants), default=())
    for number, cycle in enumerate(period.cycles):
        if past:
            past.reach(cycle)
        baseline, frame = past.baseline if past else final, workspace.frame(cycle)
        tested_against = baseline if past and past.follows_baseline(cycle) else None
        if number == 0:
            found.roster.recall(map(workspace.frame, period.before), tested_against)
        found.roster.read(cycle, frame, tested_against)
        found.rates.read(number, cycle, frame)
        for each in cycle, *workspace.store.cycles.retests(cycle):
            if each.calls:
                found.usage.read(each, workspace.frame(each))
        if reference and cycle.position > last_granted:
            table = reference.table(cycle)  # the check may have laid it out already
        else:
            table = baseline.table(cycle.id, frame)
        reader.read(baseline, table, tested=bool(tested_against) and not cycle.outage)
        progress(number + 1, len(period.cycles))
    found.trends = reader.trends(has_baseline=reference is not None)
    return found


def _stand_in(period: Period, history: History, config: Config) -> Baseline:
    """Without a baseline, the fullest cycle names the canaries. Distances would mean nothing."""
    fullest = max(reversed(period.cycles), key=lambda cycle: cycle.calls - cycle.failed)
    relative = [name for name, entry in SIGNATURES.items() if entry.only and entry.ruler]
    ignore = [*config.signatures.ignore, *relative]
    return Baseline.of({fullest.id: history.frame(fullest)}, ignore)
