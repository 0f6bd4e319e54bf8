"""Where a cycle stands between a finding's baseline and its changed level."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dedrift.baseline.finding import Finding
from dedrift.baseline.table import Golden, Layout, Table
from dedrift.signatures.registry import NEW_TOOL, TOOL, to_scale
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


def column_of(finding: Finding, layout: Layout) -> int | None:
    name = finding.signature
    if name not in layout.signatures and name.startswith(TOOL):
        name = NEW_TOOL
    return layout.signatures.index(name) if name in layout.signatures else None


class Levels:
    def __init__(self, golden: Golden) -> None:
        self.layout = layout = golden.layout
        totals = [layout.totals(t.canary, layout.scaled(t.values)) for t in golden.tables]
        counts, sums = np.sum(totals, axis=0)
        self.watched: Bools = counts > 0
        """Per canary and signature, whether there is golden data."""
        self.means: Floats = sums / np.where(counts > 0, counts, np.nan)

    def shares(self, finding: Finding, tables: Sequence[Table]) -> Floats:
        """How much of the finding's change each cycle shows: 0 none, 1 all, NaN for no data.

        Each answer is compared with its own canary's golden mean, so the mix does not matter.
        """
        shares = np.full(len(tables), np.nan)
        column, change = column_of(finding, self.layout), change_of(finding)
        if column is None or not change:
            return shares
        scope = scope_of(finding, self.layout)
        for index, table in enumerate(tables):
            rows = scope[table.canary]
            values = to_scale(finding.signature, table.values[rows, column])
            moves = values - self.means[table.canary[rows], column]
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
