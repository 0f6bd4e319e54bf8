"""The window test on one look: for traits, and for a steady canary that breaks.

The current answers are the window. The budget goes to the tests whose totals would let them reach
their threshold (Tarone, 1990), so thousands of rare words do not drown the few that matter.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from dedrift.baseline.finding import CANARY, Direction, Finding
from dedrift.baseline.groups import Groups
from dedrift.baseline.table import Golden, Table
from dedrift.config import Config
from dedrift.engines.materiality import gates_crossed, is_rare_to_common
from dedrift.engines.trait_cells import SHARES, TraitCells
from dedrift.signatures.registry import entry_of
from dedrift.signatures.traits.trait import Trait, telling_weight
from dedrift.stats import window_test
from dedrift.stats.arrays import Bools, Ints
from dedrift.stats.special import log_sum_exp
from dedrift.stats.window_test import Split

_BREAKS, _TRAITS = 0.4, 0.6  # of `fdr_q`
_SCOPE_SHARES = (0.6, 0.1, 0.3)
_DIRECTIONS: tuple[Direction, Direction] = ("up", "down")
_MOST_TRAITS = 12  # of one signature, group and direction


class _Cells(NamedTuple):
    """Each is one signature or trait of one canary, with a fall turned into a rise.

    Thousands have the same few counts, so each distinct split is worked out once.
    """

    splits: Split
    split: Ints  # per cell, an index into `splits`
    lane: Ints
    canary: Ints

    @classmethod
    def of(cls, split: Split, lane: Ints, canary: Ints) -> "_Cells":
        size, keys = int(split.trials.max(initial=0)) + 1, np.arange(len(lane))
        if size < 1 << 15:
            keys = np.ravel_multi_index(tuple(np.array(split, int)), (size,) * len(split))
        _, first, own = np.unique(keys, return_index=True, return_inverse=True)
        return cls(Split(*(part[first] for part in split)), own, lane, canary)

    def only(self, kept: Bools) -> "_Cells":
        split = self.split[kept]
        used = np.bincount(split, minlength=len(self.splits.events)) > 0
        splits = Split(*(part[used] for part in self.splits))
        return _Cells(splits, (np.cumsum(used) - 1)[split], self.lane[kept], self.canary[kept])


def changed_facts(golden: Golden, current: Sequence[Table], config: Config) -> list[Finding]:
    test = _Test(golden, current, config)
    found: dict[object, Finding] = {}
    for finding in sorted([*test.breaks(), *test.traits()], key=_telling):
        found.setdefault((finding.channel, finding.topic), finding)
    return list(found.values())


def _telling(finding: Finding) -> float:
    weight = telling_weight(finding.trait, finding.direction == "down") if finding.trait else 1
    return weight * math.log(finding.p_value or 1)


class _Test:
    def __init__(self, golden: Golden, current: Sequence[Table], config: Config) -> None:
        self._layout, self._groups, self._config = golden.layout, Groups(golden.layout), config
        self._sides, self._onset = (golden.tables, current), current[0].cycle

    def breaks(self) -> Iterator[Finding]:
        """The battery has the families and the suite, but needs far more to name one canary."""
        layout = self._layout
        entries = {
            column: entry
            for column, entry in enumerate(map(entry_of, layout.signatures))
            if entry.unit == "rate" and entry.failure and not entry.operational
        }
        early, late = (
            np.sum([layout.totals(t.canary, t.values) for t in side], axis=0)[:, :, list(entries)]
            for side in self._sides
        )
        falls = np.array([entry.worse == "down" for entry in entries.values()], bool)
        for trials, events in (early, late):
            events[:, falls] = (trials - events)[:, falls]
        split = Split(early[1] + late[1], early[0] + late[0], late[1], late[0])
        canaries, lanes = np.indices(early[0].shape).reshape(2, -1)
        cells = _Cells.of(Split(*(part.ravel() for part in split)), lanes, canaries)
        for lane, group, p in self._rejected(cells, CANARY, _BREAKS):
            own = Split(*(part[self._groups.members(group), lane] for part in split))
            name = list(entries.values())[lane].name
            yield from self._finding(name, "", int(falls[lane]), group, own, p)

    def traits(self) -> Iterator[Finding]:
        if self._layout.watches is None:
            return
        cells = TraitCells(self._layout.watches)
        counts = [[cells.count(table.traits) for table in side] for side in self._sides]
        # One more place, the last, is that of every cell that there is not.
        early, late = (
            np.sum([np.pad(each, (0, len(cells) + 1 - len(each))) for each in side], axis=0)
            for side in counts
        )
        total = early + late

        def split_of(trait: Ints, canary: Ints, side: int) -> Split:
            own, base = cells.find(trait, canary), cells.find(cells.base[trait], canary)
            rise = Split(total[own], total[base], late[own], late[base])
            return rise.reversed() if side else rise

        rise = Split(total[:-1], total[cells.under], late[:-1], late[cells.under])
        signatures = cells.signature[cells.trait]
        varies = (rise.events % np.maximum(rise.trials, 1) > 0) & (rise.late_trials > 0)
        varies &= rise.late_trials < rise.trials
        shares = SHARES * (np.bincount(signatures, varies, len(SHARES)) > 0)
        varies &= ~cells.day_counters(late)[cells.trait]
        rises = _Cells.of(
            Split(*(p[varies] for p in rise)), cells.trait[varies], cells.canary[varies]
        )
        sides = rises, rises._replace(splits=rises.splits.reversed())
        for signature, side in product(np.flatnonzero(shares), range(2)):
            tested = sides[side].only(
                (signatures[varies] == signature) & cells.sides[side, rises.lane]
            )
            share = _TRAITS * shares[signature] / shares.sum() / 2
            for scope, part in enumerate(_SCOPE_SHARES):
                reported: Counter[int] = Counter()
                for lane, group, p in self._rejected(tested, scope, share * part):
                    reported[group] += 1
                    if reported[group] <= _MOST_TRAITS:
                        name, members = cells.names[lane], self._groups.members(group)
                        whole = split_of(np.array(lane), np.flatnonzero(members), side)
                        yield from self._finding(
                            Trait.of(name).signature, name, side, group, whole, p
                        )

    def _rejected(self, cells: _Cells, scope: int, share: float) -> list[tuple[int, int, float]]:
        """The lanes and groups, the surest first, each with one over its e-value."""
        if not len(cells.lane):
            return []
        groups, splits, level = self._groups, cells.splits, share * self._config.detection.fdr_q
        shares = window_test.SHARES[-1 if scope == CANARY else 0 :, None]
        best = splits._replace(late_events=np.minimum(splits.events, splits.late_trials))
        most = window_test.log_e_bound(best, window_test.log_odds(splits, shares[-1]))[cells.split]
        # A lane that could not pass with all of its canaries can pass with none.
        able = (np.bincount(cells.lane, most) if scope < CANARY else most) >= -np.log(level)
        kept = able[cells.lane] if scope < CANARY else able
        cells, most = cells.only(kept), most[kept]
        keys = cells.lane * groups.count + groups.of_canary[scope, cells.canary]
        keys, test = np.unique(keys, return_inverse=True)
        lane, group = np.divmod(keys, groups.count)
        reach = np.bincount(test, most, len(keys)) * groups.distinct[group]
        within = -np.sort(-reach) >= np.log(np.arange(1, len(keys) + 1) / level)
        threshold = np.log(max(within.sum() + (not within.all()), 1) / level)
        found = reach
        for log_e in (window_test.log_e_bound, window_test.log_e_value):  # the quick one screens
            if not (kept := found[test] >= threshold).any():
                return []
            splits, split, *_ = cells.only(kept)
            each = log_e(splits, window_test.log_odds(splits, shares))[:, split]
            sums = np.array([np.bincount(test[kept], one, len(keys)) for one in each], float)
            found = log_sum_exp(sums) - np.log(len(shares))
        order = sorted(np.flatnonzero(found >= threshold).tolist(), key=lambda n: -found[n])
        return [(int(lane[n]), int(group[n]), math.exp(-min(found[n], 600))) for n in order]

    def _finding(
        self, signature: str, trait: str, side: int, group: int, split: Split, p: float
    ) -> Iterator[Finding]:
        """If it is material."""
        early_trials = split.trials - split.late_trials
        weight = split.late_trials * (early_trials > 0)
        old = (
            weight
            @ ((split.events - split.late_events) / np.maximum(early_trials, 1))
            / weight.sum()
        )
        new = split.late_events @ (early_trials > 0) / weight.sum()
        rises, falls = window_test.odds_terms(split).sum(axis=1)
        baseline, current = np.abs(side - np.array([old, new]))
        scope, family, canary = self._groups.named(group)
        material = gates_crossed(signature, baseline, current, self._config.materiality) >= 1
        if trait:
            odds = rises / max(falls, 1e-9)
            material &= is_rare_to_common(trait, old, new, odds, suite=scope == "suite")
        if material and new > old and (canary is not None or np.count_nonzero(weight) > 1):
            change = _DIRECTIONS[side], float(baseline), float(current), self._onset
            yield Finding(signature, scope, family, canary, *change, p_value=p, trait=trait)
