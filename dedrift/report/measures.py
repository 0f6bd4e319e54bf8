"""The numbers of a report in words: canaries, availability and trends."""

from dataclasses import dataclass

import numpy as np

from dedrift.render import wording
from dedrift.report.canaries import CanaryRow
from dedrift.report.incidents import lead
from dedrift.report.parts import Grid, binned, names
from dedrift.report.result import Report
from dedrift.report.trends import Series
from dedrift.signatures.registry import entry_of, to_plain
from dedrift.stats.arrays import Floats
from dedrift.text import counted, listed

_MEANS = "Each value is an average over the whole suite."
_RANGE = (
    "The usual range is how far chance alone can move one cycle, or the smallest change worth an"
    " alert if that is wider."
)
_NO_DATA = "–"
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Trend:
    series: Series
    name: str
    baseline: str
    mean: str
    newest: str


def canaries(report: Report, most: int) -> tuple[Grid, list[str]]:
    """The trend's column is left empty, for each format to draw."""
    rows, shown = report.canaries, report.canaries[:most]
    head = "Canary", "Question", "Measure", "Then", "Now", "Period", "Trend", "Note"
    columns = len(head) - (not any(row.remark for row in shown))
    cells = [(wording.name(row.canary), row.question or _NO_DATA, *_rates(row)) for row in shown]
    notes = ['"Then" is the baseline, and "now" the latest cycle with an answer.']
    if not all(row.judged for row in shown):
        notes.append("The answer rate is the share of answers that do not refuse.")
        notes.append("A canary needs an `expect` to have a pass rate.")
    if len(rows) > most:
        notes.append(f"These are the {most:,} of {len(rows):,} canaries that most need a look.")
    return [row[:columns] for row in (head, *cells)], notes


def _rates(row: CanaryRow) -> list[str]:
    def spell(rate: float) -> str:
        return _NO_DATA if np.isnan(rate) else wording.value("passed", rate)

    passed, judged = row.now
    now = f"{spell(passed / judged)} ({passed:,} of {judged:,})" if judged else _NO_DATA
    kind = "pass rate" if row.judged else "answer rate"
    return [kind, spell(row.then), now, spell(row.period), "", row.remark]


def availability(report: Report, most_causes: int) -> list[str]:
    found = report.availability
    if not found.failed:
        lines = [f"No call failed, of {found.calls:,}."]
    else:
        share = wording.value("had_error", found.failed / found.calls)
        lines = [f"{found.failed:,} of {counted(found.calls, 'call')} failed ({share})."]
    if down := sum(map(len, found.outages)):
        lines.append(f"Most calls failed in {counted(down, 'cycle')}: see the timeline.")
    if failing := report.roster.never_answered:
        lines.append(f"Every call failed for {names(failing)}.")
    if (read := sum(cause.calls for cause in found.causes)) < found.failed:
        lines.append(f"The causes are those of the {read:,} failures in the worst cycles.")
    if rest := found.causes[most_causes:]:
        calls = counted(sum(cause.calls for cause in rest), "call")
        lines.append(f"Not listed: {counted(len(rest), 'rarer cause')}, with {calls}.")
    return lines


def causes(report: Report, most: int) -> Grid:
    rows: Grid = [("Cause", "Calls", "Cycles", "Canaries")]
    for cause in report.availability.causes[:most]:
        few = len(cause.canaries) <= 2
        canaries = names(cause.canaries) if few else f"{len(cause.canaries):,}"
        rows.append((cause.message, f"{cause.calls:,}", f"{len(cause.by_cycle):,}", canaries))
    return rows


def trends(report: Report, most: int) -> tuple[list[Trend], list[str]]:
    """The signatures that moved, those of incidents first, and notes on the rest."""
    alerted = {lead(incident).signature for incident in report.incidents}
    moving: list[Trend] = []
    flat: list[Trend] = []
    for series in report.trends.suite:
        (flat if _unmoved(series) else moving).append(_trend(series))
    moving.sort(key=lambda trend: (trend.series.signature not in alerted, -trend.series.unusual))
    notes = []
    if rest := moving[most:]:
        notes.append(f"Not shown: {listed(trend.name for trend in rest)}.")
    if flat:
        flat.sort(key=lambda trend: entry_of(trend.series.signature).rank)
        notes.append(f"Unchanged throughout: {listed((t.name for t in flat), 3)}.")
    return moving[:most], [*notes, _MEANS, _RANGE if report.grants else ""]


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
        (mean,) = to_plain(series.signature, binned(values, 1)).tolist()
        return wording.value(series.signature, mean)

    return Trend(
        series,
        name=wording.label(series.signature),
        baseline=spell(series.golden[np.isfinite(series.golden)][-1:]),
        mean=spell(series.value),
        newest=spell(series.value[-1:]),
    )
