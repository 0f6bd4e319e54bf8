"""New and edited canaries join the baseline, but never while they fail.

Otherwise fixing a typo in a failing canary would make its wrong answers golden.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from dedrift.baseline.carriers import STILL_SHOWN
from dedrift.baseline.finding import WARMING, Finding, causes
from dedrift.baseline.grant import Grant
from dedrift.baseline.reference import SCREENED_CYCLES, WARM_UP_CYCLES, Reference, latest
from dedrift.baseline.screen import Screen
from dedrift.baseline.table import Table
from dedrift.incidents.endings import unless_edited
from dedrift.incidents.tracker import Fate, Tracker
from dedrift.records.cycle import Cycle
from dedrift.signatures.registry import entry_of
from dedrift.text import listed

_MANY = 0.2  # of the answers


class WarmUp:
    def __init__(self, reference: Reference, tracker: Tracker, cycle: Cycle) -> None:
        reference.reach(cycle)
        self._reference, self._tracker, self._cycle = reference, tracker, cycle
        self._history, self._baseline = reference.history, reference.baseline
        self._screen = Screen(self._history, self._baseline)

    def advance(self) -> dict[str, int]:
        """Let join what may, and raise what fails. Returns the canaries that wait."""
        waiting = self._reference.warm_up(self._cycle, self._admits)
        self._learn_repaired()
        self._tracker.review(lambda f: f.warming and f.canary not in waiting and self._is_well(f))
        if waiting and not self._cycle.outage:
            self._tracker.file(self._cycle, list(self._failing(list(waiting))))
        return waiting

    def _admits(self, canary: str, cycles: Sequence[Cycle]) -> bool:
        golden = cycles[-WARM_UP_CYCLES:]
        return self._screen.passes(canary, cycles) and not (
            self._still_changed(canary, golden) or self._amid_a_change(canary, golden)
        )

    def _amid_a_change(self, canary: str, cycles: Sequence[Cycle]) -> bool:
        """Whether many answers of its family, or of the suite, were unwell in these cycles.

        It has no golden answers, so it counts as unwell too, unless it lacks what they gained.
        """
        history, newest = self._history, self._history.frame(self._cycle).canaries
        family = next((info.family for info in newest if info.id == canary), None)
        around = [
            finding
            for incident in self._tracker.remembered()
            for finding in incident.findings
            if _is_wide(finding) and finding.family in (None, family)
            if history.cycle(finding.onset).position <= cycles[-1].position
            if history.cycle(finding.seen).position >= cycles[0].position
            if not self._are_strangers(finding.canaries, self._cycle)
        ]
        gained = {
            finding.trait for finding in around if finding.trait and finding.direction == "up"
        }
        if not gained:
            return bool(around)
        return any(
            name in gained and frame.canaries[own].id == canary
            for frame in map(history.frame, cycles)
            for name, own, _ in frame.traits.cells()
        )

    def _is_well(self, finding: Finding) -> Fate:
        seen = self._history.cycle(finding.seen)
        calls = self._screen.calls(finding.canaries[0], [self._cycle])
        if seen.position >= self._cycle.position or not calls.made or calls.mostly_failed:
            return False
        return unless_edited(finding.canaries, seen, self._cycle, self._history)

    def _learn_repaired(self) -> None:
        """What was accepted of a canary while it failed is learned again from its right answers."""
        for incident in (incident for incident in self._tracker.active if incident.deferred):
            cycles = list(latest(self._history, self._cycle, WARM_UP_CYCLES))[::-1]
            if cycles[0].position <= self._history.cycle(incident.deferred_after).position:
                continue
            deferred = incident.deferred.items()
            if repaired := {c: themes for c, themes in deferred if self._screen.passes(c, cycles)}:
                reason = f"{incident.id} was accepted, and {listed(repaired)} no longer failed"
                names = tuple(each.id for each in cycles)
                grant = Grant("accept", names, dict(repaired), reason, incident=incident.number)
                self._reference.add(grant)
                incident.deferred = {c: themes for c, themes in deferred if c not in repaired}

    def _failing(self, waiting: Sequence[str]) -> Iterator[Finding]:
        """Those that clearly fail after a whole warm-up, or at once if they failed before."""
        screen, tracker, cycle = self._screen, self._tracker, self._cycle
        failing = [name for name in waiting if screen.calls(name, [cycle]).mostly_failed]
        grave = (f for incident in tracker.active for f in causes(incident.findings) if f.is_grave)
        suspects = {name for finding in grave for name in finding.canaries}
        lately = self._reference.sightings(cycle, failing, SCREENED_CYCLES, answered=False)
        for canary, sightings in lately.items():
            cycles, info = [seen for seen, _ in sightings], sightings[-1][1]
            tried = len(cycles) >= WARM_UP_CYCLES and screen.calls(canary, cycles).clearly_failed
            cycles = cycles[-WARM_UP_CYCLES:]
            if (tried or canary in suspects) and screen.calls(canary, cycles).mostly_failed:
                found = self._worst(canary, info.family, cycles)
                ruled = info.critical and found.signature == "passed"
                if not ruled and not any(_tells_of(f, found) for f in tracker.every_standing):
                    yield found

    def _worst(self, canary: str, family: str, cycles: Sequence[Cycle]) -> Finding:
        """On the signature where it fails most, against that signature's ideal value."""
        counts = self._screen.failures(canary, cycles)
        calls, _ = counts.pop("calls"), counts.pop("any")
        signature = max(counts, key=lambda name: (counts[name], -entry_of(name).rank))
        direction = entry_of(signature).worse or "up"
        ideal = float(direction == "down")
        change = direction, ideal, abs(ideal - counts[signature] / calls), cycles[0].id
        found = Finding(signature, "canary", family, canary, *change, basis="rule", detail=WARMING)
        return replace(found, canaries=(canary,), seen=self._cycle.id)

    def _still_changed(self, canary: str, cycles: Sequence[Cycle]) -> bool:
        """Whether it shows a finding that would be lost if it were given new golden answers."""
        own = [
            finding
            for finding in self._tracker.every_standing
            if finding.basis == "statistical" and finding.aspect == "level" and not finding.echo
            if canary in finding.canaries and self._are_strangers(finding.canaries, cycles[-1])
        ]
        tables = list(map(self._as_unedited, cycles)) if own else []
        shares = [(finding, self._baseline.levels.shares(finding, tables)) for finding in own]
        # With its expectation taken away, only its other findings can show that it is well.
        known = [(finding, each) for finding, each in shares if not np.isnan(each).all()]
        if not known:
            return any(finding.is_failure for finding in own)
        telling = [each for f, each in known if f.is_grave] or [each for _, each in known]
        return any(
            each.mean() > STILL_SHOWN or each.max() > 2 * STILL_SHOWN
            for each in map(np.nan_to_num, telling)
        )

    def _are_strangers(self, canaries: Sequence[str], cycle: Cycle) -> bool:
        infos = self._history.frame(cycle).canaries
        return {info.id for info in infos if not self._baseline.knows(info)}.issuperset(canaries)

    def _as_unedited(self, cycle: Cycle) -> Table:
        frame, known = self._history.frame(cycle), self._baseline.canaries
        canaries = tuple(known.get(info.id, info) for info in frame.canaries)
        return self._baseline.table(cycle.id, replace(frame, canaries=canaries))


def _is_wide(finding: Finding) -> bool:
    """Whether it is in many answers of a family, and is no failure that the screening would see."""
    if (
        finding.canary is not None
        or finding.echo
        or finding.status not in ("standing", "recovered")
    ):
        return False
    faint = finding.entry.unit == "rate" and abs(finding.current - finding.baseline) < _MANY
    return not (faint or finding.entry.operational or (finding.is_grave and not finding.trait))


def _tells_of(standing: Finding, found: Finding) -> bool:
    """It is of the same failure: on that canary, or in most answers around it."""
    if standing.warming or standing.signature != found.signature:
        return False
    around = standing.canary is None and standing.family in (None, found.family)
    mostly = abs(standing.current - found.baseline) > 1 / 2
    return standing.canary == found.canary or (around and mostly)
