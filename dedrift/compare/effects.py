"""Whether a change is for the worse, for the better, or only different."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Literal

import numpy as np

from dedrift.baseline.finding import Direction, Finding
from dedrift.baseline.golden import Baseline
from dedrift.baseline.levels import change_of, scope_of
from dedrift.baseline.table import Table
from dedrift.config import MaterialitySettings
from dedrift.engines.fixed.samples import Moments, Window
from dedrift.signatures.registry import entry_of
from dedrift.signatures.signature import TEXT, TOOLS
from dedrift.signatures.traits.trait import Trait
from dedrift.stats.arrays import Bools, Floats
from dedrift.suite.expectation import Expectation

Effect = Literal["worse", "better", "different"]

# A canary is repaired when its share of failures falls by so much, to so little of what it was.
_REPAIR, _LEFT = 0.3, 1 / 3
# Other words are seldom as many. Unless the config gates it, a new tone may be this much longer.
_OUTPUT, _TONE = "tokens_out", 4 / 3
_OF_FREE_TEXT = ("length", "holds", "items")  # what a new tone may do to a field
_LOWER_IS_BETTER = re.compile(
    "cost|price|usd|loss|error|toxic|perplex|halluc|latency|duration|seconds|tokens", re.IGNORECASE
)


class Effects:
    def __init__(
        self,
        baseline: Baseline,
        current: Sequence[Table],
        expected: Mapping[str, Expectation],
        findings: Sequence[Finding],
        gates: MaterialitySettings,
    ) -> None:
        entries = [finding.entry for finding in findings]
        reworded = any(
            e.theme == TEXT and e.unit in ("rate", "distance") and not e.worse for e in entries
        )
        self._new_tone = reworded and _OUTPUT not in gates.signatures
        self._layout, self._expected = baseline.layout, expected
        self._tables = [*baseline.golden.tables, *current]
        self._sides = Window(baseline.golden.tables, self._layout), Window(current, self._layout)

    def of(self, finding: Finding) -> Effect:
        entry = finding.entry
        if finding.basis == "rule":
            return "worse"
        if finding.aspect == "spread" or (finding.aspect == "tail" and entry.worse != "up"):
            return "different"
        worse = entry.worse or _worse_metric(finding)
        if worse is None and finding.topic.startswith("content") and entry.name == "fields":
            worse = None if Trait.of(finding.trait).rule in _OF_FREE_TEXT else finding.direction
        if worse is None and entry.theme != TOOLS and entry.name != "refusal":
            return "different"
        if worse not in (None, finding.direction):
            if finding.trait and Trait.of(finding.trait).rule == "has":
                return "different"  # a new field
            return "better" if entry.failure or entry.operational else "different"
        if entry.failure and entry.measure:
            return "worse"
        if (
            entry.name in (_OUTPUT, "cost")
            and self._new_tone
            and finding.current < _TONE * finding.baseline
        ):
            return "different"
        # A repaired canary stops refusing, calls other tools, and takes longer to say more.
        excused = self._repaired
        if entry.name == "refusal":
            wanted = self._wants_refusal()
            excused = np.where(np.isnan(wanted), excused, wanted == (finding.direction == "up"))
        elif entry.worse and not entry.failure and 2 * excused.sum() > len(excused):
            return "worse"  # what costs more across most of the suite is not a side effect
        if not self._explains(excused, finding):
            return "worse"
        return "better" if entry.name == "refusal" else "different"

    def _moments(self, signature: str, trait: str = "") -> tuple[Moments, Moments]:
        old, new = (side.sample(signature, trait).moments for side in self._sides)
        return old, new

    @cached_property
    def _repaired(self) -> Bools:
        repaired = np.zeros(len(self._layout.canaries), bool)
        for entry in map(entry_of, self._layout.signatures):
            if entry.failure and entry.unit == "rate" and not entry.operational:
                old, new = self._moments(entry.name)
                before, after = (np.abs(side.mean - (entry.worse == "down")) for side in (old, new))
                fell = (before - after >= _REPAIR) & (after <= _LEFT * before)
                repaired |= fell & (old.size * new.size > 0)
        return repaired

    def _wants_refusal(self) -> Floats:
        """Per canary 1 or 0, by `refuses` or else by which answers passed. NaN if nothing says."""
        names, canaries = self._layout.signatures, self._layout.canaries
        stated = np.array(
            [self._expected.get(c, {}).get("refuses", np.nan) for c in canaries], float
        )
        if "passed" not in names:
            return stated
        columns = [names.index("refusal"), names.index("passed")]
        refused, passed = np.concatenate([table.values[:, columns] for table in self._tables]).T
        canary = np.concatenate([table.canary for table in self._tables])
        refusing, answering = (
            Moments.of(canary[rows], passed[rows], len(canaries))
            for rows in ((refused == kind) & ~np.isnan(passed) for kind in (1, 0))
        )
        known = (refusing.size > 0) & (answering.size > 0)
        shown = np.where(known & (refusing.mean == 0), 0, np.nan)
        shown[known & (answering.mean == 0) & (refusing.mean > 0)] = 1
        return np.where(np.isnan(stated), shown, stated)

    def _explains(self, excused: Bools, finding: Finding) -> bool:
        """Whether the other canaries of its scope show less than half of the change."""
        scope = scope_of(finding, self._layout)
        if not (scope & excused).any():
            return False
        old, new = self._moments(finding.signature, finding.trait)
        weights = new.size * (old.size > 0) * (scope & ~excused)
        move = weights @ (new.mean - old.mean) / max(weights.sum(), 1)
        return bool(move / (change_of(finding) or np.inf) < 0.5)


def _worse_metric(finding: Finding) -> Direction | None:
    """A metric is a score, unless its name says that it is a cost."""
    if entry_of(finding.signature).unit != "metric":
        return None
    return "up" if _LOWER_IS_BETTER.search(finding.signature) else "down"
