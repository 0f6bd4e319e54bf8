"""The table of canaries: each one's question, and its pass rate then, now and in between.

One that nothing judges has its answer rate instead: the share of its answers that do not refuse.
"""

from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from dedrift.baseline.golden import Baseline
from dedrift.baseline.reference import History
from dedrift.records.cycle import Cycle
from dedrift.report.parts import bin_starts
from dedrift.report.quotes import question
from dedrift.signatures.frame import Frame
from dedrift.stats.arrays import Floats

TREND_POINTS = 14
_MOST_CYCLES_READ = 6  # for the questions of canaries that the newest cycle lacks
_QUESTION_CHARS = 120


@dataclass(frozen=True)
class CanaryRow:
    canary: str
    question: str
    judged: bool  # the rates are pass rates, and not answer rates
    then: float  # in the baseline; NaN where there is none
    now: tuple[int, int]  # the good answers and all answers, in the last cycle that had any
    period: float
    trend: Floats
    alerted: bool  # an active incident is about it
    remark: str  # that incident, or why the canary says little


@dataclass
class PassRates:
    """Takes the period's cycles in order, and keeps a few numbers for each canary."""

    cycles: int
    _index: dict[str, int] = field(default_factory=dict)
    _totals: Floats = field(default_factory=lambda: np.zeros((0, 2, 2, TREND_POINTS + 1)))
    """Canaries x (judged, not refused) x (good, all) x each point of the trend, then the latest."""
    _last: dict[str, Cycle] = field(default_factory=dict)

    def read(self, number: int, cycle: Cycle, frame: Frame) -> None:
        names = [info.id for info in frame.canaries]
        rows = np.array([self._index.setdefault(name, len(self._index)) for name in names], int)
        self._last |= dict.fromkeys(names, cycle)
        if len(self._index) > len(self._totals):
            self._totals = np.pad(self._totals, ((0, len(self._index)), *[(0, 0)] * 3))
        point = bisect_right(bin_starts(self.cycles, TREND_POINTS), number) - 1
        for kind, good in enumerate((frame.column("passed"), 1 - frame.column("refusal"))):
            counts = np.column_stack(
                [np.bincount(frame.canary, kept, len(rows)) for kept in (good == 1, good >= 0)]
            )
            self._totals[rows, kind, :, point] += counts
            self._totals[rows[counts[:, 1] > 0], kind, :, -1] = counts[counts[:, 1] > 0]

    def rows(
        self,
        baseline: Baseline | None,
        incidents: Mapping[str, str],
        remarks: Mapping[str, str],
        history: History,
    ) -> list[CanaryRow]:
        """First those in an incident, then those with a remark, each by how far they fell."""
        golden = _golden(baseline, "passed"), _golden(baseline, "refusal")
        questions = _questions(self._last, history)
        rows = []
        for name, number in self._index.items():
            then = golden[0].get(name, np.nan)
            judged = bool(self._totals[number, 0].any() or not np.isnan(then))
            totals = self._totals[number, int(not judged)]
            good, answers = totals[:, : min(self.cycles, TREND_POINTS)]
            row = CanaryRow(
                name,
                questions.get(name, ""),
                judged,
                then if judged else 1 - golden[1].get(name, np.nan),
                (int(totals[0, -1]), int(totals[1, -1])),
                float(good.sum() / (answers.sum() or np.nan)),
                good / np.where(answers > 0, answers, np.nan),
                name in incidents,
                incidents.get(name) or remarks.get(name, ""),
            )
            rows.append(row)
        return sorted(rows, key=_urgency)


def _golden(baseline: Baseline | None, signature: str) -> dict[str, float]:
    if baseline is None or signature not in baseline.layout.signatures:
        return {}
    means = baseline.levels.means[:, baseline.layout.signatures.index(signature)]
    return dict(zip(baseline.layout.canaries, means.tolist(), strict=True))


def _urgency(row: CanaryRow) -> tuple[float, ...]:
    then = 1.0 if np.isnan(row.then) else row.then
    change = row.period + row.now[0] / row.now[1] - 2 * then if row.now[1] else 0
    fall = max(-change, 0) if row.judged else abs(change)
    return not row.alerted, not row.remark, -round(fall, 1), not row.judged


def _questions(last: Mapping[str, Cycle], history: History) -> dict[str, str]:
    """Each canary's question, from the last cycle that asked it."""
    cycles = {cycle.position: cycle for cycle in last.values()}
    questions: dict[str, str] = {}
    for position in sorted(cycles, reverse=True)[:_MOST_CYCLES_READ]:
        for record in history.records(cycles[position]):
            if not questions.get(record["canary_id"]):
                questions[record["canary_id"]] = question(record, _QUESTION_CHARS)
    return questions
