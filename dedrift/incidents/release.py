"""A release: an acceptance that is given in advance, for changes of style, length and cost."""

import math
from collections.abc import Sequence
from itertools import takewhile

import numpy as np

from dedrift.baseline.carriers import STILL_SHOWN, footprint, shown, with_carriers
from dedrift.baseline.finding import Finding
from dedrift.baseline.grant import Covers, Grant, Release
from dedrift.baseline.levels import change_of
from dedrift.baseline.reference import WARM_UP_CYCLES, Reference, latest
from dedrift.baseline.screen import Screen
from dedrift.incidents.grouping import onsets_of
from dedrift.incidents.tracker import Tracker
from dedrift.records.cycle import Cycle
from dedrift.signatures.registry import theme_of
from dedrift.signatures.signature import TEXT
from dedrift.signatures.traits.trait import Trait

COVERED_CYCLES = 3  # a change must begin within so many
_FOLLOWED_CYCLES = 200  # a faint one may take so long to be found
_LATENCY = "latency_ms"
_SLOWER = math.log(1.25)  # than the longer answers explain
# By the rules of traits: what a new tone may do to a field, and what it may not do to the words.
_OF_FREE_TEXT = ("length", "holds", "items", "indented")
_OF_CONTENT = ("number", "verdict")


def is_style(finding: Finding) -> bool:
    """Whether it tells how things are said, or what they cost, and not what is said or done."""
    if finding.is_grave or finding.signature == "off_topic":
        return False
    if not finding.trait:
        return theme_of(finding.signature) == TEXT or finding.signature == "tokens_cached"
    rule = Trait.of(finding.trait).rule
    if finding.signature == "fields":
        return rule in _OF_FREE_TEXT or (rule, finding.direction) == ("has", "up")
    broken = finding.direction == finding.entry.worse
    return theme_of(finding.signature) == TEXT and rule not in _OF_CONTENT and not broken


class Cover:
    """What one release does with the findings of one cycle."""

    def __init__(
        self, release: Release, reference: Reference, tracker: Tracker, cycle: Cycle
    ) -> None:
        self._release, self._reference, self._tracker = release, reference, tracker
        self._history, self._cycle = reference.history, cycle
        start = self._history.cycle(release.cycle).position
        lately = latest(self._history, cycle, _FOLLOWED_CYCLES)
        since = list(takewhile(lambda each: each.position >= start, lately))[::-1]
        followed = since and since[0].id == release.cycle and reference.follows_baseline(since[0])
        self._cycles = [each for each in since if followed and not each.outage]
        self.made_golden: list[Finding] = []

    def remainder(self, findings: Sequence[Finding]) -> Sequence[Finding]:
        """Those that it does not cover. The others wait for three cycles, which become golden."""
        granted = (g for g in self._reference.grants if g.release == self._release.cycle)
        grant, planned = next(granted, None), self._planned(findings)
        begun = [finding for finding in planned if self._began_with_it(finding)]
        if grant and self._history.cycle(grant.cycles[-1]).position < self._cycle.position:
            return findings
        if not begun or not (grant or self._holds(begun, planned, findings)):
            return findings
        return [finding for finding in findings if finding not in planned]

    def _planned(self, findings: Sequence[Finding]) -> list[Finding]:
        """What stood before the release is not its doing."""
        known = {finding.key for finding in self._tracker.every_standing if not finding.echo}
        new = [finding for finding in findings if finding.key not in known]
        lengths = (f for f in new if f.entry.unit == "length" and f.aspect == "level")
        longer = max((change_of(finding) for finding in lengths), default=0.0)
        slower = (f for f in new if theme_of(f.signature) == _LATENCY and f.entry.unit != "rate")
        explained = [f for f in slower if longer and change_of(f) <= max(longer, 0) + _SLOWER]
        return [*filter(is_style, new), *explained]

    def _began_with_it(self, finding: Finding) -> bool:
        return finding.onset in (cycle.id for cycle in self._cycles[:COVERED_CYCLES])

    def _holds(
        self, begun: Sequence[Finding], planned: Sequence[Finding], every: Sequence[Finding]
    ) -> bool:
        """False if no canary can take the change on."""
        names = [cycle.id for cycle in self._cycles[:COVERED_CYCLES]]
        ends = (onsets_of(finding)[1] for finding in begun)
        first = max(names.index(end) if end in names else len(names) - 1 for end in ends)
        cycles = self._cycles[first : first + WARM_UP_CYCLES]
        baseline, newest = self._reference.baseline, [self._reference.table(self._cycle)]
        lasts = any(shown(finding, baseline, newest) > STILL_SHOWN for finding in begun)
        if len(cycles) < WARM_UP_CYCLES or not lasts:
            return True
        others = [finding for finding in every if finding not in planned]
        return self._grant(
            cycles, *(with_carriers(f, self._cycle.id, baseline) for f in (planned, others))
        )

    def _grant(
        self, cycles: Sequence[Cycle], planned: Sequence[Finding], others: Sequence[Finding]
    ) -> bool:
        """A theme on which something else has moved is left out. A failing canary must wait."""
        baseline, release = self._reference.baseline, self._release
        themes = sorted({TEXT, *(theme_of(finding.signature) for finding in planned)})
        moved = footprint([*others, *self._tracker.every_standing]) | self._broken_traits(cycles)
        known = filter(baseline.knows, self._history.frame(cycles[-1]).canaries)
        free = {c.id: tuple(t for t in themes if (t, c.id) not in moved) for c in known}
        failing = self._newly_failing(list(free), cycles)
        covers: Covers = {name: own for name, own in free.items() if own and name not in failing}
        if not covers:
            return False
        for incident in self._tracker.active:
            if incident.onset in (cycle.id for cycle in self._cycles):
                waiting = failing.intersection(incident.canaries)
                incident.defer(dict.fromkeys(sorted(waiting), tuple(themes)), self._cycle)
        reason = ": ".join(filter(None, (f"release {release.name}", release.reason)))
        names = tuple(cycle.id for cycle in cycles)
        self._reference.add(
            Grant("accept", names, covers, reason, release.by, release=release.cycle)
        )
        self.made_golden = [f for f in planned if not covers.keys().isdisjoint(f.canaries)]
        return True

    def _newly_failing(self, canaries: Sequence[str], cycles: Sequence[Cycle]) -> set[str]:
        baseline = self._reference.baseline
        calls = Screen(self._history, baseline).calls
        golden = [self._history.cycle(table.cycle) for table in baseline.golden.tables]
        failing = (name for name in canaries if calls(name, cycles).mostly_failed)
        return {name for name in failing if not calls(name, golden).mostly_failed}

    def _broken_traits(self, cycles: Sequence[Cycle]) -> set[tuple[str, str]]:
        """A field that is lost now and then may be no finding yet, and must not become golden."""
        baseline = self._reference.baseline
        sides = baseline.golden.tables, list(map(self._reference.table, cycles))
        names = {name for side in sides for table in side for name in table.traits.names}
        broken = set()
        for name in (name for name in names if Trait.of(name).entry.failure):
            trait, canaries = Trait.of(name), baseline.layout.canaries
            (had, old), (has, new) = (
                np.sum([table.traits.split(name, len(canaries)) for table in side], axis=0)
                for side in sides
            )
            old, new = (old, new) if trait.entry.worse == "up" else (had - old, has - new)
            harmed = np.flatnonzero((had > 0) & (old == 0) & (new > 0))
            broken |= {(theme_of(trait.signature), canaries[index]) for index in harmed}
        return broken
