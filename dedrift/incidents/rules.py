"""Findings that need no statistics: a critical canary that broke its expectation."""

from itertools import chain, islice, takewhile

import numpy as np

from dedrift.baseline.finding import Finding
from dedrift.baseline.reference import History
from dedrift.incidents.incident import Mark
from dedrift.incidents.tracker import Tracker
from dedrift.records.cycle import Cycle
from dedrift.signatures.frame import Frame

_GONE_AFTER_CYCLES = 5


def critical_marks(cycle: str, frame: Frame) -> tuple[list[Mark], set[str]]:
    """The broken rules, and the critical canaries that gave no answer to judge."""
    marks, silent = [], set()
    for index, info in enumerate(frame.canaries):
        if not info.critical:
            continue
        passed = frame.column("passed")[frame.canary == index]
        if np.isnan(passed).all():
            silent.add(info.id)
        elif (rate := float(np.nanmean(passed))) < 1:
            scope = info.family, info.id
            finding = Finding("passed", "canary", *scope, "down", 1.0, rate, cycle, basis="rule")
            marks.append(Mark(finding, (info.id,), echo=False, seen=cycle))
    return marks, silent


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
        frame = tracker.history.frame(cycle)
        marks, silent = critical_marks(cycle.id, frame)
        tracker.untold |= {mark.key for mark in marks}
        for mark in tracker.standing:
            if mark.critical and mark.key not in tracker.untold and cycle.position != ruled:
                asked = any(info.id == mark.finding.canary for info in frame.canaries)
                gone = not asked and has_left(mark, cycle, tracker.history)
                mark.standing = mark.finding.canary in silent or not (asked or gone)
        tracker.raise_marks(cycle, marks)
    tracker.ruled = newest.position


def has_left(mark: Mark, cycle: Cycle, history: History) -> bool:
    """Whether its canaries are out of the suite. A cycle that was cut short does not say."""
    lately = islice(chain([cycle], history.before(cycle)), 10 * _GONE_AFTER_CYCLES)
    whole = list(islice((each for each in lately if not each.partial), _GONE_AFTER_CYCLES))
    asked = {info.id for each in (cycle, *whole) for info in history.frame(each).canaries}
    return len(whole) == _GONE_AFTER_CYCLES and asked.isdisjoint(mark.canaries)
