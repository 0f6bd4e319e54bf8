"""Which canaries carry each finding.

One broken canary also moves its family's and the suite's averages. Those wider findings are echoes:
they must not make the incident about canaries that did not change.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

import numpy as np

from dedrift.baseline.finding import SCOPES, Finding, Key, causes
from dedrift.baseline.golden import Baseline
from dedrift.baseline.levels import change_of, scope_of, values_of
from dedrift.baseline.reference import History
from dedrift.baseline.table import Table
from dedrift.records.cycle import Cycle
from dedrift.signatures.registry import theme_of, to_plain
from dedrift.stats.arrays import Floats

STILL_SHOWN = 1 / 3  # of a change
_EXPLAINED_SHARE = 0.5  # of a wide change, by at most half of its canaries


def with_carriers(
    findings: Iterable[Finding], cycle: str, baseline: Baseline, echoes: Collection[Key] = ()
) -> list[Finding]:
    """Narrowest first. `echoes` were echoes before, and stay so while nothing narrower stands."""
    raised = []
    carried: dict[tuple[str, ...], dict[str, float]] = {}
    for finding in sorted(findings, key=lambda f: -SCOPES.index(f.scope)):
        canaries, size = _canaries(finding, baseline), abs(change_of(finding))
        known = carried.setdefault((finding.signature, finding.direction, finding.topic), {})
        named = tuple(name for name in canaries if name in known)
        if named:
            explained = sum(known[name] for name in named) / len(canaries)
            echo = len(named) * 2 <= len(canaries) and explained >= _EXPLAINED_SHARE * size
        else:
            echo = finding.key in echoes
        if not echo:
            known |= {name: size for name in canaries if name not in known}
        raised.append(replace(finding, canaries=named if echo else canaries, echo=echo, seen=cycle))
    return raised


def footprint(findings: Sequence[Finding]) -> set[tuple[str, str]]:
    """Each theme that moved, with each canary that it moved on."""
    return {(theme_of(f.signature), name) for f in causes(findings) for name in f.canaries}


def shown(
    finding: Finding,
    baseline: Baseline,
    tables: Sequence[Table],
    canaries: Collection[str] | None = None,
) -> float:
    """How much of its change these cycles show, or these canaries account for. NaN for no data."""
    weights: Floats = np.ones(len(tables))
    if canaries is not None:
        scope = scope_of(finding, baseline.layout)
        chosen = scope & np.array([name in canaries for name in baseline.layout.canaries])
        if not chosen.any():
            return 0.0
        weights = np.array([chosen[t.canary].sum() / max(scope[t.canary].sum(), 1) for t in tables])
        tables = [
            replace(t, canary=t.canary[chosen[t.canary]], values=t.values[chosen[t.canary]])
            for t in tables
        ]
    shares = baseline.levels.shares(finding, tables) * weights
    return np.nan if np.isnan(shares).all() else float(np.nanmean(shares))


def updated(finding: Finding, baseline: Baseline, table: Table) -> Finding:
    """With this cycle's figure, if that is worse than the engine's average since the onset."""
    share = shown(finding, baseline, [table])
    if finding.aspect != "level" or not share > 1:
        return finding
    rows = scope_of(finding, baseline.layout)[table.canary]
    after = np.nanmean(values_of(finding, baseline.layout, table)[rows])
    levels = np.array([after - share * change_of(finding), after])
    before, current = to_plain(finding.signature, levels).round(9).tolist()
    return replace(finding, baseline=before + 0.0, current=current, steady=False)


def _canaries(finding: Finding, baseline: Baseline) -> tuple[str, ...]:
    if finding.canary is not None:
        return (finding.canary,)
    layout = baseline.layout
    inside = scope_of(finding, layout) & ~np.isnan(baseline.levels.of(finding))
    inside = inside if inside.any() else scope_of(finding, layout)  # no golden answer had its base
    return tuple(layout.canaries[index] for index in np.flatnonzero(inside))


def last_seen(findings: Iterable[Finding], history: History) -> Cycle:
    """The newest cycle that raised any of these."""
    cycles = map(history.cycle, {finding.seen for finding in findings})
    return max(cycles, key=lambda cycle: cycle.position)
