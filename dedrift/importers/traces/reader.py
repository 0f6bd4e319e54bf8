"""The runs in a file of spans, in the order in which they began."""

import math
from collections.abc import Iterable, Iterator
from tempfile import TemporaryFile

from dedrift.errors import DedriftError
from dedrift.importers.shelf import Shelf
from dedrift.importers.traces import cuts, tree
from dedrift.importers.traces.containers import Span
from dedrift.importers.traces.conventions import kind, label
from dedrift.importers.traces.layers import Address, Layers
from dedrift.importers.traces.runs import Run

MOST_SPANS = 20_000  # of one trace, which is held in memory


def read_runs(spans: Iterable[Span], name: str) -> Iterator[Run]:
    """A trace's spans may lie anywhere in the file, so all are put aside first."""
    with TemporaryFile() as file:
        shelf, survey = Shelf(file), _Survey(name)
        for span in spans:
            survey.add(span)
            shelf.put(span.trace, span)
        outer = dict(survey.layers.pairs())
        entries = {survey.roots.get(trace) for trace in survey.of_agents}
        for trace in sorted(survey.starts, key=survey.starts.__getitem__):
            held = list(_nested(shelf.take(trace), outer))
            if trace in survey.of_agents:
                yield from map(Run, tree.runs(cuts.marked(held)))
            else:
                roots = (span for span in held if _failed_early(span, entries))
                yield from (Run([tree.Node(root, "step", None, root)]) for root in roots)


class _Survey:
    def __init__(self, name: str) -> None:
        self._name = name
        self._sizes: dict[str, int] = {}
        self.starts: dict[str, float] = {}
        self.roots: dict[str, str] = {}  # the name of each trace's first span
        self.of_agents: set[str] = set()  # the traces that hold a model, a tool or an agent
        self.layers = Layers()

    def add(self, span: Span) -> None:
        trace = span.trace
        self._sizes[trace] = self._sizes.get(trace, 0) + 1
        if self._sizes[trace] > MOST_SPANS:
            raise DedriftError(
                f"{self._name}: trace {trace} is past the limit of {MOST_SPANS:,} spans. Start a"
                " new trace for each run of the agent."
            )
        self.starts[trace] = min(self.starts.get(trace, math.inf), span.start or math.inf)
        if not span.parent:
            self.roots[trace] = span.name
        if (found := kind(span)) not in ("", "aside"):
            self.of_agents.add(trace)
        if found == "model":
            self.layers.add(span)


def _nested(spans: list[Span], outer: dict[Address, Address]) -> Iterator[Span]:
    """Puts a call's inner span under its outer one, or leaves it to that one's trace."""
    for span in spans:
        trace, parent = outer.get((span.trace, span.id), (span.trace, span.parent))
        if trace == span.trace:
            yield span._replace(parent=parent)


def _failed_early(span: Span, entries: set[str | None]) -> bool:
    """A request to the agent that failed before any model was called. `POST` may be any request."""
    is_entry = not span.parent and span.name in entries and not span.name.isupper()
    return bool(span.error and (is_entry or label(span.attributes, "canary_id")))
