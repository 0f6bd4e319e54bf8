"""Which tests are run, what share of the error budget each gets, and which become findings."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from dedrift.analysis.fixed.comparison import Comparison
from dedrift.analysis.fixed.groups import SCOPES, Groups
from dedrift.analysis.fixed.samples import Aspect, Cycles, Sample
from dedrift.analysis.fixed.wobble import History, cycle_p_values
from dedrift.analysis.table import Golden, Table
from dedrift.model.config import Config
from dedrift.model.finding import Channel, Direction, Finding
from dedrift.signatures.units import unit_of
from dedrift.stats.arrays import Bools, Floats, Ints
from dedrift.stats.bh import benjamini_hochberg

_SCOPE_SHARES = np.array([0.5, 0.15, 0.35])
_ASPECT_SHARES: dict[Aspect, float] = {"level": 1.0, "spread": 0.1, "tail": 0.1}
_ERRORS_SHARE = 0.45  # of the suite's, at least: failed calls are rare, and so hard to test
_WITHIN_REACH = 0.1  # of `fdr_q`: a test that cannot get this low takes no share of the budget
_WORTH_COUNTING = 1.5  # standard deviations; a smaller move gets p = 1 without an exact count
_AWAY_FROM_GOLDEN = 2.0  # standard deviations


@dataclass(frozen=True)
class BatteryResult:
    findings: tuple[Finding, ...]
    tests: int  # the size of the Benjamini-Hochberg family


class _Reference(NamedTuple):
    name: Literal["golden", "rolling"]
    cycles: Cycles
    contrast: Floats  # the weight of every cycle in the current mean minus the reference's


@dataclass(frozen=True)
class _Tests:
    comparison: Comparison
    reference: _Reference
    able: Bools  # upward and downward x groups
    p: Floats  # per group, for the direction that it moved in


def battery(
    golden: Golden, recent: Sequence[Table], current: Sequence[Table], config: Config
) -> BatteryResult:
    """Tests `current` against the golden cycles, and against the last of the `recent` ones.

    `recent` holds the cycles in between, oldest first, without outages.
    """
    groups, now = Groups(golden.layout), Cycles(current, golden.layout)
    references = _references(golden, recent, len(current), config.project.rolling_window_cycles)
    history = History(golden, recent)
    tests: list[_Tests] = []
    for signature in golden.layout.signatures:
        for comparisons in _comparisons(signature, references, now.sample(signature), groups):
            tested = [
                _record_level(comparison, reference, comparisons[0], config)
                for comparison, reference in zip(comparisons, references, strict=True)
            ]
            if config.detection.cycle_effect == "auto":
                _allow_for_wobble(tested, history, config.detection.fdr_q)
            tests += tested
    return _decide(tests, groups, current[0].cycle, config)


def _references(
    golden: Golden, recent: Sequence[Table], current: int, window: int
) -> list[_Reference]:
    """The golden cycles, and the rolling window, which they fill while the history is short."""
    past = [*golden.tables, *recent]

    def reference(name: Literal["golden", "rolling"], span: slice) -> _Reference:
        contrast = np.append(np.zeros(len(past)), np.full(current, 1 / current))
        contrast[span] = -1 / len(past[span])
        return _Reference(name, Cycles(past[span], golden.layout), contrast)

    references = [reference("golden", slice(len(golden.tables)))]
    if recent and window:
        references.append(reference("rolling", slice(max(len(past) - window, 0), len(past))))
    return references


def _comparisons(
    signature: str, references: list[_Reference], current: Sample, groups: Groups
) -> Iterator[list[Comparison]]:
    """For each aspect that has anything to test, a comparison with each reference."""
    samples = [reference.cycles.sample(signature) for reference in references]
    shaped = unit_of(signature) not in ("rate", "distance")
    for aspect in _ASPECT_SHARES:
        if aspect != "level" and not (shaped and len(current.view(aspect).values)):
            return
        if not _varies([sample.view(aspect) for sample in (current, *samples)]):
            return
        yield [Comparison(signature, aspect, sample, current, groups) for sample in samples]


def _varies(samples: list[Sample]) -> bool:
    """Whether any canary has two different values."""
    canary = np.concatenate([sample.canary for sample in samples])
    values = np.concatenate([sample.values for sample in samples])
    any_value = np.zeros(samples[0].canaries)
    any_value[canary] = values
    return bool((values != any_value[canary]).any())


def _record_level(
    comparison: Comparison, reference: _Reference, golden: Comparison, config: Config
) -> _Tests:
    """Exact p-values. A change that could not be reported gets 1, and so helps no other to pass."""
    able = comparison.can_reach(_WITHIN_REACH * config.detection.fdr_q)
    z = comparison.z
    moved = np.where(z > 0, able[0], able[1]) & (np.abs(z) >= _WORTH_COUNTING)
    if comparison is not golden:
        moved &= _away_from(golden, comparison)
    p = np.ones(len(z))
    if moved.any():
        for group in np.flatnonzero(moved & comparison.effect(config.materiality).material):
            p[group] = comparison.p_value(int(group))
    return _Tests(comparison, reference, able, p)


def _away_from(golden: Comparison, rolling: Comparison) -> Bools:
    """Whether the move from the rolling window leads further from golden than the window was."""
    direction = np.sign(rolling.z)
    beyond = direction * (golden.after - golden.before)
    further = 2 * beyond > np.abs(rolling.after - rolling.before)
    away: Bools = further & (direction * golden.z >= _AWAY_FROM_GOLDEN)
    return away


def _allow_for_wobble(tested: list[_Tests], history: History, q: float) -> None:
    """Raises each p-value that could pass to the cycle-level one, where that is larger."""
    groups = np.flatnonzero(np.any([tests.p <= q for tests in tested], axis=0))
    if not len(groups):
        return
    groups = np.union1d([0], groups)
    scale, kinds = history.learn(tested[0].comparison, groups)
    for tests in tested:
        p = cycle_p_values(tests.comparison, groups, scale, kinds, tests.reference.contrast)
        tests.p[groups] = np.maximum(tests.p[groups], p)


def _decide(tests: list[_Tests], groups: Groups, onset: str, config: Config) -> BatteryResult:
    """One weighted Benjamini-Hochberg family. `tests` are in the order of preference."""
    able = np.array([each.able for each in tests])
    if not able.any():
        return BatteryResult((), 0)
    q = config.detection.fdr_q
    index, downward, group = np.nonzero(able)
    p = np.array([each.p for each in tests])[index, group]
    fell = np.array([each.comparison.z < 0 for each in tests])[index, group]
    p[(fell != downward) | (p > q)] = np.inf
    shares = _shares([each.comparison for each in tests], index, groups.scope[group])
    rejected = benjamini_hochberg(p / (shares * len(p)), q)

    findings: dict[tuple[Channel, Direction], Finding] = {}
    for each in np.unique(index[rejected]):
        for finding in _findings(tests[each], group[rejected & (index == each)], onset, config):
            findings.setdefault((finding.channel, finding.direction), finding)
    return BatteryResult(tuple(findings.values()), len(p))


def _shares(comparisons: list[Comparison], index: Ints, scope: Ints) -> Floats:
    """Each test's part of the budget: split among scopes, then signatures, then their tests."""
    names, signature = np.unique([each.signature for each in comparisons], return_inverse=True)
    cell = signature[index] * len(SCOPES) + scope
    aspect = np.array([_ASPECT_SHARES[each.aspect] for each in comparisons])[index]
    claimed = np.bincount(cell, aspect, len(names) * len(SCOPES))
    budget = (claimed > 0).reshape(len(names), len(SCOPES)).astype(float)
    suite = budget[:, SCOPES.index("suite")]
    suite[names == "had_error"] *= max((suite.sum() - 1) * _ERRORS_SHARE / (1 - _ERRORS_SHARE), 1)
    budget *= _SCOPE_SHARES / np.maximum(budget.sum(axis=0), 1)
    shares: Floats = budget.ravel()[cell] / budget.sum() * aspect / claimed[cell]
    return shares


def _findings(tests: _Tests, groups: Ints, onset: str, config: Config) -> Iterator[Finding]:
    comparison = tests.comparison
    effect = comparison.effect(config.materiality)
    for group in groups.tolist():
        yield Finding(
            comparison.signature,
            *comparison.groups.named(group),
            direction="up" if comparison.z[group] > 0 else "down",
            baseline=float(effect.baseline[group]),
            current=float(effect.current[group]),
            onset=onset,
            aspect=comparison.aspect,
            reference=tests.reference.name,
            p_value=float(tests.p[group]),
        )
