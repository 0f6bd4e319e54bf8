"""One pass over a period's frames, so that each is loaded once and none is kept."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from dedrift.baseline.finding import Finding
from dedrift.baseline.golden import Baseline, answering
from dedrift.baseline.reference import History, Reference
from dedrift.config import Config
from dedrift.progress import Progress
from dedrift.records.cycle import Cycle
from dedrift.report.blips import BlipReader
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


@dataclass
class Usage:
    """The tokens that calls reported, and how many calls reported any."""

    tokens_in: float = 0
    tokens_out: float = 0
    calls: int = 0
    extra: int = 0  # the calls of extra rounds
    extra_failed: int = 0

    def read_round(self, cycle: Cycle, frame: Frame) -> None:
        self.extra += cycle.calls
        self.extra_failed += cycle.failed
        self.read(frame)

    def read(self, frame: Frame) -> None:
        given, made = frame.column("tokens_in"), frame.column("tokens_out")
        self.tokens_in += float(np.nansum(given))
        self.tokens_out += float(np.nansum(made))
        self.calls += int((~np.isnan(given) | ~np.isnan(made)).sum())


@dataclass
class Survey:
    rates: PassRates
    trends: Trends = NO_TRENDS
    roster: Roster = field(default_factory=Roster)
    usage: Usage = field(default_factory=Usage)
    blips: dict[str, list[Finding]] = field(default_factory=dict)  # by cycle


def survey(
    period: Period,
    history: History,
    reference: Reference | None,
    findings: Sequence[Finding],
    config: Config,
    progress: Progress,
) -> Survey:
    """`reference` has reached the newest cycle. Each finding gets a series for its own scope."""
    found = Survey(PassRates(len(period.cycles)))
    if not period.cycles:
        return found
    final = reference.baseline if reference else _stand_in(period, history, config)
    reader = TrendReader(final, findings, config.materiality)
    past = reference and Reference(reference.grants, history, config.signatures.ignore)
    grants = reference.grants if reference else ()
    last_granted = max((history.cycle(grant.cycles[-1]).position for grant in grants), default=())
    blips = None
    for number, cycle in enumerate(period.cycles):
        if past:
            past.reach(cycle)
        baseline, frame = past.baseline if past else final, history.frame(cycle)
        tested_against = baseline if past and past.follows_baseline(cycle) else None
        if number == 0:
            found.roster.recall(map(history.frame, period.before), tested_against)
        found.roster.read(cycle, frame, tested_against)
        found.rates.read(number, cycle, frame)
        found.usage.read(frame)
        if blips is None or blips.gauge.baseline is not baseline:
            found.blips |= blips.blips() if blips else {}
            blips = BlipReader(reader.gauge(baseline))
        if reference and cycle.position > last_granted:  # the check may have laid it out already
            cells = blips.gauge.cells(reference.table(cycle))
        else:
            cells = blips.gauge.cells(baseline.table(cycle.id, frame))
        reader.read(blips.gauge, cells)
        if tested_against and not cycle.outage:
            blips.read(cycle, cells)
        progress(number + 1, len(period.cycles))
    found.blips |= blips.blips() if blips else {}
    found.trends = reader.trends(golden=reference is not None)
    return found


def _stand_in(period: Period, history: History, config: Config) -> Baseline:
    """Without a baseline, the fullest cycle names the canaries. Distances would mean nothing."""
    fullest = max(reversed(period.cycles), key=lambda cycle: cycle.calls - cycle.failed)
    relative = [name for name, entry in SIGNATURES.items() if entry.only and entry.ruler]
    ignore = [*config.signatures.ignore, *relative]
    return Baseline.of({fullest.id: history.frame(fullest)}, ignore)
