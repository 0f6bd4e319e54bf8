"""One weighted Benjamini-Hochberg family over every test of a check.

The weights depend on which tests could be significant, never on which are (Tarone, 1990). Without
them, thousands of canary-level tests would drown the few suite-level ones.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dedrift.baseline.finding import SCOPES, SUITE
from dedrift.engines.fixed.comparison import Difference
from dedrift.engines.fixed.samples import Yardstick
from dedrift.signatures.registry import unit_of
from dedrift.stats.arrays import Bools, Floats, Ints
from dedrift.stats.bh import benjamini_hochberg

_SCOPE_SHARES = np.array([0.5, 0.15, 0.35])
_ERRORS_SHARE = 0.45  # of the suite's, at least: failed calls are rare, and so hard to test
_LENGTH_SHARE = 3.0  # against 1 for another signature: its gate is the closest to its noise
_ASPECT_SHARES = {"level": 1.0, "spread": 0.1, "tail": 0.1}
# Against 1 for the rolling window. Slow wobble carries a whole suite far from its golden cycles.
_SUITE_GOLDEN_SHARE = 0.2
# By scope. The suite may count two signatures that move together, against two references.
_LEAST_LOOSENING = np.array([4, 1, 1])


@dataclass(frozen=True)
class Tests:
    """A comparison's one-sided tests."""

    comparison: Difference
    reference: Yardstick
    able: Bools  # upward and downward x groups: those that are in the family
    p: Floats  # per group, for the direction that it moved in


def rejections(tests: Sequence[Tests], q: float) -> Bools:
    """Comparisons x groups. However loose its threshold, no p-value above `q` is rejected."""
    able = np.array([each.able for each in tests])
    index, downward, group = np.nonzero(able)
    p = np.array([each.p for each in tests])[index, group]
    fell = np.array([each.comparison.z < 0 for each in tests])[index, group]
    p[(fell != downward) | (p > q)] = np.inf
    scope = tests[0].comparison.groups.scope[group]
    shares = _shares(tests, index, scope)
    passed = benjamini_hochberg(p / (shares * len(p)), q)
    # One cause moves many signatures, at every scope. Were each counted, chance would get innocent
    # canaries named. So only the groups that pass unaided count, at the scope that has most.
    unaided = p <= q * shares
    sure = max(len(set(group[unaided & (scope == each)].tolist())) for each in range(len(SCOPES)))
    passed &= p <= q * shares * np.maximum(sure, _LEAST_LOOSENING[scope])
    rejected = np.zeros_like(able[:, 0])
    rejected[index[passed], group[passed]] = True
    return rejected


def _shares(tests: Sequence[Tests], index: Ints, scope: Ints) -> Floats:
    """Each test's part of the budget: split among scopes, then signatures, then their tests."""
    names, signature = np.unique([each.comparison.signature for each in tests], return_inverse=True)
    cell = signature[index] * len(SCOPES) + scope
    claim = np.array([_ASPECT_SHARES[each.comparison.aspect] for each in tests])[index]
    golden = np.array([each.reference.name == "golden" for each in tests])[index]
    claim[golden & (scope == SUITE)] *= _SUITE_GOLDEN_SHARE
    claimed = np.bincount(cell, claim, len(names) * len(SCOPES))
    budget = (claimed > 0).reshape(len(names), len(SCOPES)).astype(float)
    budget[[unit_of(name) == "length" for name in names], SUITE] *= _LENGTH_SHARE
    others = budget[:, SUITE].sum() - 1
    budget[names == "had_error", SUITE] *= max(others * _ERRORS_SHARE / (1 - _ERRORS_SHARE), 1)
    budget *= _SCOPE_SHARES / np.maximum(budget.sum(axis=0), 1)
    shares: Floats = budget.ravel()[cell] / budget.sum() * claim / claimed[cell]
    return shares
