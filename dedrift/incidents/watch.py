"""The one path from cycles to a verdict, shared by `check`, `replay` and `report`.

A watch works in memory, and its caller decides whether to keep what it did.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, islice

from dedrift.baseline.details import with_detail
from dedrift.baseline.finding import Finding
from dedrift.baseline.golden import Baseline
from dedrift.baseline.levels import column_of
from dedrift.baseline.reference import Reference
from dedrift.baseline.table import Table
from dedrift.config import Config
from dedrift.incidents.coverage import NO_BASELINE, NO_CYCLE, coverage_of, doubts
from dedrift.incidents.incident import Mark
from dedrift.incidents.marks import marks_of
from dedrift.incidents.notices import notices_at
from dedrift.incidents.rules import apply_rules
from dedrift.incidents.tracker import Tracker
from dedrift.incidents.verdict import CheckResult, Coverage, Reason
from dedrift.records.cycle import Cycle
from dedrift.signatures.frame import Frame
from dedrift.signatures.registry import NEW_TOOL, TOOL

_GONE_AFTER_CYCLES = 5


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


def detailed(finding: Finding, baseline: Baseline, frame: Frame) -> Finding:
    """The finding with the name of what it is about, as far as this cycle shows it."""
    return with_detail(finding, baseline, frame)


class Watch(ABC):
    def __init__(self, config: Config, reference: Reference, tracker: Tracker) -> None:
        self.config = config
        self.reference = reference
        self.tracker = tracker
        self.history = reference.history

    @abstractmethod
    def advance(self, cycle: Cycle) -> None:
        """Weigh the evidence of one cycle."""

    @abstractmethod
    def _outlasts(self, mark: Mark, share: float) -> bool:
        """Whether a mark that the engine did not raise still stands.

        `share` is how much of its change the cycle shows, or NaN if the cycle has no data on it.
        """

    def result(self, newest: Cycle) -> CheckResult:
        self.reference.reach(newest)
        self._drop_regranted()
        if not self.reference.follows_baseline(newest):
            return conclude(self.config, self.tracker, newest, [NO_CYCLE])
        coverage, reasons = self._survey(newest)
        tracker = self.tracker
        tracker.notices = notices_at(self.reference, newest, tracker.notices)
        result = conclude(self.config, tracker, newest, reasons, coverage)
        return replace(result, notices=tuple(tracker.notices))

    def _survey(self, cycle: Cycle) -> tuple[Coverage, list[Reason]]:
        """Let warmed-up canaries join, and say how much of the baseline the cycle speaks for."""
        warming = self.reference.warm_up(cycle)
        baseline, ignore = self.reference.baseline, self.config.signatures.ignore
        coverage = coverage_of(baseline, self.history.frame(cycle), warming, ignore)
        reasons = doubts(baseline, cycle, coverage)
        if not reasons and not len(self.reference.table(cycle).canary):
            reasons = [NO_CYCLE]
        return coverage, reasons

    def _drop_regranted(self) -> None:
        """A change that has since been declared golden is no longer a finding."""
        for mark in self.tracker.standing:
            finding, onset = mark.finding, self.history.cycle(mark.finding.onset)
            if finding.basis == "statistical" and self.reference.regranted(
                finding.signature, mark.canaries or self.reference.baseline.canaries, onset
            ):
                mark.standing = False

    def _track(self, cycle: Cycle, table: Table, findings: Sequence[Finding]) -> None:
        baseline, frame = self.reference.baseline, self.history.frame(cycle)
        before = [mark for mark in self.tracker.standing if mark.finding.basis == "statistical"]
        if not findings and not before:
            return
        named = [self._name(finding, before, frame) for finding in findings]
        marks = marks_of(named, cycle.id, baseline, {mark.key for mark in before if mark.echo})
        raised = {mark.key for mark in marks}
        for mark in before:
            if mark.key not in raised:
                share = float(baseline.levels.shares(mark.finding, [table])[0])
                gone = math.isnan(share) and self._is_gone(mark, cycle)
                mark.standing = not gone and self._outlasts(mark, share)
        self.tracker.raise_marks(cycle, marks)

    def _is_gone(self, mark: Mark, cycle: Cycle) -> bool:
        """Whether what it is about is no longer watched, or has left the suite."""
        if column_of(mark.finding, self.reference.baseline.layout) is None:
            return True
        lately = islice(chain([cycle], self.history.before(cycle)), _GONE_AFTER_CYCLES)
        asked = {info.id for each in lately for info in self.history.frame(each).canaries}
        return asked.isdisjoint(mark.canaries)

    def _name(self, finding: Finding, standing: Sequence[Mark], frame: Frame) -> Finding:
        """A new tool keeps the name that it was first reported under, while it is still new."""
        baseline = self.reference.baseline
        if finding.signature == NEW_TOOL:
            for signature, *scope in (mark.finding.channel for mark in standing):
                is_new = signature.startswith(TOOL) and signature not in baseline.layout.signatures
                if is_new and scope == [finding.family, finding.canary]:
                    return replace(finding, signature=signature)
        return detailed(finding, baseline, frame)
