"""The fixed battery between any two sets of cycles."""

from collections.abc import Collection, Mapping, Sequence

from dedrift.baseline.golden import Baseline
from dedrift.config import Config
from dedrift.engines.fixed import battery
from dedrift.incidents.attribution import config_events
from dedrift.incidents.coverage import coverage_of, doubts
from dedrift.incidents.marks import marks_of
from dedrift.incidents.rules import critical_marks
from dedrift.incidents.verdict import Comparison, Reason
from dedrift.incidents.watch import name_new_tool
from dedrift.records.cycle import Cycle
from dedrift.signatures.frame import Frame


def compare_cycles(
    baseline: Baseline,
    before: Cycle,
    after: Sequence[Cycle],
    frames: Mapping[str, Frame],
    config: Config,
) -> Comparison:
    """`before` is the reference's newest cycle, whose stack is compared with that of `after`."""
    tables = [baseline.table(cycle.id, frames[cycle.id]) for cycle in after]
    found = battery(baseline.golden, [], tables, config).findings
    newest = frames[after[-1].id]
    marks = marks_of((name_new_tool(f, baseline, newest) for f in found), after[-1].id, baseline)
    reasons = []
    for cycle in after:
        frame = frames[cycle.id]
        strangers = {info.id: 0 for info in frame.canaries if not baseline.knows(info)}
        coverage = coverage_of(baseline, frame, strangers, config.signatures.ignore)
        reasons += doubts(baseline, cycle, coverage) or _mostly_new(cycle, frame, strangers)
        marks += critical_marks(cycle.id, frame)[0]
    return Comparison(
        level=config.detection.fdr_q,
        before=tuple(table.cycle for table in baseline.golden.tables),
        after=tuple(cycle.id for cycle in after),
        marks=tuple({mark.key: mark for mark in marks}.values()),
        reasons=tuple(reasons),
        config_events=tuple(config_events([before, *after])),
        unmatched=tuple(strangers),
    )


def _mostly_new(cycle: Cycle, frame: Frame, strangers: Collection[str]) -> list[Reason]:
    if len(strangers) * 2 <= len(frame.canaries):
        return []
    message = f"Most canaries of cycle {cycle.id} are not in the reference."
    return [Reason("missing", message, "Compare cycles that ran the same suite.")]
