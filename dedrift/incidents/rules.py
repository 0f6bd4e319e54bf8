"""Findings that need no statistics: a critical canary that broke its expectation."""

from itertools import chain, islice, takewhile

import numpy as np

from dedrift.baseline.finding import Finding
from dedrift.baseline.reference import History
from dedrift.incidents.incident import Mark, Waiver
from dedrift.incidents.tracker import Tracker
from dedrift.records.cycle import Cycle
from dedrift.signatures.frame import Frame
from dedrift.text import listed

_GONE_AFTER_CYCLES = 5


def critical_marks(cycle: str, frame: Frame) -> list[Mark]:
    """The broken rules."""
    marks = []
    for index, info in enumerate(frame.canaries):
        if info.critical and (rate := _pass_rate(frame, index)) < 1:
            scope = info.family, info.id
            finding = Finding("passed", "canary", *scope, "down", 1.0, rate, cycle, basis="rule")
            marks.append(Mark(finding, (info.id,), echo=False, seen=cycle))
    return marks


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
        frame = tracker.history.frame(cycle)
        marks = critical_marks(cycle.id, frame)
        tracker.untold |= {mark.key for mark in marks}
        for mark in tracker.standing:
            if mark.critical and mark.key not in tracker.untold and cycle.position != ruled:
                _follow(mark, cycle, tracker.history)
        tracker.raise_marks(cycle, marks)
    tracker.ruled = newest.position


def _follow(mark: Mark, cycle: Cycle, history: History) -> None:
    frame = history.frame(cycle)
    index = next((n for n, info in enumerate(frame.canaries) if info.id in mark.canaries), None)
    if index is None:
        waive_if_left(mark, cycle, history)
    elif _pass_rate(frame, index) == 1:
        mark.standing = False
    elif not frame.canaries[index].critical:
        mark.waive(Waiver(f"{mark.finding.canary} is no longer critical"))


def waive_if_left(mark: Mark, cycle: Cycle, history: History) -> None:
    if has_left(mark, cycle, history):
        mark.waive(Waiver(f"{listed(mark.canaries)} left the suite"))


def has_left(mark: Mark, cycle: Cycle, history: History) -> bool:
    """Whether its canaries are out of the suite. Rows that merely stop arriving do not say so."""
    lately = islice(chain([cycle], history.before(cycle)), 10 * _GONE_AFTER_CYCLES)
    whole = list(islice((each for each in lately if not each.partial), _GONE_AFTER_CYCLES))
    asked = {info.id for each in (cycle, *whole) for info in history.frame(each).canaries}
    if len(whole) < _GONE_AFTER_CYCLES or not asked.isdisjoint(mark.canaries):
        return False
    if all(each.suite for each in whole):
        return True
    suite = history.suite_ids()
    return asked <= suite and suite.isdisjoint(mark.canaries)
