"""The numbers of a report in words: canaries, availability and trends."""

from dataclasses import dataclass

import numpy as np

from dedrift.render import wording
from dedrift.report.canaries import CanaryRow
from dedrift.report.parts import Grid, Note, binned
from dedrift.report.result import Report
from dedrift.report.trends import Series
from dedrift.signatures.registry import entry_of, to_plain
from dedrift.stats.arrays import Floats
from dedrift.text import counted, listed

_MEANS = "Each value is an average over the whole suite."
_BAND = (
    " The usual range is what chance does to one cycle, or the smallest change worth an alert if"
    " that is wider. It is a guide for the eye: a quiet cycle can fall outside it."
)
_SEE_ALL = "`dedrift signatures` prints every value."
_NO_DATA = "–"
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Trend:
    series: Series
    name: str
    baseline: str
    mean: str
    newest: str
    outside: int  # cycles outside the band


def canaries(report: Report, most: int) -> tuple[Grid, list[Note]]:
    """The trend's column is left empty, for each format to draw."""
    rows, shown = report.canaries, report.canaries[:most]
    head = "Canary", "Question", "Rate", "Then", "Now", "Period", "Trend", "Note"
    columns = len(head) - (not any(row.remark for row in shown))
    cells = [(wording.name(row.canary), row.question or _NO_DATA, *_rates(row)) for row in shown]
    notes = [Note('"Then" is the baseline, and "now" the latest cycle with an answer.')]
    if not all(row.judged for row in shown):
        notes.append(
            Note(
                "The answer rate is the share of answers that do not refuse.",
                "A canary needs an `expect` to have a pass rate.",
            )
        )
    if len(rows) > most:
        notes.append(
            Note(
                f"These are the {most:,} of {len(rows):,} canaries that most need a look.",
                "`dedrift signatures --by canary` prints them all.",
            )
        )
    return Grid(head[:columns], [row[:columns] for row in cells]), notes


def _rates(row: CanaryRow) -> list[str]:
    def spell(rate: float) -> str:
        return _NO_DATA if np.isnan(rate) else wording.value("passed", rate)

    passed, judged = row.now
    now = f"{spell(passed / judged)} ({passed:,} of {judged:,})" if judged else _NO_DATA
    kind = "pass rate" if row.judged else "answer rate"
    return [kind, spell(row.then), now, spell(row.period), "", row.remark]


def availability(report: Report, most_causes: int) -> list[Note]:
    found = report.availability
    if not found.failed:
        lines = [f"None of the {counted(found.calls, 'call')} failed."]
    else:
        share = wording.value("had_error", found.failed / found.calls)
        lines = [f"{found.failed:,} of {counted(found.calls, 'call')} failed ({share})."]
    if down := sum(map(len, found.outages)):
        lines.append(f"Most calls failed in {counted(down, 'cycle')}: see the timeline.")
    if failing := report.roster.never_answered:
        lines.append(f"Every call failed for {listed(map(wording.name, failing))}.")
    if (read := sum(cause.calls for cause in found.causes)) < found.failed:
        lines.append(f"The causes are those of the {read:,} failures in the worst cycles.")
    if rest := found.causes[most_causes:]:
        calls = counted(sum(cause.calls for cause in rest), "call")
        lines.append(f"Not listed: {counted(len(rest), 'rarer cause')}, with {calls}.")
    return [Note(line) for line in lines]


def causes(report: Report, most: int) -> Grid:
    rows: list[tuple[str, ...]] = []
    for cause in report.availability.causes[:most]:
        few = len(cause.canaries) <= 2
        canaries = listed(map(wording.name, cause.canaries)) if few else f"{len(cause.canaries):,}"
        rows.append((cause.message, f"{cause.calls:,}", f"{len(cause.by_cycle):,}", canaries))
    return Grid(("Cause", "Calls", "Cycles", "Canaries"), rows)


def trends(report: Report, most: int) -> tuple[list[Trend], list[Note]]:
    """The signatures that moved, those of incidents first, and notes on the rest."""
    alerted = {case.finding.signature for case in report.cases}
    moving: list[Trend] = []
    flat: list[Trend] = []
    for series in report.trends.suite:
        (flat if _unmoved(series) else moving).append(_trend(series))
    moving.sort(key=lambda trend: (trend.series.signature not in alerted, -trend.outside))
    notes = []
    if rest := moving[most:]:
        notes.append(Note(f"Not shown: {listed(trend.name for trend in rest)}.", _SEE_ALL))
    if flat:
        flat.sort(key=lambda trend: entry_of(trend.series.signature).rank)
        notes.append(Note(f"Unchanged throughout: {listed((t.name for t in flat), 3)}."))
    return moving[:most], [*notes, Note(_MEANS + (_BAND if report.grants else ""))]


def _unmoved(series: Series) -> bool:
    """Whether it sits exactly on one baseline, which itself only follows the mix of canaries."""
    present = np.isfinite(series.value)
    value, golden = series.value[present], series.golden[present]
    if np.isnan(golden).all():
        return len(value) > 1 and bool(np.ptp(value) < _ROUNDING)
    return bool(np.abs(value - golden).max() < _ROUNDING)


def _trend(series: Series) -> Trend:
    def spell(values: Floats) -> str:
        if not np.isfinite(values).any():
            return _NO_DATA
        return wording.value(
            series.signature, float(to_plain(series.signature, binned(values, 1))[0])
        )

    return Trend(
        series,
        name=wording.label(series.signature),
        baseline=spell(series.golden[np.isfinite(series.golden)][-1:]),
        mean=spell(series.value),
        newest=spell(series.value[-1:]),
        outside=int((np.abs(series.value - series.golden) > series.margin).sum()),
    )
