"""Calls that two layers traced side by side, such as a framework and the client that it uses."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from dedrift.importers.traces.containers import Span
from dedrift.importers.traces.conventions import first, inputs
from dedrift.importers.traces.counts import counts
from dedrift.records.questions import question

Address = tuple[str, str]  # a span's trace and id


class _Seen(NamedTuple):
    """As little of a model's span as tells whether another is of the same call."""

    start: float
    end: float
    layer: str  # the first word of its name
    address: Address
    parent: Address
    response_id: Any
    tokens: tuple[float | None, ...]
    failed: bool
    asked: int | None  # a hash of the question, if it failed


class Layers:
    """A layer that does not know of the one around it may even begin a trace of its own."""

    def __init__(self) -> None:
        self._calls: list[_Seen] = []

    def add(self, span: Span) -> None:
        used = counts([span])
        asked = next(filter(None, map(question, inputs(span))), None) if span.error else None
        seen = _Seen(
            span.start,
            span.end,
            layer=span.name.partition(" ")[0],
            address=(span.trace, span.id),
            parent=(span.trace, span.parent),
            response_id=first([span], "response_id"),
            tokens=(used.get("tokens_in"), used.get("tokens_out")),
            failed=bool(span.error),
            asked=hash(str(asked)) if asked else None,
        )
        self._calls.append(seen)

    def pairs(self) -> Iterator[tuple[Address, Address]]:
        """Each inner span, and the one that should have been its parent."""
        addresses = {call.address for call in self._calls}
        parents = {call.parent for call in self._calls}
        going: list[_Seen] = []
        for call in sorted(self._calls, key=lambda call: (call.start, -call.end)):
            going = [other for other in going if other.end > call.start]
            around = (other for other in reversed(going) if _is_around(other, call))
            if call.parent not in addresses and (outer := next(around, None)):
                going.remove(outer)
                yield call.address, outer.address
            if call.address not in parents:
                going.append(call)


def _is_around(outer: _Seen, inner: _Seen) -> bool:
    """Calls that one layer makes at the same time are several, however alike they are."""
    if outer.layer == inner.layer or outer.end < inner.end or outer.parent == inner.address:
        return False
    if outer.failed or inner.failed:
        alike = outer.asked == inner.asked or None in (outer.asked, inner.asked)
        return outer.failed and inner.failed and alike
    if outer.response_id and inner.response_id:
        return bool(outer.response_id == inner.response_id)
    return any(outer.tokens) and outer.tokens == inner.tokens
