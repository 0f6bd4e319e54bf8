"""The numbers of a report in words: availability, trends and wealth."""

from dataclasses import dataclass

import numpy as np

from dedrift.engines.anytime import Wealth
from dedrift.render import wording
from dedrift.report.parts import Grid, Note, binned
from dedrift.report.result import Report
from dedrift.report.trends import Series
from dedrift.signatures.registry import NEW_TOOL, to_plain
from dedrift.stats.arrays import Floats
from dedrift.text import counted, listed

_MEANS = "Values are means across the suite, geometric for lengths and latency."
_BAND = (
    " The baseline's band is one cycle's sampling noise, or the materiality gate if that is wider."
    " It is a guide for the eye, not the test."
)
_SEE_ALL = "`dedrift signatures` prints every value."
READING_WEALTH = (
    "Log-wealth is anytime mode's evidence of a change; each signature shows its process nearest"
    " to the threshold. Below 0 the bets lost, which is no proof of stability. Alerts are decided"
    " over all processes together, so a threshold alone neither raises nor rules out one."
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
    outside: int  # cycles outside the band


def label(signature: str) -> str:
    return "any new tool" if signature == NEW_TOOL else wording.name(signature)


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
        notes.append(
            Note(f"Unchanged throughout: {listed((f'{t.name} at {t.mean}' for t in flat), 12)}.")
        )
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
        name=label(series.signature),
        baseline=spell(series.golden[np.isfinite(series.golden)][-1:]),
        mean=spell(series.value),
        newest=spell(series.value[-1:]),
        outside=int((np.abs(series.value - series.golden) > series.margin).sum()),
    )


def process(wealth: Wealth) -> str:
    """`12.9 against 10.2 on refund-1 (billing)`."""
    where = wording.place(wealth.family, wealth.canary)
    return f"{wealth.log_wealth:,.1f} against {wealth.log_threshold:.1f} {where}"


def epoch(report: Report) -> str:
    """Where anytime mode stands."""
    if not report.epochs:
        return "Anytime mode makes no bets without a baseline."
    current, settings = report.epochs[-1], report.config.anytime
    text = f"Epoch {current.number} bets on the cycles after {wording.name(current.after)}"
    text += f", with the {settings.rate_model} model."
    if report.period.cycles[-1].id == current.after:
        text += " It has none yet" + (
            ": these bets are of earlier epochs." if report.wealth else "."
        )
    return text
