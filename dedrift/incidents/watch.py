"""The one path from cycles to a verdict, shared by `check`, `replay` and `report`.

A watch works in memory, and its caller decides whether to keep what it did.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from itertools import chain, islice

from dedrift.baseline.details import Details
from dedrift.baseline.finding import Finding
from dedrift.baseline.levels import is_watched
from dedrift.baseline.reference import Reference
from dedrift.baseline.table import Table
from dedrift.config import Config
from dedrift.incidents.acknowledgement import Acknowledgement
from dedrift.incidents.blindness import blind_spots
from dedrift.incidents.coverage import (
    NO_BASELINE,
    NO_CYCLE,
    coverage_of,
    doubts,
)
from dedrift.incidents.incident import Mark, Waiver, key_of
from dedrift.incidents.marks import marks_of, updated
from dedrift.incidents.notices import notices_at
from dedrift.incidents.rules import apply_rules, waive_if_left
from dedrift.incidents.tracker import Tracker
from dedrift.incidents.verdict import CheckResult, Coverage, Reason
from dedrift.incidents.warm_up import warm_up
from dedrift.records.cycle import Cycle

# A finding that no engine is following gains 1 for each cycle back at the baseline, and loses 1
# for each cycle at its changed level. It is over at this total.
RECOVERED = 2.75
_ONE_CYCLE = 0.5  # is enough for a level that fixed mode raised once, as it is in that mode
_REVIEWED_CYCLES = 16


def calmer(calm: float, share: float) -> float:
    """The evidence of recovery, after a cycle that shows this share of the change."""
    return calm if math.isnan(share) else max(0.0, calm + 1 - 2 * min(max(share, 0.0), 1.5))


def conclude(
    config: Config,
    tracker: Tracker,
    newest: Cycle | None,
    reasons: Sequence[Reason],
    coverage: Coverage | None = None,
) -> CheckResult:
    """What stands after the newest cycle. Critical canaries count with or without a baseline."""
    if newest:
        apply_rules(tracker, newest)
        tracker.resolve_quiet(newest)
    incidents, changes = tracker.snapshot()
    level = config.detection.fdr_q if tracker.inference == "fixed" else config.anytime.alpha
    return CheckResult(
        config.project.name,
        tracker.inference,
        level,
        newest,
        tuple(reasons),
        incidents,
        changes,
        coverage,
    )


def check_without_baseline(config: Config, tracker: Tracker, newest: Cycle | None) -> CheckResult:
    return conclude(config, tracker, newest, [NO_BASELINE])


class Watch(ABC):
    def __init__(self, config: Config, reference: Reference, tracker: Tracker) -> None:
        self.config = config
        self.reference = reference
        self.tracker = tracker
        self.history = reference.history
        self._retries: Sequence[Finding] | None = None  # which harm no answer, and so never page
        tracker.reference = reference

    @abstractmethod
    def advance(self, cycle: Cycle) -> None:
        """Weigh the evidence of one cycle."""

    @abstractmethod
    def _outlasts(self, mark: Mark, share: float) -> bool:
        """Whether a mark that the engine did not raise still stands.

        `share` is how much of its change the cycle shows.
        """

    def _faint(self, newest: Cycle) -> Sequence[Finding] | None:
        """What is true, but not worth a page. None if this watch has not looked."""
        return None

    def result(self, newest: Cycle) -> CheckResult:
        self.reference.reach(newest)
        self._drop_regranted()
        if not self.reference.follows_baseline(newest):
            return conclude(self.config, self.tracker, newest, [NO_CYCLE])
        coverage, reasons = self._survey(newest)
        tracker = self.tracker
        self._drop_regranted()
        self._review_other_mode(newest)
        self._review_acknowledged(newest)
        tracker.notices = notices_at(
            self.reference, tracker, newest, self._faint(newest), self._retries
        )
        result = conclude(self.config, tracker, newest, reasons, coverage)
        return replace(result, notices=tuple(tracker.notices))

    def _survey(self, cycle: Cycle) -> tuple[Coverage, list[Reason]]:
        """Let warmed-up canaries join, and say how much of the baseline the cycle speaks for."""
        warming = warm_up(self.reference, self.tracker, cycle)
        baseline, ignore = self.reference.baseline, self.config.signatures.ignore
        coverage = coverage_of(baseline, self.history.frame(cycle), warming, ignore)
        reasons = doubts(baseline, cycle, self._without_departed(coverage))
        if not reasons and not len(self.reference.table(cycle).canary):
            reasons = [NO_CYCLE]
        unwell = {mark.finding.canary or "" for mark in self.tracker.every_standing}
        return coverage, reasons or blind_spots(self.reference, cycle, coverage.missing, unwell)

    def _without_departed(self, coverage: Coverage) -> Coverage:
        """Canaries that joined, and had left again before the latest one came, are not expected."""
        first, *later = self.reference.in_force()
        joins = [grant for grant in later if grant.kind == "join"]
        if not (joins and coverage.missing):
            return coverage
        frames = (self.history.frame(self.history.cycle(g.cycles[-1])) for g in (first, joins[-1]))
        expected = {info.id for frame in frames for info in frame.canaries}
        missing = tuple(name for name in coverage.missing if name in expected)
        departed = len(coverage.missing) - len(missing)
        return replace(coverage, canaries=coverage.canaries - departed, missing=missing)

    def _review_other_mode(self, newest: Cycle) -> None:
        """Its findings stand here too, until the cycles since it raised them show a recovery."""
        for mark in self.tracker.every_standing:
            if mark.inference in (self.tracker.inference, None):
                continue
            seen = self.history.cycle(mark.seen).position
            lately = islice(chain([newest], self.history.before(newest)), _REVIEWED_CYCLES)
            since = (cycle for cycle in lately if cycle.position > seen)
            tables = [self.reference.table(cycle) for cycle in since][::-1]
            shares = self.reference.baseline.levels.shares(mark.finding, tables).tolist()
            once = mark.times == 1 and mark.calm is None
            quick = once and mark.inference == "fixed" and mark.finding.aspect == "level"
            mark.standing = reduce(calmer, shares, 0.0) < (_ONE_CYCLE if quick else RECOVERED)
            if mark.standing and shares and math.isnan(shares[-1]):
                self._waive_if_gone(mark, newest)

    def _review_acknowledged(self, newest: Cycle) -> None:
        """Open again what has turned into something else, and give its page today's figures."""
        baseline, tracker = self.reference.baseline, self.tracker
        for incident in tracker.active:
            if incident.acknowledged_at:
                known = Acknowledgement(incident, self.reference, newest)
                carried = (m for m in incident.standing if not m.echo and m.seen != newest.id)
                tracker.widen(incident, [*filter(known.is_news, carried)] or known.turned())
            if tracker.changes.get(incident.id) in ("widened", "lapsed"):
                for mark in (*incident.standing, *incident.news):
                    mark.finding = updated(mark.finding, baseline, self.reference.table(newest))

    def _drop_regranted(self) -> None:
        """A change that has since been declared golden is no longer a finding."""
        for mark in self.tracker.every_standing:
            finding, onset = mark.finding, self.history.cycle(mark.finding.onset)
            if not mark.critical and self.reference.regranted(
                finding.signature, mark.canaries or self.reference.baseline.canaries, onset
            ):
                mark.standing = False  # a canary that rejoined was screened, and so is well again
                if self.reference.last_golden.position >= onset.position:
                    mark.waive(self._new_baseline)

    @property
    def _new_baseline(self) -> Waiver:
        grant = self.reference.grants[0]
        return Waiver(": ".join(filter(None, ("a new baseline was set", grant.reason))), grant.by)

    def _track(self, cycle: Cycle, table: Table, findings: Sequence[Finding]) -> None:
        baseline = self.reference.baseline
        before = [mark for mark in self.tracker.standing if mark.finding.basis == "statistical"]
        self._retries = [finding for finding in findings if finding.signature == "retries"]
        findings = [finding for finding in findings if finding.signature != "retries"]
        if not findings and not before:
            return
        named = self._named(findings, before, cycle)
        marks = marks_of(named, cycle.id, baseline, {mark.key for mark in before if mark.echo})
        raised = {mark.key for mark in marks}
        for mark in before:
            if mark.key not in raised:
                share = float(baseline.levels.shares(mark.finding, [table])[0])
                if math.isnan(share):  # missing data is no recovery
                    self._waive_if_gone(mark, cycle)
                    mark.calm = mark.calm or 0.0
                else:
                    mark.standing = self._outlasts(mark, share)
        self.tracker.raise_marks(cycle, marks)

    def _waive_if_gone(self, mark: Mark, cycle: Cycle) -> None:
        """A person may have had it ignored, or taken it out of the baseline or the suite."""
        baseline = self.reference.baseline
        if not is_watched(mark.finding, baseline.layout):
            ignored = Waiver("signatures.ignore now covers it")
            mark.waive(ignored if self.config.signatures.ignore else self._new_baseline)
        elif mark.canaries and baseline.canaries.keys().isdisjoint(mark.canaries):
            mark.waive(self._new_baseline)
        else:
            waive_if_left(mark, cycle, self.history)

    def _named(
        self, findings: Sequence[Finding], before: Sequence[Mark], cycle: Cycle
    ) -> Iterator[Finding]:
        """One that stands already keeps its words."""
        known = {(m.key, m.finding.trait): m.finding for m in before if m.finding.detail}
        details = self.details(cycle)
        for finding in findings:
            old = known.get((key_of(finding), finding.trait))
            yield (
                replace(finding, detail=old.detail, quote=old.quote)
                if old
                else details.named(finding)
            )

    def details(self, cycle: Cycle) -> Details:
        return Details(
            self.reference.baseline, self.history, chain([cycle], self.history.before(cycle))
        )
