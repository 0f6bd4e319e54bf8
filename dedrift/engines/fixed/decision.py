"""Which tests are run, and which of them become findings."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from dedrift.baseline.finding import Channel, Direction, Finding
from dedrift.baseline.groups import Groups
from dedrift.baseline.table import Golden, Table
from dedrift.config import Config
from dedrift.engines.fixed.budget import Tests, rejections
from dedrift.engines.fixed.comparison import Difference
from dedrift.engines.fixed.samples import Aspect, Sample, Window, Yardstick
from dedrift.engines.fixed.wobble import Allowance
from dedrift.signatures.registry import unit_of
from dedrift.stats.arrays import Bools

_WITHIN_REACH = 0.1  # of `fdr_q`: a test that cannot get this low takes no share of the budget
_WORTH_COUNTING = 1.5  # standard deviations; a smaller move gets p = 1 without an exact count
_AWAY_FROM_GOLDEN = 2.0  # standard deviations


@dataclass(frozen=True)
class BatteryResult:
    findings: tuple[Finding, ...]
    tests: int  # the size of the Benjamini-Hochberg family


def battery(
    golden: Golden,
    recent: Sequence[Table],
    current: Sequence[Table],
    config: Config,
    *,
    shapes: bool = True,
    among: Collection[str] | None = None,
) -> BatteryResult:
    """Tests `current` against the golden cycles, and against the last of the `recent` ones.

    `recent` holds the cycles in between, oldest first, without outages. Those before the rolling
    window are read only when a test needs the allowance for wobble. Without `shapes`, only
    levels are tested. With `among`, other signatures keep their share of the budget, but give no
    finding, and so loosen no threshold.
    """
    groups, now = Groups(golden.layout), Window(current, golden.layout)
    references = _references(golden, recent, len(current), config.project.rolling_window_cycles)
    tests = [
        _record_level(comparison, reference, comparisons[0], config)
        for signature in golden.layout.signatures
        for comparisons in _comparisons(
            signature, references, now.sample(signature), groups, shapes
        )
        for comparison, reference in zip(comparisons, references, strict=True)
    ]
    for each in tests:
        if among is not None and each.comparison.signature not in among:
            each.p[:] = 1
    size = sum(int(each.able.sum()) for each in tests)
    if not size:
        return BatteryResult((), 0)
    rejected = rejections(tests, config.detection.fdr_q)
    if config.detection.cycle_effect == "auto" and rejected.any():
        wobble = Allowance(golden, recent, groups, config.materiality)
        _allow_for_wobble(tests, rejected, len(references), wobble)
        rejected = rejections(tests, config.detection.fdr_q)

    findings: dict[tuple[Channel, Direction], Finding] = {}
    for index in np.flatnonzero(rejected.any(axis=1)):  # level before shape, golden before rolling
        for finding in _findings(tests[index], rejected[index], current[0].cycle, config):
            findings.setdefault((finding.channel, finding.direction), finding)
    return BatteryResult(tuple(findings.values()), size)


def _references(
    golden: Golden, recent: Sequence[Table], current: int, window: int
) -> list[Yardstick]:
    """The golden cycles, and the rolling window, which they fill while the history is short."""
    past = len(golden.tables) + len(recent)

    def reference(
        name: Literal["golden", "rolling"], tables: Sequence[Table], end: int
    ) -> Yardstick:
        contrast = np.append(np.zeros(past), np.full(current, 1 / current))
        contrast[end - len(tables) : end] = -1 / len(tables)
        return Yardstick(name, Window(tables, golden.layout), contrast)

    references = [reference("golden", golden.tables, len(golden.tables))]
    if recent and window:
        references.append(reference("rolling", [*golden.tables, *recent[-window:]][-window:], past))
    return references


def _comparisons(
    signature: str, references: list[Yardstick], current: Sample, groups: Groups, shapes: bool
) -> Iterator[list[Difference]]:
    """For each aspect that has anything to test, a comparison with each reference."""
    samples = [reference.cycles.sample(signature) for reference in references]
    shaped = shapes and unit_of(signature) not in ("rate", "distance")
    for aspect in get_args(Aspect):
        if aspect != "level" and not (shaped and len(current.view(aspect).values)):
            return
        if not _varies([sample.view(aspect) for sample in (current, *samples)]):
            return
        yield [Difference(signature, aspect, sample, current, groups) for sample in samples]


def _varies(samples: list[Sample]) -> bool:
    """Whether any canary has two different values."""
    canary = np.concatenate([sample.canary for sample in samples])
    values = np.concatenate([sample.values for sample in samples])
    any_value = np.zeros(samples[0].canaries)
    any_value[canary] = values
    return bool((values != any_value[canary]).any())


def _record_level(
    comparison: Difference, reference: Yardstick, golden: Difference, config: Config
) -> Tests:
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
    return Tests(comparison, reference, able, p)


def _away_from(golden: Difference, rolling: Difference) -> Bools:
    """Whether the move from the rolling window leads further from golden than the window was."""
    direction = np.sign(rolling.z)
    beyond = direction * (golden.after - golden.before)
    further = 2 * beyond > np.abs(rolling.after - rolling.before)
    away: Bools = further & (direction * golden.z >= _AWAY_FROM_GOLDEN)
    return away


def _allow_for_wobble(
    tests: list[Tests], rejected: Bools, references: int, wobble: Allowance
) -> None:
    """Wobble only raises p-values, so a test that failed at record level does not need it."""
    for start in range(0, len(tests), references):
        aspect = slice(start, start + references)
        if rejected[aspect].any():
            wobble.allow(tests[aspect], np.flatnonzero(rejected[aspect].any(axis=0)))


def _findings(tests: Tests, rejected: Bools, onset: str, config: Config) -> Iterator[Finding]:
    comparison = tests.comparison
    effect = comparison.effect(config.materiality)
    for group in np.flatnonzero(rejected).tolist():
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
