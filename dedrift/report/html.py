"""The report as one HTML file, with no script and nothing to fetch."""

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from dedrift.report import appendix, charts, incidents, measures, parts, summary, timeline
from dedrift.report.result import Report
from dedrift.text import printable

_MOST = {
    "incidents": 100,
    "events_of_a_kind": 100,
    "canaries": 2000,
    "canaries_unfolded": 25,
    "causes": 12,
    "trends": 15,
    "answer_chars": 600,
}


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
    environment.filters["prose"] = _prose
    modules = appendix, charts, incidents, measures, parts, summary, timeline
    words = {module.__name__.rpartition(".")[2]: module for module in modules}
    return environment.get_template("report.html").render(report=report, most=_MOST, **words)


def _visible(value: object) -> object:
    """Autoescape handles markup. This spells out control characters and lone surrogates."""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _prose(sentence: str) -> Markup:
    pieces = enumerate(parts.CODE.split(printable(sentence)))
    return Markup().join(Markup("<code>%s</code>") % text if n % 2 else text for n, text in pieces)
