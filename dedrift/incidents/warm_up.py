"""New and edited canaries join the baseline, but never while they fail.

Otherwise fixing a typo in a failing canary would make its wrong answers golden.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property
from itertools import chain, islice

import numpy as np

from dedrift.baseline.finding import Direction, Finding
from dedrift.baseline.golden import Baseline
from dedrift.baseline.grant import Grant
from dedrift.baseline.reference import WARM_UP_CYCLES, Reference
from dedrift.baseline.table import Table
from dedrift.incidents.incident import WARMING, Mark, causes, is_failure, is_grave
from dedrift.incidents.marks import STILL_SHOWN
from dedrift.incidents.rules import waive_if_left
from dedrift.incidents.tracker import Tracker
from dedrift.records.cycle import Cycle
from dedrift.signatures.frame import Frame
from dedrift.signatures.registry import entry_of
from dedrift.signatures.trial import failures
from dedrift.stats.arrays import Bools, Floats
from dedrift.text import listed

_OUTRIGHT = 0.85  # a cycle in which so many calls fail is never golden,
_OUTRIGHT_CALLS = 4  # unless they are so few that it may be chance


def warm_up(reference: Reference, tracker: Tracker, cycle: Cycle) -> dict[str, int]:
    """Let join what may, and raise what fails. Returns the canaries that wait."""
    screen = Screen(reference, tracker.every_standing)
    waiting = reference.warm_up(cycle, screen.admits)
    _learn_repaired(reference, tracker, cycle, screen)
    for mark in tracker.standing:
        if mark.warming and reference.history.cycle(mark.seen).position < cycle.position:
            (canary,) = mark.canaries
            calls, failed = screen.counts(canary, [cycle])
            if not calls:
                waive_if_left(mark, cycle, reference.history)
            elif canary not in waiting:
                mark.standing = failed * 2 > calls
    if waiting and not cycle.outage:
        tracker.raise_marks(cycle, screen.marks(cycle, list(waiting), tracker))
    return waiting


def _learn_repaired(reference: Reference, tracker: Tracker, cycle: Cycle, screen: "Screen") -> None:
    """What was accepted of a canary while it failed is learned again from its right answers."""
    history = reference.history
    for incident in (incident for incident in tracker.active if incident.deferred):
        cycles = list(islice(chain([cycle], history.before(cycle)), WARM_UP_CYCLES))[::-1]
        if cycles[0].position <= history.cycle(incident.deferred_after).position:
            continue
        repaired = {
            c: themes for c, themes in incident.deferred.items() if screen.passes(c, cycles)
        }
        if repaired:
            reason = f"{incident.id} was accepted, and {listed(repaired)} no longer failed"
            names = tuple(each.id for each in cycles)
            reference.add(Grant("accept", names, dict(repaired), reason, incident=incident.number))
            incident.deferred = {c: t for c, t in incident.deferred.items() if c not in repaired}


class Screen:
    """Whether some cycles of a canary are fit to be golden. `marks` are those that stand."""

    def __init__(
        self, reference: Reference, marks: Sequence[Mark] = (), *, refusals: bool = True
    ) -> None:
        self._refusals = refusals  # whether one can count as a failure
        self._reference = reference
        self._marks = marks
        self._failures = cache(self._count_failures)
        self._strangers = cache(self._find_strangers)
        self._as_before = cache(self._lay_out_as_before)

    @cached_property
    def _baseline(self) -> Baseline:
        return self._reference.baseline

    def admits(self, canary: str, cycles: Sequence[Cycle]) -> bool:
        return self.passes(canary, cycles) and not self._still_changed(canary, cycles)

    def passes(self, canary: str, cycles: Sequence[Cycle]) -> bool:
        each = [self.counts(canary, [cycle]) for cycle in cycles]
        outright = any(n >= _OUTRIGHT_CALLS and bad >= _OUTRIGHT * n for n, bad in each)
        calls, failed = np.sum(each, axis=0)
        return bool(calls and failed * 2 <= calls and not outright)

    def counts(self, canary: str, cycles: Sequence[Cycle]) -> tuple[float, float]:
        """Its calls, and those that failed in any way."""
        rows = (self._failures(cycle.id).get(canary) for cycle in cycles)
        found = [row for row in rows if row]
        return sum(row["calls"] for row in found), sum(row["any"] for row in found)

    def marks(self, cycle: Cycle, waiting: Sequence[str], tracker: Tracker) -> list[Mark]:
        """Those that mostly fail: after a whole warm-up, or at once if they were failing before."""
        failing = [name for name in waiting if self._mostly_fails(name, [cycle])]
        grave = [m for i in tracker.active for m in causes(i.marks) if is_grave(m.finding)]
        suspects = {name for mark in grave for name in mark.canaries}
        told = {(m.finding.signature, m.finding.canary) for m in self._marks if not m.warming}
        marks = []
        lately = self._reference.sightings(cycle, failing, WARM_UP_CYCLES, answered=False)
        for canary, sightings in lately.items():
            cycles, info = [seen for seen, _ in sightings], sightings[-1][1]
            if len(cycles) < WARM_UP_CYCLES and canary not in suspects:
                continue
            signature, direction, values = self._worst(canary, cycles)
            ruled = info.critical and signature == "passed"
            if self._mostly_fails(canary, cycles) and not ruled and (signature, canary) not in told:
                change = info.family, canary, direction, *values, cycles[0].id
                found = Finding(signature, "canary", *change, basis="rule", detail=WARMING)
                marks.append(Mark(found, (canary,), echo=False, seen=cycle.id))
        return marks

    def _mostly_fails(self, canary: str, cycles: Sequence[Cycle]) -> bool:
        calls, failed = self.counts(canary, cycles)
        return failed * 2 > calls

    def _worst(
        self, canary: str, cycles: Sequence[Cycle]
    ) -> tuple[str, Direction, tuple[float, float]]:
        """The signature on which it fails most, with its ideal value and the one that it has."""
        totals: dict[str, float] = {}
        for cycle in cycles:
            for name, count in self._failures(cycle.id)[canary].items():
                totals[name] = totals.get(name, 0) + count
        calls, _ = totals.pop("calls"), totals.pop("any")
        signature = max(totals, key=lambda name: (totals[name], -entry_of(name).rank))
        share = totals[signature] / calls
        if entry_of(signature).worse == "down":
            return signature, "down", (1.0, 1 - share)
        return signature, "up", (0.0, share)

    def _count_failures(self, name: str) -> dict[str, dict[str, float]]:
        """Per canary: its calls, those that failed on each signature, and on any."""
        frame = self._frame(name)
        rows = failures(frame)
        # Where an expectation has no say, a refusal is wrong for a canary that used to answer.
        unjudged = np.isnan(frame.column("passed")) & self._used_to_answer(frame)[frame.canary]
        rows["refusal"] = (frame.column("refusal") == 1) & unjudged
        rows["any"] = np.any(list(rows.values()), axis=0)
        rows["calls"] = np.ones(len(frame.canary), bool)
        counts = [np.bincount(frame.canary, each, len(frame.canaries)) for each in rows.values()]
        by_canary = zip(frame.canaries, np.transpose(counts).tolist(), strict=True)
        return {info.id: dict(zip(rows, row, strict=True)) for info, row in by_canary}

    def _used_to_answer(self, frame: Frame) -> Bools:
        """By its id or, if only that was changed, by its content."""
        baseline, layout = self._baseline, self._baseline.layout
        if not self._refusals or "refusal" not in layout.signatures:
            return np.zeros(len(frame.canaries), bool)
        refusals: Floats = baseline.levels.means[:, layout.signatures.index("refusal")]
        answering = [baseline.canaries[layout.canaries[n]] for n in np.flatnonzero(refusals < 0.25)]
        known = {name for info in answering for name in (info.id, info.version) if name}
        return np.array([info.id in known or info.version in known for info in frame.canaries])

    def _still_changed(self, canary: str, cycles: Sequence[Cycle]) -> bool:
        """Whether it shows a finding that would be lost if it were given new golden answers."""
        strangers = self._strangers(cycles[-1].id)
        own = [
            mark.finding
            for mark in self._marks
            if mark.finding.basis == "statistical" and mark.finding.aspect == "level"
            if not mark.echo and canary in mark.canaries and strangers.issuperset(mark.canaries)
        ]
        for finding in list(filter(is_grave, own)) or own:
            tables = [self._as_before(cycle.id) for cycle in cycles]
            shares = self._baseline.levels.shares(finding, tables)
            if is_failure(finding) and np.isnan(shares).all():
                return True  # its expectation was taken away, so it has not been seen to pass
            shares = np.nan_to_num(shares)
            if shares.mean() > STILL_SHOWN or shares.max() > 2 * STILL_SHOWN:
                return True
        return False

    def _find_strangers(self, name: str) -> set[str]:
        return {info.id for info in self._frame(name).canaries if not self._baseline.knows(info)}

    def _lay_out_as_before(self, name: str) -> Table:
        """The cycle as if no canary had been edited."""
        frame, known = self._frame(name), self._baseline.canaries
        canaries = tuple(known.get(info.id, info) for info in frame.canaries)
        return self._baseline.table(name, replace(frame, canaries=canaries))

    def _frame(self, name: str) -> Frame:
        history = self._reference.history
        return history.frame(history.cycle(name))
