"""Which canaries carry each finding.

One broken canary also moves its family's and the suite's averages. Those wider findings are echoes:
they must not make the incident about canaries that did not change.
"""

from collections.abc import Collection, Iterable, Sequence

import numpy as np

from dedrift.baseline.finding import SCOPES, Finding
from dedrift.baseline.golden import Baseline
from dedrift.baseline.levels import change_of, column_of, scope_of
from dedrift.incidents.incident import Key, Mark, causes
from dedrift.signatures.registry import trait_of

_EXPLAINED_SHARE = 0.5  # of a wide change, by at most half of its canaries


def marks_of(
    findings: Iterable[Finding], cycle: str, baseline: Baseline, echoes: Collection[Key] = ()
) -> list[Mark]:
    """Narrowest first. `echoes` were echoes before, and stay so while nothing narrower stands."""
    marks = []
    carried: dict[tuple[str, str], dict[str, float]] = {}
    for finding in sorted(findings, key=lambda f: -SCOPES.index(f.scope)):
        canaries = _canaries(finding, baseline)
        known = carried.setdefault((finding.signature, finding.direction), {})
        named = tuple(name for name in canaries if name in known)
        explained = sum(known[name] for name in named) / len(canaries)
        mark = Mark(finding, canaries, echo=False, seen=cycle)
        if not named:
            mark.echo = mark.key in echoes
        elif len(named) * 2 <= len(canaries):
            mark.echo = explained >= _EXPLAINED_SHARE * abs(change_of(finding))
        if mark.echo:
            mark.canaries = named
        else:
            known |= {name: abs(change_of(finding)) for name in canaries if name not in known}
        marks.append(mark)
    return marks


def footprint(marks: Sequence[Mark]) -> set[tuple[str, str]]:
    """Each trait that moved, with each canary that it moved on."""
    return {(trait_of(m.finding.signature), name) for m in causes(marks) for name in m.canaries}


def _canaries(finding: Finding, baseline: Baseline) -> tuple[str, ...]:
    if finding.canary is not None:
        return (finding.canary,)
    layout = baseline.layout
    inside = scope_of(finding, layout) & baseline.levels.watched[:, column_of(finding, layout)]
    return tuple(layout.canaries[index] for index in np.flatnonzero(inside))
