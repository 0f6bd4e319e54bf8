"""The fixed battery between any two sets of cycles, and which of its findings fail a gate."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from dedrift.baseline.carriers import with_carriers
from dedrift.baseline.details import Details
from dedrift.baseline.finding import Finding, Key, causes
from dedrift.baseline.golden import Baseline
from dedrift.baseline.reference import History
from dedrift.baseline.table import Table
from dedrift.compare.effects import Effect, Effects
from dedrift.config import Config
from dedrift.engines.fixed import battery, changed_facts
from dedrift.errors import DedriftError
from dedrift.incidents.attribution import config_events
from dedrift.records.cycle import ConfigEvent, Cycle
from dedrift.signatures.frame import Frame
from dedrift.suite.expectation import Expectation
from dedrift.text import listed
from dedrift.verdict.coverage import coverage_of, doubts
from dedrift.verdict.result import Reason, Verdict
from dedrift.verdict.rules import broken_rules

FailOn = Literal["any", "regression"]


@dataclass(frozen=True)
class Policy:
    fail_on: FailOn = "any"
    min_pass: float | None = None  # for a new or edited canary; unset, more than half

    def __post_init__(self) -> None:
        share = self.min_pass
        if share is not None and not (isinstance(share, int | float) and 0 <= share <= 1):
            raise DedriftError(f"--min-pass is {share!r}. Give a share from 0 to 1, such as 0.8.")

    def admits(self, good: int, calls: int) -> bool:
        return 2 * good > calls if self.min_pass is None else good / calls >= self.min_pass


@dataclass(frozen=True)
class Newcomer:
    """A canary that is new or edited. With no earlier answers, it is held to its expectation."""

    canary: str
    family: str
    edited: bool
    judged: bool  # if not, a call is good when it does not fail
    good: int
    calls: int
    holds: bool

    def finding(self, cycle: str) -> Finding:
        where, share = (self.family, self.canary), self.good / self.calls
        if self.judged:
            return Finding("passed", "canary", *where, "down", 1.0, share, cycle, basis="rule")
        return Finding("had_error", "canary", *where, "up", 0.0, 1 - share, cycle, basis="rule")


@dataclass(frozen=True)
class Comparison:
    policy: Policy
    before: tuple[str, ...]
    after: tuple[str, ...]
    changes: tuple[Finding, ...]
    effects: Mapping[Key, Effect]
    newcomers: tuple[Newcomer, ...]
    missing: tuple[str, ...]  # in the reference, and not run
    reasons: tuple[Reason, ...]
    config_events: tuple[ConfigEvent, ...]
    wording_unchecked: int  # canaries with one earlier answer, which cannot show how they vary

    @property
    def unmatched(self) -> tuple[str, ...]:
        return tuple(newcomer.canary for newcomer in self.newcomers)

    @property
    def rejected(self) -> list[Newcomer]:
        return [newcomer for newcomer in self.newcomers if not newcomer.holds]

    @property
    def findings(self) -> tuple[Finding, ...]:
        rules = (newcomer.finding(self.after[-1]) for newcomer in self.rejected)
        return *self.changes, *rules

    def that_are(self, effect: Effect) -> list[Finding]:
        return [finding for finding in causes(self.changes) if self.effects[finding.key] == effect]

    @property
    def failing(self) -> list[Finding]:
        return causes(self.changes) if self.policy.fail_on == "any" else self.that_are("worse")

    @property
    def verdict(self) -> Verdict:
        if self.failing or self.rejected:
            return "drift"
        return "inconclusive" if self.reasons else "ok"


def compare_cycles(
    baseline: Baseline,
    before: Cycle,
    after: Sequence[Cycle],
    history: History,
    expected: Mapping[str, Expectation],
    config: Config,
    policy: Policy,
) -> Comparison:
    """`before` is the reference's newest cycle, whose stack is compared with that of `after`."""
    frames = {cycle.id: history.frame(cycle) for cycle in after}
    tables = [baseline.table(cycle.id, frames[cycle.id]) for cycle in after]
    found, effects = _findings(baseline, tables, expected, config)
    named = map(Details(baseline, history, reversed(after)).named, found)
    findings = with_carriers(named, after[-1].id, baseline)
    reasons, missing = [], set(baseline.canaries)
    for cycle in after:
        frame = frames[cycle.id]
        strangers = {info.id: 0 for info in frame.canaries if not baseline.knows(info)}
        coverage = coverage_of(baseline, frame, strangers, config.signatures.ignore)
        reasons += doubts(baseline, cycle, coverage) or _mostly_new(cycle, frame, strangers)
        findings += broken_rules(cycle.id, frame)
        missing &= set(coverage.missing)
    newcomers = tuple(_newcomers(baseline, [frames[cycle.id] for cycle in after], policy))
    return Comparison(
        policy=policy,
        before=tuple(table.cycle for table in baseline.golden.tables),
        after=tuple(cycle.id for cycle in after),
        changes=tuple({finding.key: finding for finding in findings}.values()),
        effects={finding.key: effects.of(finding) for finding in findings},
        newcomers=newcomers,
        missing=tuple(sorted(missing)),
        reasons=(*reasons, *_unjudged(newcomers, expected)),
        config_events=tuple(config_events([before, *after])),
        wording_unchecked=_wording_unchecked(baseline),
    )


def _findings(
    baseline: Baseline, tables: Sequence[Table], expected: Mapping[str, Expectation], config: Config
) -> tuple[list[Finding], Effects]:
    golden = baseline.golden
    found = battery(golden, [], tables, config).findings
    facts = changed_facts(golden, tables, config)
    effects = Effects(baseline, tables, expected, [*found, *facts], config.materiality)
    worse = [finding for finding in found if effects.of(finding) == "worse"]
    if 0 < len(worse) < len(found):
        # Many true findings loosen the threshold for the rest: a new tone must not make luck fail.
        again = battery(golden, [], tables, config, among={f.signature for f in worse}).findings
        doubtful = {f.channel for f in worse} - {f.channel for f in again}
        found = tuple(finding for finding in found if finding.channel not in doubtful)
    return list({finding.key: finding for finding in (*facts, *found)}.values()), effects


def _newcomers(baseline: Baseline, frames: Sequence[Frame], policy: Policy) -> Iterator[Newcomer]:
    tallies: defaultdict[str, np.ndarray] = defaultdict(lambda: np.zeros(4, int))
    families = {}
    for frame in frames:
        passed, failed = frame.column("passed"), frame.column("had_error") == 1
        kinds = passed == 1, passed == 0, failed, ~failed
        counts = np.array(
            [np.bincount(frame.canary[kind], minlength=len(frame.canaries)) for kind in kinds]
        )
        for number, info in enumerate(frame.canaries):
            if not baseline.knows(info):
                tallies[info.id] += counts[:, number]
                families[info.id] = info.family
    for name, tally in tallies.items():
        right, wrong, errors, answers = tally.tolist()
        judged = right + wrong > 0
        good, calls = (right, right + wrong + errors) if judged else (answers, answers + errors)
        holds = policy.admits(good, calls)
        yield Newcomer(name, families[name], name in baseline.canaries, judged, good, calls, holds)


def _wording_unchecked(baseline: Baseline) -> int:
    names, watched = baseline.layout.signatures, baseline.levels.watched
    if not {"semantic", "output_chars"} <= set(names):
        return 0
    answered, tested = (watched[:, names.index(name)] for name in ("output_chars", "semantic"))
    return int((answered & ~tested).sum())


def _unjudged(newcomers: Sequence[Newcomer], expected: Mapping[str, Expectation]) -> list[Reason]:
    names = [one.canary for one in newcomers if not one.judged and expected.get(one.canary)]
    message = f"No answer could be judged by the expectation of {listed(names)}."
    return [Reason("missing", message, "Check the judge, and run again.")] if names else []


def _mostly_new(cycle: Cycle, frame: Frame, strangers: Collection[str]) -> list[Reason]:
    if len(strangers) * 2 <= len(frame.canaries):
        return []
    message = f"Most canaries of cycle {cycle.id} are not in the reference."
    return [Reason("missing", message, "Compare cycles that ran the same suite.")]
