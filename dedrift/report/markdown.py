"""The report as GitHub-flavoured Markdown."""

import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from dedrift.report import details, incidents, measures, summary
from dedrift.report.parts import Grid, Note, binned, capitalised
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
_MOST_WEALTH = 3
_ANSWER_CHARS = 300
_SPARK_WIDTH = 14
_BARS = "▁▂▃▄▅▆▇█"

# Markdown's own syntax, and what GitHub makes of the parsed text: mentions, issue references, math,
# emoji and bare links. Backslashes do not stop those, and a code span stops them all.
_ACTIVE = re.compile(r"[\\`*~\[\]<>&|$@#]|(?<![^\W_])_|_(?![^\W_])|://|www\.|:[\w+-]+:|GH-\d", re.I)

_Blocks = Iterator[str]


def markdown(report: Report) -> str:
    blocks = [
        f"# Drift report: {text(report.chosen.project)}",
        f"**{text(summary.headline(report))}**",
        _bullets([Note(f"Period: {summary.scope(report)}"), *summary.verdict_notes(report)]),
    ]
    if report.period.cycles:
        for section in _incidents, _canaries, _timeline, _availability, _trends:
            blocks += section(report)
        blocks += ["## Coverage", _bullets(summary.coverage(report)), *_details(report)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def text(plain: str) -> str:
    """Text that stays text anywhere but at the start of a line."""
    words = printable(plain).split()
    return " ".join(code(word) if _ACTIVE.search(word) else word for word in words)


def code(plain: str) -> str:
    fence = "`" * (1 + max(map(len, re.findall("`+", plain)), default=0))
    padding = " " if "`" in plain else ""
    return f"{fence}{padding}{plain}{padding}{fence}"


def _quoted(answer: str) -> str:
    lines = (" ".join(line.split()) for line in answer.split("\n"))
    return code(printable(" ⏎ ".join(filter(None, lines))) or " ")


def _sentence(note: Note) -> str:
    return f"{text(note.text)} {note.step}".strip()


def _bullets(notes: Iterable[Note]) -> str:
    return "\n".join(f"- {_sentence(note)}" for note in notes)


def _paragraph(notes: Iterable[Note]) -> str:
    return " ".join(map(_sentence, notes))


def table(head: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """From cells that are already Markdown. A pipe ends a cell even inside a code span."""
    lines = (head, ["---"] * len(head), *rows) if rows else ()
    return "\n".join("| " + " | ".join(c.replace("|", r"\|") for c in row) + " |" for row in lines)


def _grid(grid: Grid) -> str:
    return table(grid.head, [[text(cell) for cell in row] for row in grid.rows])


def example(shown: Example) -> str:
    quotes = filter(None, (shown.before, shown.after, *shown.remarks))
    lines = [f"- On {text(shown.canary)}, {text(shown.change)}."]
    lines += [f"  - Question: {_quoted(shown.question)}"] if shown.question else []
    lines += [f"  - {quote.title}: {_quoted(quote.text)}" for quote in quotes]
    marked = [
        f"{finding}{_quoted(piece)}{finding}"
        for quote, finding in ((shown.before, "~~"), (shown.after, "**"))
        for piece, differs in (quote.pieces if quote else ())
        if differs and piece.strip()
    ]
    return "\n".join([*lines, *([f"  - Difference: {' '.join(marked)}"] if marked else [])])


def _incidents(report: Report) -> _Blocks:
    if report.cases:
        yield "## Incidents"
    shown = report.cases[: _MOST_DETAILED + _MOST_BRIEF]
    told = [incidents.told(case, _ANSWER_CHARS) for case in shown]
    for one in told[:_MOST_DETAILED]:
        yield f"### {one.title}: {one.state}"
        yield text(one.headline)
        yield _paragraph(one.steps)
        examples = one.examples[: None if one is told[0] else 1]
        yield "\n".join([*map(example, examples), _bullets(one.notes)])
    if brief := told[_MOST_DETAILED:]:
        yield "### Other incidents"
        notes = [Note(f"{one.title}, {one.state}: {one.headline} {one.decisions}") for one in brief]
        yield _bullets(notes + incidents.left_out(report, len(shown)))


def _canaries(report: Report) -> _Blocks:
    grid, notes = measures.canaries(report, _MOST_CANARIES)
    rows = [
        [_bars(canary.trend) if title == "Trend" else text(cell) for title, cell in cells]
        for canary, row in zip(report.canaries, grid.rows, strict=False)
        for cells in [zip(grid.head, row, strict=True)]
    ]
    yield from ("## Canaries", table(grid.head, rows), _paragraph(notes))


def _timeline(report: Report) -> _Blocks:
    found = timeline(report, _MOST_EVENTS_OF_A_KIND)
    yield "## Timeline"
    timed = any(entry.when != entry.cycle for entry in found.entries)
    rows = [(e.when, e.cycle, e.kind, e.text)[not timed :] for e in found.entries]
    yield _grid(Grid(("When (UTC)", "Cycle", "Event", "Detail")[not timed :], rows))
    yield found.left_out if rows else "Nothing to note."


def _availability(report: Report) -> _Blocks:
    yield "## Availability"
    yield _paragraph(measures.availability(report, _MOST_CAUSES))
    causes = measures.causes(report, _MOST_CAUSES)
    yield table(causes.head, [[_quoted(row[0]), *map(text, row[1:])] for row in causes.rows])


def _trends(report: Report) -> _Blocks:
    trends, notes = measures.trends(report, _MOST_TRENDS)
    cycles, rows = len(report.period.cycles), []
    columns = 6 if cycles > 2 else 3  # two cycles make no trend
    for trend in trends:
        outside = f"{trend.outside:,} of {cycles:,}" if report.grants else "–"
        cells = (
            capitalised(trend.name),
            trend.baseline,
            trend.newest,
            trend.mean,
            outside,
            _spark(trend.series),
        )
        rows.append(cells[:columns])
    head = "Measure", "Baseline", "Newest", "Period", "Cycles outside the usual range", "Trend"
    yield "## Trends"
    yield _grid(Grid(head[:columns], rows))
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


def _details(report: Report) -> _Blocks:
    yield "## Statistical details"
    yield _bullets([*details.guarantee(report), *details.notes(report)])
    rows: list[tuple[str, ...]] = []
    for path in report.wealth[:_MOST_WEALTH]:
        shares = np.clip(binned(path.log_wealth / path.threshold, _SPARK_WIDTH), 0, 1)
        newest, peak = map(details.process, (path.latest, path.peak))
        name = path.latest.signature
        rows.append((name, newest, "the same" if peak == newest else peak, _bars(shares)))
    head = "Signature", "Log-wealth against threshold", "Peak", "From 0 to threshold"
    yield _grid(Grid(head, rows))
    yield details.READING_WEALTH if rows else ""
