"""Where a cycle stands between a finding's baseline and its changed level."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dedrift.baseline.finding import Finding
from dedrift.baseline.table import Golden, Layout, Table
from dedrift.signatures.registry import to_scale
from dedrift.stats.arrays import Bools, Floats


def change_of(finding: Finding) -> float:
    """The signed change, on the scale where the signature is averaged."""
    before, after = to_scale(finding.signature, np.array([finding.baseline, finding.current]))
    return float(after - before)


def scope_of(finding: Finding, layout: Layout) -> Bools:
    """Which of the layout's canaries the finding is about."""
    if finding.canary is not None:
        return np.array([name == finding.canary for name in layout.canaries])
    inside = np.array([finding.family in (None, family) for family in layout.families])
    return inside[layout.family_of]


def is_watched(finding: Finding, layout: Layout) -> bool:
    if finding.trait:
        return bool(layout.watches and layout.watches(finding.trait))
    return finding.signature in layout.signatures


def values_of(finding: Finding, layout: Layout, table: Table) -> Floats:
    return layout.values_of(table, finding.signature, finding.trait)


class Levels:
    def __init__(self, golden: Golden) -> None:
        self.layout = layout = golden.layout
        self._tables, self._of_traits = golden.tables, dict[str, Floats]()
        totals = [layout.totals(t.canary, layout.scaled(t.values)) for t in golden.tables]
        counts, sums = np.sum(totals, axis=0)
        self.watched: Bools = counts > 0
        """Per canary and signature, whether there is golden data."""
        self.means: Floats = sums / np.where(counts > 0, counts, np.nan)

    def of(self, finding: Finding) -> Floats:
        """Per canary, the golden mean of its signature or trait. NaN where there is none."""
        layout = self.layout
        if not is_watched(finding, layout):
            return np.full(len(layout.canaries), np.nan)
        if not finding.trait:
            return self.means[:, layout.signatures.index(finding.signature)]
        if finding.trait not in self._of_traits:
            splits = [
                table.traits.split(finding.trait, len(layout.canaries)) for table in self._tables
            ]
            answers, count = np.sum(splits, axis=0)
            self._of_traits[finding.trait] = count / np.where(answers > 0, answers, np.nan)
        return self._of_traits[finding.trait]

    def shares(self, finding: Finding, tables: Sequence[Table]) -> Floats:
        """How much of the finding's change each cycle shows: 0 none, 1 all, NaN for no data.

        Each answer is compared with its own canary's golden mean, so the mix does not matter.
        """
        shares = np.full(len(tables), np.nan)
        means, change = self.of(finding), change_of(finding)
        if not change:
            return shares
        scope = scope_of(finding, self.layout)
        for index, table in enumerate(tables):
            moves = (values_of(finding, self.layout, table) - means[table.canary])[
                scope[table.canary]
            ]
            if not np.isnan(moves).all():
                shares[index] = np.nanmean(moves) / change
        return shares

    def dated(self, finding: Finding, recent: Sequence[Table]) -> Finding:
        """A finding in one cycle, dated back to where the run of cycles like it began."""
        if finding.aspect != "level" or not recent:
            return finding
        newest_first = recent[::-1]
        support = np.nan_to_num(np.clip(self.shares(finding, newest_first), 0, 1) - 0.5)
        runs = np.cumsum(support)
        return (
            replace(finding, onset=newest_first[int(runs.argmax())].cycle)
            if runs.max() > 0
            else finding
        )
