"""The report as one HTML file, with no script and nothing to fetch."""

import logging
import math
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from dedrift.report import details, incidents, measures, summary
from dedrift.report.parts import capitalised
from dedrift.report.result import Report
from dedrift.report.timeline import timeline
from dedrift.stats.arrays import Floats
from dedrift.text import printable

_MOST_INCIDENTS = 100
_MOST_EVENTS_OF_A_KIND = 100
_MOST_CANARIES = 2000
_CANARIES_UNFOLDED = 25
_MOST_CAUSES = 12
_MOST_TRENDS = 15
_MOST_WEALTH = 3
_ANSWER_CHARS = 600


def html(report: Report) -> str:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_visible,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    told = [incidents.told(case, _ANSWER_CHARS) for case in report.cases[:_MOST_INCIDENTS]]
    page = environment.get_template("report.html")
    return page.render(
        report=report,
        summary=summary,
        details=details,
        capitalised=capitalised,
        canaries=measures.canaries(report, _MOST_CANARIES),
        unfolded=_CANARIES_UNFOLDED,
        spark=_spark,
        incidents=told,
        left_out=incidents.left_out(report, len(told)),
        timeline=timeline(report, _MOST_EVENTS_OF_A_KIND),
        availability=measures.availability(report, _MOST_CAUSES),
        causes=measures.causes(report, _MOST_CAUSES),
        **(_drawn(report) if report.period.cycles else {}),
    )


def _visible(value: object) -> object:
    """Autoescape handles markup. This spells out control characters and lone surrogates."""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _spark(rates: Floats) -> str:
    """An SVG path of bars from 0 to 100%, in a box of 70 by 20."""
    width = 70 / len(rates)
    bars = ((n * width, 1 + 19 * rate) for n, rate in enumerate(rates.tolist()))
    drawn = (f"M{x:.0f} 20v-{y:.0f}h{width - 1:.0f}V20" for x, y in bars if not math.isnan(y))
    return "".join(drawn)


def _drawn(report: Report) -> dict[str, Any]:
    # On import, matplotlib logs complaints about its cache, such as under a read-only home.
    logging.getLogger("matplotlib").addHandler(logging.NullHandler())
    from dedrift.report.charts import MOST_HEAT_ROWS, MOST_POINTS, Charts, drawing

    charts, evidence = Charts(report), {}
    trends, trend_notes = measures.trends(report, _MOST_TRENDS)
    paths = {path.latest.signature: path for path in report.wealth[:_MOST_WEALTH]}
    with drawing():
        for number, case in enumerate(report.cases[: incidents.MOST_DETAILED]):
            if series := report.trends.series.get(case.finding.channel):
                title = capitalised(incidents.subject(case.finding))
                evidence[number] = title, charts.signature(series, title, case.story.incident)
        return {
            "evidence": evidence,
            "heat": [charts.heat(wide) for wide in (True, False) if report.trends.canaries],
            "heat_rows": MOST_HEAT_ROWS,
            "averaged": len(report.period.cycles) > MOST_POINTS,
            "trends": [(trend, charts.signature(trend.series, trend.name)) for trend in trends],
            "trend_notes": trend_notes,
            "wealth": [(name, path, charts.wealth(path, name)) for name, path in paths.items()],
        }
