"""Findings that need no statistics: a critical canary that broke its expectation."""

from dataclasses import replace
from functools import partial
from itertools import takewhile

import numpy as np

from dedrift.baseline.finding import Finding
from dedrift.incidents.endings import left_the_suite, unless_edited
from dedrift.incidents.incident import Waiver
from dedrift.incidents.tracker import Fate, Tracker
from dedrift.records.cycle import Cycle
from dedrift.signatures.frame import Frame


def broken_rules(cycle: str, frame: Frame) -> list[Finding]:
    broken = []
    for index, info in enumerate(frame.canaries):
        if info.critical and (rate := _pass_rate(frame, index)) < 1:
            scope = info.family, info.id
            finding = Finding("passed", "canary", *scope, "down", 1.0, rate, cycle, basis="rule")
            broken.append(replace(finding, canaries=(info.id,), seen=cycle))
    return broken


def _pass_rate(frame: Frame, canary: int) -> float:
    passed = frame.column("passed")[frame.canary == canary]
    return np.nan if np.isnan(passed).all() else float(np.nanmean(passed))


def apply_rules(tracker: Tracker, newest: Cycle) -> None:
    """Judge every cycle up to this one, once, whichever mode is checking.

    A broken rule is told by one check at least. It then stands until its canary answers rightly,
    is no longer critical, or has left the suite.
    """
    ruled = tracker.ruled
    if ruled and newest.position < ruled:
        return
    earlier = tracker.history.before(newest) if ruled else ()
    between = takewhile(lambda cycle: ruled is not None and cycle.position > ruled, earlier)
    for cycle in (*reversed(list(between)), newest):
        broken = broken_rules(cycle.id, tracker.history.frame(cycle))
        tracker.untold |= {finding.key for finding in broken}
        if cycle.position != ruled:
            tracker.review(partial(_fate, tracker, cycle))
        tracker.file(cycle, broken)
    tracker.ruled = newest.position


def _fate(tracker: Tracker, cycle: Cycle, finding: Finding) -> Fate:
    if not finding.critical or finding.key in tracker.untold:
        return False
    frame = tracker.history.frame(cycle)
    index = next((n for n, info in enumerate(frame.canaries) if info.id == finding.canary), None)
    if index is None:
        return left_the_suite(finding.canaries, cycle, tracker.history)
    if _pass_rate(frame, index) == 1:
        seen = tracker.history.cycle(finding.seen)
        return unless_edited(finding.canaries, seen, cycle, tracker.history)
    return not frame.canaries[index].critical and Waiver(f"{finding.canary} is no longer critical")
