"""The report as GitHub-flavoured Markdown."""

import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from dedrift.incidents.incident import Incident
from dedrift.report import appendix, incidents, measures, summary
from dedrift.report.parts import CODE, Grid, binned, capitalised
from dedrift.report.quotes import Example
from dedrift.report.result import Report
from dedrift.report.timeline import timeline
from dedrift.report.trends import Series
from dedrift.stats.arrays import Floats
from dedrift.text import printable

_MOST_DETAILED = 3
_MOST_BRIEF = 20
_MOST_CANARIES = 20
_MOST_EVENTS_OF_A_KIND = 12
_MOST_CAUSES = 5
_MOST_TRENDS = 8
_ANSWER_CHARS = 300
_SPARK_WIDTH = 14
_BARS = "▁▂▃▄▅▆▇█"

# Markdown's own syntax, and what GitHub makes of the parsed text: mentions, issue references, math,
# emoji and bare links. Backslashes do not stop those, and a code span stops them all.
_ACTIVE = re.compile(r"[\\`*~\[\]<>&|$@#]|(?<![^\W_])_|_(?![^\W_])|://|www\.|:[\w+-]+:|GH-\d", re.I)

_Blocks = Iterator[str]


def markdown(report: Report) -> str:
    blocks = [
        f"# Drift report: {text(report.check.project)}",
        f"**{text(summary.headline(report))}**",
        _bullets([f"Period: {summary.scope(report)}", *summary.verdict_notes(report)]),
    ]
    if report.period.cycles:
        for section in _incidents, _canaries, _timeline, _availability, _trends:
            blocks += section(report)
        blocks += ["## Coverage", _bullets(summary.coverage(report)), *_appendix(report)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def text(plain: str) -> str:
    """Text that stays text anywhere but at the start of a line."""
    words = printable(plain).split()
    return " ".join(code(word) if _ACTIVE.search(word) else word for word in words)


def prose(sentence: str) -> str:
    """Like `text`, but what stands in backticks is code."""
    words = re.finditer(rf"{CODE.pattern}\S?|\S+", printable(sentence))
    return " ".join(word[0] if word[1] else text(word[0]) for word in words)


def code(plain: str) -> str:
    fence = "`" * (1 + max(map(len, re.findall("`+", plain)), default=0))
    padding = " " if "`" in plain else ""
    return f"{fence}{padding}{plain}{padding}{fence}"


def _quoted(answer: str) -> str:
    lines = (" ".join(line.split()) for line in answer.split("\n"))
    return code(printable(" ⏎ ".join(filter(None, lines))) or " ")


def _bullets(notes: Iterable[str]) -> str:
    return "\n".join(f"- {prose(note)}" for note in notes)


def _paragraph(notes: Iterable[str]) -> str:
    return " ".join(prose(note) for note in notes if note)


def table(head: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """From cells that are already Markdown. A pipe ends a cell even inside a code span."""
    lines = (head, ["---"] * len(head), *rows) if rows else ()
    return "\n".join("| " + " | ".join(c.replace("|", r"\|") for c in row) + " |" for row in lines)


def _grid(grid: Grid) -> str:
    return table(grid[0], [[prose(cell) for cell in row] for row in grid[1:]])


def example(shown: Example) -> str:
    quotes = filter(None, (shown.before, shown.after, *shown.remarks))
    lines = [f"- On {text(shown.canary)}, {prose(shown.change)}."]
    lines += [f"  - Question: {_quoted(shown.question)}"] if shown.question else []
    lines += [f"  - {quote.title}: {_quoted(quote.text)}" for quote in quotes]
    marked = [
        f"{mark}{_quoted(piece)}{mark}"
        for quote, mark in ((shown.before, "~~"), (shown.after, "**"))
        for piece, differs in (quote.pieces if quote else ())
        if differs and piece.strip()
    ]
    return "\n".join([*lines, *([f"  - Difference: {' '.join(marked)}"] if marked else [])])


def _incidents(report: Report) -> _Blocks:
    if report.incidents:
        yield "## Incidents"
    shown = report.incidents[: _MOST_DETAILED + _MOST_BRIEF]
    for number, incident in enumerate(shown[:_MOST_DETAILED]):
        yield f"### {incidents.title(report, incident)}: {incident.state}"
        yield prose(incidents.headline(incident))
        yield prose(incidents.next_step(report, incident))
        examples = incidents.examples(report, incident, _ANSWER_CHARS)[: 1 if number else None]
        yield "\n".join([*map(example, examples), _bullets(incidents.notes(report, incident))])
    if brief := [_brief(report, incident) for incident in shown[_MOST_DETAILED:]]:
        yield "### Other incidents"
        yield _bullets(brief + incidents.left_out(report, len(shown)))


def _brief(report: Report, incident: Incident) -> str:
    name = f"{incidents.title(report, incident)}, {incident.state}:"
    return " ".join([name, incidents.headline(incident), *incidents.decisions(report, incident)])


def _canaries(report: Report) -> _Blocks:
    (head, *rows), notes = measures.canaries(report, _MOST_CANARIES)
    cells = [list(map(text, row)) for row in rows]
    for canary, row in zip(report.canaries, cells, strict=False):
        row[head.index("Trend")] = _bars(canary.trend)
    yield from ("## Canaries", table(head, cells), _paragraph(notes))


def _timeline(report: Report) -> _Blocks:
    entries, left_out = timeline(report, _MOST_EVENTS_OF_A_KIND)
    first = 0 if any(entry.time for entry in entries) else 1
    yield "## Timeline"
    yield _grid([row[first:] for row in (("When (UTC)", "Cycle", "Event", "Detail"), *entries)])
    yield left_out if entries else "Nothing to note."


def _availability(report: Report) -> _Blocks:
    yield "## Availability"
    yield _paragraph(measures.availability(report, _MOST_CAUSES))
    head, *rows = measures.causes(report, _MOST_CAUSES)
    yield table(head, [[_quoted(row[0]), *map(text, row[1:])] for row in rows])


def _trends(report: Report) -> _Blocks:
    trends, notes = measures.trends(report, _MOST_TRENDS)
    cycles = len(report.period.cycles)
    rows: Grid = [
        ("Measure", "Baseline", "Newest", "Period", "Cycles outside the usual range", "Trend")
    ]
    for trend in trends:
        unusual = f"{trend.series.unusual:,} of {cycles:,}" if report.grants else "–"
        figures = trend.baseline, trend.newest, trend.mean, unusual
        rows.append((capitalised(trend.name), *figures, _spark(trend.series)))
    yield "## Trends"
    yield _grid(rows if cycles > 2 else [row[:3] for row in rows])  # two cycles make no trend
    yield _paragraph(notes)


def _spark(series: Series) -> str:
    """Scaled to hold the band too, so that noise looks flat."""
    values = binned(series.value, _SPARK_WIDTH)
    reach = np.concatenate([values, series.golden - series.margin, series.golden + series.margin])
    low, high = np.nanmin(reach), np.nanmax(reach)
    return _bars((values - low) / (high - low or 1))


def _bars(shares: Floats) -> str:
    steps = np.round(shares * (len(_BARS) - 1))
    return "".join("·" if np.isnan(step) else _BARS[int(step)] for step in steps)


def _appendix(report: Report) -> _Blocks:
    yield f"## {appendix.TITLE}"
    yield _bullets(appendix.notes(report))
    rows: Grid = [("Signature", "Log-wealth against threshold", "Peak", "From 0 to threshold")]
    for path in appendix.trajectories(report):
        shares = np.clip(binned(path.log_wealth / path.threshold, _SPARK_WIDTH), 0, 1)
        newest, peak = map(appendix.process, (path.latest, path.peak))
        name = path.latest.signature
        rows.append((name, newest, "the same" if peak == newest else peak, _bars(shares)))
    if rows[1:]:
        yield from (_grid(rows), appendix.READING_WEALTH)
