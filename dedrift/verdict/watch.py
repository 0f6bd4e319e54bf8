"""The one path from cycles to a verdict, shared by `check`, `replay` and `report`.

A watch works in memory, and its caller decides whether to keep what it did.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from dedrift.baseline.carriers import updated, with_carriers
from dedrift.baseline.details import Details
from dedrift.baseline.finding import Finding, Key
from dedrift.baseline.grant import Release
from dedrift.baseline.reference import Reference, latest
from dedrift.config import Config
from dedrift.incidents.acknowledgement import Acknowledged
from dedrift.incidents.endings import has_recovered, overruled, unseen
from dedrift.incidents.release import Cover
from dedrift.incidents.tracker import Fate, Tracker
from dedrift.records.cycle import Cycle
from dedrift.verdict.blindness import blind_spots, is_trial
from dedrift.verdict.coverage import NO_CYCLE, coverage_of, doubts, without_departed
from dedrift.verdict.dead_calls import dead_canaries
from dedrift.verdict.notices import notices_at
from dedrift.verdict.result import CheckResult, Coverage, Notice, Reason
from dedrift.verdict.rules import apply_rules
from dedrift.verdict.warm_up import WarmUp


def conclude(
    config: Config, tracker: Tracker, newest: Cycle | None, reasons: Sequence[Reason]
) -> CheckResult:
    """What stands after the newest cycle. Critical canaries count with or without a baseline."""
    if newest:
        apply_rules(tracker, newest)
        tracker.end_quiet(newest)
    mode = tracker.inference
    level = config.detection.fdr_q if mode == "fixed" else config.anytime.alpha
    return CheckResult(
        config.project.name, mode, level, newest, tuple(reasons), *tracker.snapshot()
    )


class Watch(ABC):
    def __init__(self, config: Config, reference: Reference, tracker: Tracker) -> None:
        self.config = config
        self.reference = tracker.reference = reference
        self.tracker = tracker
        self.history = reference.history
        self.notices: Sequence[Notice] = ()  # those that stood at the last look
        self.releases: Sequence[Release] = ()  # those that have begun
        self._released: list[tuple[Release, list[Finding]]] = []
        self._retries: Sequence[Finding] | None = None  # which harm no answer, and so never page

    @abstractmethod
    def advance(self, cycle: Cycle) -> None:
        """Weigh the evidence of one cycle."""

    def result(self, newest: Cycle) -> CheckResult:
        config, reference, tracker = self.config, self.reference, self.tracker
        reference.reach(newest)
        if not reference.follows_baseline(newest):
            self._drop_overruled(newest)
            return conclude(config, tracker, newest, [NO_CYCLE])
        coverage, reasons = self._survey(newest)
        self._review_acknowledged(newest)
        found = self._faint(newest), self._retries
        self.notices = notices_at(reference, tracker, newest, self.notices, *found)
        result = conclude(config, tracker, newest, reasons)
        released, self._released = tuple(self._released), []
        waiting = {i.id: names for i in tracker.active if (names := unseen(i, reference, newest))}
        told = replace(result, notices=tuple(self.notices), released=released)
        return replace(told, coverage=coverage, waiting=waiting)

    def _faint(self, newest: Cycle) -> Sequence[Finding] | None:
        """What is true, but not worth a page. None if this watch has not looked."""
        return None

    def _survey(self, cycle: Cycle) -> tuple[Coverage, list[Reason]]:
        """Let warmed-up canaries join, and say how much of the baseline the cycle speaks for."""
        coverage, reasons = self._doubts(cycle, self._warm_up(cycle))
        kinds = {reason.kind for reason in reasons}
        if "missing" in kinds and (is_trial(self.history, cycle) or not self._was_missing(cycle)):
            reasons = [reason._replace(kind="passing") for reason in reasons]
        elif kinds & {"missing", "outage"}:
            return coverage, reasons
        if not reasons and not len(self.reference.table(cycle).canary):
            reasons = [NO_CYCLE]
        unwell = {finding.canary or "" for finding in self.tracker.every_standing}
        return coverage, [*reasons, *blind_spots(self.reference, cycle, unwell)]

    def _doubts(self, cycle: Cycle, warming: dict[str, int]) -> tuple[Coverage, list[Reason]]:
        baseline, ignore = self.reference.baseline, self.config.signatures.ignore
        coverage = coverage_of(baseline, self.history.frame(cycle), warming, ignore)
        return coverage, doubts(baseline, cycle, without_departed(coverage, self.reference, cycle))

    def _was_missing(self, cycle: Cycle) -> bool:
        """Whether most of the cycle before was lacking too."""
        before = next(self.history.before(cycle), None)
        return bool(before and self._doubts(before, {})[1])

    def _warm_up(self, cycle: Cycle) -> dict[str, int]:
        waiting = WarmUp(self.reference, self.tracker, cycle).advance()
        self._drop_overruled(cycle)
        return waiting

    def _drop_overruled(self, cycle: Cycle) -> None:
        self.tracker.review(lambda found: overruled(found, self.reference, self.config, cycle))

    def _track(self, cycle: Cycle, found: Sequence[Finding], ended: Collection[Key] = ()) -> None:
        """File what the engine raises, and end what is well again. It may say that some `ended`."""
        tracker = self.tracker
        self._retries = [finding for finding in found if finding.signature == "retries"]
        found = [finding for finding in found if finding.signature != "retries"]
        if tracker.inference == "fixed" or self.config.anytime.rate_model == "changepoint":
            raised = {finding.key for finding in found}
            found += [f for f in dead_canaries(self.reference, cycle) if f.key not in raised]
        if found := self._unplanned(cycle, found):
            before = [finding for finding in tracker.standing if finding.basis == "statistical"]
            echoes = {finding.key for finding in before if finding.echo}
            named = self._named(found, before, cycle)
            tracker.file(cycle, with_carriers(named, cycle.id, self.reference.baseline, echoes))

        def fate(finding: Finding) -> Fate:
            if finding.basis == "rule" or finding.seen == cycle.id:
                return False
            told = finding.inference == tracker.inference and finding.key in ended
            waived = overruled(finding, self.reference, self.config, cycle)
            return waived or has_recovered(finding, self.reference, cycle, ended=told)

        tracker.review(fate)

    def _unplanned(self, cycle: Cycle, found: Sequence[Finding]) -> Sequence[Finding]:
        for release in reversed(self.releases if found else ()):
            cover = Cover(release, self.reference, self.tracker, cycle)
            found = cover.remainder(found)
            if cover.made_golden:
                self._released.append(
                    (release, list(map(self.details(cycle).named, cover.made_golden)))
                )
        return found

    def _review_acknowledged(self, newest: Cycle) -> None:
        """Open again what has turned into something else, and give its page today's figures."""
        baseline, tracker = self.reference.baseline, self.tracker
        for incident in tracker.active:
            if known := Acknowledged.of(incident, self.reference, newest):
                carried = (f for f in incident.standing if not f.echo and f.seen != newest.id)
                tracker.widen(incident, [*filter(known.is_news, carried)] or known.turned())
            if tracker.changes.get(incident.id) in ("widened", "lapsed"):
                table = self.reference.table(newest)
                incident.news = tuple(updated(f, baseline, table) for f in incident.news)
                today = [updated(finding, baseline, table) for finding in incident.standing]
                incident.set_status(today, "standing")

    def _named(
        self, findings: Sequence[Finding], before: Sequence[Finding], cycle: Cycle
    ) -> Iterator[Finding]:
        """One that stands already keeps its words."""
        known = {(old.key, old.trait): old for old in before if old.detail}
        details = self.details(cycle)
        for finding in findings:
            if old := known.get((finding.key, finding.trait)):
                yield replace(finding, detail=old.detail, quote=old.quote)
            else:
                yield details.named(finding)

    def details(self, cycle: Cycle) -> Details:
        return Details(self.reference.baseline, self.history, latest(self.history, cycle))
