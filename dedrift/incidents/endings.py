"""How a finding ends: its canaries are seen to be well again, or a person's act waives it."""

import math
from collections.abc import Collection
from itertools import islice, takewhile

import numpy as np

from dedrift.baseline.carriers import STILL_SHOWN
from dedrift.baseline.finding import Finding
from dedrift.baseline.groups import Groups
from dedrift.baseline.levels import change_of, is_watched, scope_of
from dedrift.baseline.reference import History, Reference, latest
from dedrift.baseline.table import Table
from dedrift.config import Config, MaterialitySettings
from dedrift.engines.fixed.comparison import Difference
from dedrift.engines.fixed.samples import Window
from dedrift.engines.materiality import gates_crossed
from dedrift.incidents.incident import Waiver
from dedrift.incidents.tracker import Fate
from dedrift.records.cycle import Cycle
from dedrift.signatures.registry import theme_of
from dedrift.text import listed

_WELL_CYCLES = {"fixed": 1, "anytime": 3}  # as a finding took one cycle to raise, or several
_CLEARLY_WELL = 3.0  # the log likelihood ratio that counts as one well cycle
_SEEN_AGAIN = 1 / 2  # of its change. What one test raised once may be chance, and needs this.
_REVIEWED_CYCLES = 64
_GONE_AFTER_CYCLES = 5


def has_recovered(finding: Finding, reference: Reference, newest: Cycle) -> bool:
    """Page's test on the cycles since it was last raised. It is the same whichever mode asks.

    A cycle counts as well if it shows under a third of the change. A small change in a rate is
    absent from some cycles by chance, so those count only in part.
    """
    seen = reference.history.cycle(finding.seen).position
    lately = latest(reference.history, newest, _REVIEWED_CYCLES)
    well = 0.0
    for cycle in takewhile(lambda cycle: cycle.position > seen, lately):
        table = reference.table(cycle)
        share = _share_shown(finding, reference, table)
        if math.isnan(share):  # missing data is no recovery
            if cycle is newest:
                return False
            continue
        if finding.inference == "fixed" and finding.times == 1 and share <= _SEEN_AGAIN:
            return True
        well += min(_clarity(finding, reference, table) * (STILL_SHOWN - share) / _CLEARLY_WELL, 1)
        if not 0 < well < _WELL_CYCLES[finding.inference or "fixed"]:
            return well > 0
    return False


def _clarity(finding: Finding, reference: Reference, table: Table) -> float:
    """The squared change, in units of one cycle's noise. Only a rate has too little."""
    if finding.entry.unit != "rate":
        return math.inf
    calls = scope_of(finding, reference.baseline.layout)[table.canary].sum()
    noise = max(finding.current * (1 - finding.current), 1e-9)
    return float(calls * change_of(finding) ** 2 / noise)


def _share_shown(finding: Finding, reference: Reference, table: Table) -> float:
    baseline = reference.baseline
    share = float(baseline.levels.shares(finding, [table])[0])
    if finding.aspect == "level" or math.isnan(share):
        return share
    groups = Groups(baseline.layout)
    sides = (Window(tables, baseline.layout) for tables in (baseline.golden.tables, [table]))
    golden, now = (side.sample(finding.signature) for side in sides)
    shape = Difference(finding.signature, finding.aspect, golden, now, groups)
    group = [groups.named(n)[1:] for n in range(groups.count)].index(finding.channel[1:])
    current = shape.effect(MaterialitySettings()).current[group]
    return float(np.nan_to_num((current - finding.baseline) / (finding.current - finding.baseline)))


def overruled(finding: Finding, reference: Reference, config: Config, cycle: Cycle) -> Fate:
    """Whether its change has since been made golden, or is no longer watched."""
    if finding.critical:
        return False
    baseline, grant = reference.baseline, reference.grants[0]
    onset = reference.history.cycle(finding.onset)
    new_baseline = Waiver(
        ": ".join(filter(None, ("a new baseline was set", grant.reason))), grant.by
    )
    if reference.regranted(
        theme_of(finding.signature), finding.canaries or baseline.canaries, onset
    ):
        # A canary that has joined again was screened, and so is well.
        return new_baseline if reference.last_golden.position >= onset.position else True
    if finding.basis == "statistical":
        if not is_watched(finding, baseline.layout):
            ignored = Waiver("signatures.ignore now covers it")
            return ignored if config.signatures.ignore else new_baseline
        if finding.canaries and baseline.canaries.keys().isdisjoint(finding.canaries):
            return new_baseline
        if finding.inference == "fixed" and _is_gated(finding, config.materiality):
            return Waiver("its gate in [materiality] was raised")
    return left_the_suite(finding.canaries, cycle, reference.history)


def _is_gated(finding: Finding, gates: MaterialitySettings) -> bool:
    """Whether the config finds too small what the defaults would not."""
    values = finding.signature, np.array(finding.baseline), np.array(finding.current)
    now, by_default = (gates_crossed(*values, each) for each in (gates, MaterialitySettings()))
    return finding.aspect == "level" and bool(now < 1 <= by_default)


def left_the_suite(canaries: Collection[str], cycle: Cycle, history: History) -> Fate:
    """Rows that merely stop arriving do not say so: a whole run does, or the suite's file."""
    if not canaries or any(info.id in canaries for info in history.frame(cycle).canaries):
        return False
    lately = latest(history, cycle, 10 * _GONE_AFTER_CYCLES)
    whole = list(islice((each for each in lately if not each.partial), _GONE_AFTER_CYCLES))
    asked = {info.id for each in (cycle, *whole) for info in history.frame(each).canaries}
    if len(whole) < _GONE_AFTER_CYCLES or not asked.isdisjoint(canaries):
        return False
    if not all(each.suite for each in whole):
        suite = history.suite_ids()
        if not (asked <= suite and suite.isdisjoint(canaries)):
            return False
    return Waiver(f"{listed(list(canaries))} left the suite")
