"""The spans of one trace, divided into runs of an agent."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from dedrift.importers.traces import conventions
from dedrift.importers.traces.containers import Span
from dedrift.importers.traces.conventions import Kind


@dataclass(eq=False)
class Node:
    span: Span
    kind: Kind
    above: "Node | None"  # the nearest span of a model, a tool or an agent that holds it
    root: Span
    models: list["Node"] = field(default_factory=list)  # those that it holds, with none between
    top: "Node | None" = None  # the outermost of those that hold it

    @property
    def is_call(self) -> bool:
        return self.kind == "model" and not self.models

    @property
    def is_outer(self) -> bool:
        """Whether its input may be the user's, and its output the run's."""
        if self.kind == "tool" or self.is_call:
            return False
        above = self.above
        return not above or (self.kind == "agent" and not above.above and above.kind != "tool")

    def upwards(self) -> Iterator["Node"]:
        node: Node | None = self
        while node:
            yield node
            node = node.above

    def layers(self) -> list[Span]:
        """Its span, and those of the models' spans around it that hold no other call."""
        spans = [self.span]
        for inner, outer in pairwise(self.upwards()):
            if outer.models != [inner]:
                break
            spans.append(outer.span)
        return spans


def runs(spans: list[Span]) -> list[list[Node]]:
    nodes = sorted(_nodes(spans), key=lambda node: node.span.start)
    apart = all(_is_next_run(*pair) for pair in pairwise(n for n in nodes if n.above is None))
    by_top = defaultdict(list)
    for node in nodes:
        by_top[(node.top or node) if apart else None].append(node)
    return list(by_top.values())


def _is_next_run(one: Node, other: Node) -> bool:
    """A script that asks one agent several things in turn may put them all in one trace."""
    again = one.kind == other.kind == "agent" and one.span.name == other.span.name
    unrelated = one.root is not other.root and not (one.root.parent or other.root.parent)
    return (again or unrelated) and one.span.end <= other.span.start


def _nodes(spans: list[Span]) -> Iterator[Node]:
    """Each span that has a kind, once, and before those that it holds."""
    known = {span.id or str(number): span for number, span in enumerate(spans)}
    children = defaultdict(list)
    for span in known.values():
        children[span.parent if span.parent in known else None].append(span)
    waiting: list[tuple[Span, Node | None, Node | None, Span]]
    waiting = [(span, None, None, span) for span in reversed(children[None])]
    while waiting:
        span, above, model, root = waiting.pop()
        if (kind := conventions.kind(span)) == "aside":
            continue
        if kind:
            above = Node(span, kind, above, root, top=above and (above.top or above))
            if kind == "model" and model:
                model.models.append(above)
            if kind in ("model", "tool"):
                model = above if kind == "model" else None
            yield above
        waiting += [(child, above, model, root) for child in reversed(children.pop(span.id, []))]
