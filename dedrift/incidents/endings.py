"""How a finding ends: its canaries are seen to be well again, or a person's act waives it."""

import math
from collections.abc import Collection, Iterable, Sequence
from itertools import chain, compress, islice, takewhile

import numpy as np

from dedrift.baseline.carriers import STILL_SHOWN
from dedrift.baseline.finding import Finding, causes
from dedrift.baseline.groups import Groups
from dedrift.baseline.levels import change_of, is_watched, scope_of, values_of
from dedrift.baseline.reference import History, Reference, latest
from dedrift.baseline.table import Table
from dedrift.config import Config, MaterialitySettings
from dedrift.engines.fixed.comparison import Difference
from dedrift.engines.fixed.samples import Window
from dedrift.engines.materiality import gates_crossed
from dedrift.incidents.incident import Incident, Waiver
from dedrift.incidents.tracker import Fate
from dedrift.records.cycle import Cycle
from dedrift.signatures.registry import theme_of
from dedrift.text import listed

_WELL_CYCLES = {"fixed": 1, "anytime": 3}  # as a finding took one cycle to raise, or several
_CLEARLY_WELL = 3.0  # the log likelihood ratio that counts as one well cycle
_SEEN_AGAIN = 1 / 2  # of its change. What one test raised once may be chance, and needs this.
_SOUND = 0.75  # of its golden answers were well, or a canary may fail outright by chance
_REVIEWED_CYCLES = 64
_GONE_AFTER_CYCLES = 5


def has_recovered(finding: Finding, reference: Reference, newest: Cycle, *, ended: bool) -> bool:
    """By the fresh answers since it was last raised. It is the same whichever mode asks.

    `ended` is the anytime engine's own word, which stands in for the count of well cycles.
    """
    seen = reference.history.cycle(finding.seen)
    lately = latest(reference.history, newest, _REVIEWED_CYCLES)
    since = list(takewhile(lambda cycle: cycle.position > seen.position, lately))
    names = set(finding.canaries)
    fresh = (c for c in since if 2 * len(names & _not_fresh(reference, c)) <= len(names))
    if not since or next(fresh, None) is not since[0]:
        return False
    well = ended or _is_back(finding, reference, chain(since[:1], fresh))
    return well and not _still_failing(finding, reference, seen, since)


def _not_fresh(reference: Reference, cycle: Cycle) -> set[str]:
    return reference.replayed(cycle.id) | reference.empty(cycle)


def _is_back(finding: Finding, reference: Reference, newest_first: Iterable[Cycle]) -> bool:
    """Page's test. A cycle counts as well if it shows under a third of the change.

    A small change in a rate is absent from some cycles by chance, so those count only in part.
    """
    well = 0.0
    for age, table in enumerate(map(reference.table, newest_first)):
        share = _share_shown(finding, reference, table)
        if math.isnan(share):  # missing data is no recovery
            if not age:
                return False
            continue
        if finding.inference == "fixed" and finding.times == 1 and share <= _SEEN_AGAIN:
            return True
        well += min(_clarity(finding, reference, table) * (STILL_SHOWN - share) / _CLEARLY_WELL, 1)
        if not 0 < well < _WELL_CYCLES[finding.inference or "fixed"]:
            return well > 0
    return False


def _still_failing(
    finding: Finding, reference: Reference, seen: Cycle, since: Sequence[Cycle]
) -> bool:
    """Whether a canary that changed outright has done no better since. No mean may hide it."""
    if finding.entry.unit != "rate" or finding.aspect != "level":
        return False
    baseline, bad = reference.baseline, float(finding.direction == "up")

    def answering(cycle: Cycle, *, well: bool) -> set[str]:
        table = reference.table(cycle)
        values = values_of(finding, baseline.layout, table)
        rows = (np.abs(values - bad) > 0) if well else (values == bad)
        return {baseline.layout.canaries[canary] for canary in table.canary[rows].tolist()}

    sound = compress(baseline.layout.canaries, np.abs(baseline.levels.of(finding) - bad) > _SOUND)
    failed = answering(seen, well=False) - answering(seen, well=True)
    failed = failed.intersection(finding.canaries, sound)
    for cycle in since:
        if not (failed := failed - (answering(cycle, well=True) - _not_fresh(reference, cycle))):
            break
    return any(not left_the_suite([name], since[0], reference.history) for name in failed)


def _clarity(finding: Finding, reference: Reference, table: Table) -> float:
    """The squared change, in units of one cycle's noise. Only a rate has too little."""
    if finding.entry.unit != "rate":
        return math.inf
    calls = scope_of(finding, reference.baseline.layout)[table.canary].sum()
    rates = finding.current, finding.baseline + STILL_SHOWN * change_of(finding)
    return float(calls * change_of(finding) ** 2 / max(rate * (1 - rate) for rate in rates))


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


def unseen(incident: Incident, reference: Reference, newest: Cycle) -> list[str]:
    """The canaries that it waits for: the newest cycle shows them neither well nor unwell."""
    levels, tables = reference.baseline.levels, [reference.table(newest)]
    tested = (finding for finding in causes(incident.standing) if finding.basis == "statistical")
    blank = (finding for finding in tested if math.isnan(levels.shares(finding, tables)[0]))
    return sorted({name for finding in blank for name in finding.canaries})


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
        if reference.last_golden.position >= onset.position:
            return new_baseline
        return _by_joining(finding, reference)
    if finding.basis == "statistical":
        if not is_watched(finding, baseline.layout):
            ignored = Waiver("signatures.ignore now covers it")
            return ignored if config.signatures.ignore else new_baseline
        if finding.canaries and baseline.canaries.keys().isdisjoint(finding.canaries):
            return new_baseline
        if finding.signature == "refusal" and _was_never_there(finding, reference):
            return Waiver("the rules for refusals were changed")
        if finding.inference == "fixed" and _is_gated(finding, config.materiality):
            return Waiver("its gate in [materiality] was raised")
    return left_the_suite(finding.canaries, cycle, reference.history)


def _by_joining(finding: Finding, reference: Reference) -> Fate:
    """Its canaries were screened, and so are well. That may be the doing of their edit."""
    history = reference.history
    for grant in reversed(reference.in_force()):
        if grant.kind == "join" and (own := set(finding.canaries).intersection(grant.covers or ())):
            first = history.cycle(grant.cycles[0])
            return unless_edited(own, next(history.before(first), first), first, history)
    return True


def unless_edited(canaries: Collection[str], unwell: Cycle, well: Cycle, history: History) -> Fate:
    """Canaries that are well have recovered, unless it took an edit to make them so."""
    then, now = (
        {info.id: info.version for info in history.frame(c).canaries} for c in (unwell, well)
    )
    edited = [
        name
        for name in sorted(canaries)
        if then.get(name) and now.get(name, "") not in ("", then[name])
    ]
    return Waiver(f"{listed(edited)} was edited") if edited else True


def _was_never_there(finding: Finding, reference: Reference) -> bool:
    """Whether none of the cycles that raised it shows it, as they are read today."""
    history, levels = reference.history, reference.baseline.levels
    onset, cycles = history.cycle(finding.onset), latest(history, history.cycle(finding.seen))
    raising = takewhile(lambda cycle: cycle.position >= onset.position, cycles)
    shares = (levels.shares(finding, [reference.table(cycle)])[0] for cycle in raising)
    return finding.reference == "golden" and all(share <= STILL_SHOWN for share in shares)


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
        suite = history.suite().keys()
        if not (asked <= suite and suite.isdisjoint(canaries)):
            return False
    return Waiver(f"{listed(list(canaries))} left the suite")
