"""Findings that need no statistics: a critical canary that broke its expectation."""

import numpy as np

from dedrift.baseline.finding import Finding
from dedrift.incidents.incident import Mark
from dedrift.incidents.tracker import Tracker
from dedrift.records.cycle import Cycle
from dedrift.signatures.frame import Frame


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


def apply_rules(tracker: Tracker, cycle: Cycle) -> None:
    """A broken rule stands until its canary answers rightly, or is no longer critical."""
    marks, silent = critical_marks(cycle.id, tracker.history.frame(cycle))
    standing = silent | {mark.finding.canary for mark in marks}
    for mark in tracker.standing:
        if mark.finding.basis == "rule":
            mark.standing = mark.finding.canary in standing or cycle.partial
    tracker.raise_marks(cycle, marks)
