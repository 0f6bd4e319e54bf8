"""The tokens and the cost of one call of a model."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from dedrift.importers.traces.containers import Span
from dedrift.importers.traces.conventions import first, values
from dedrift.records.plain import members
from dedrift.records.questions import decoded
from dedrift.records.replies import Fields
from dedrift.records.usage import COUNTS, read_counts

_USAGE = (
    *("prompt_tokens", "completion_tokens", "total_tokens", "reasoning_tokens"),
    *("cache_read_input_tokens", "cache_creation_input_tokens", "cost"),
)
# Langfuse divides tokens into parts that do not overlap, and names each after its side.
_LANGFUSE_PARTS = {
    "tokens_in": re.compile(r"(?!.*(priority|Cost)).*input").match,
    "tokens_out": re.compile(r"(?!.*(priority|Cost)).*output").match,
    "tokens_cached": re.compile(r"cache_read|cached_tokens|input_cached").search,
    "tokens_reasoning": re.compile(r"reasoning").search,
}


def counts(layers: Sequence[Span], replies: Sequence[Fields] = ()) -> Fields:
    """What the spans state, and where they are silent, what the provider's own reply does."""
    stated = [report for span in layers for report in (_from_langfuse(span), _from_names(span))]
    if by_provider := members(decoded(first(layers, "by_provider"))):
        replies = [*replies, read_counts(list(map(members, by_provider.values())))]
    found = _merged([*stated, *({**reply, "tokens_apart": None} for reply in replies)])
    for reply in replies:  # a tracer may pass on a count that leaves the cache out
        apart = reply.get("tokens_apart")
        if apart and found["tokens_in"] == reply["tokens_in"] - apart:
            return found | {"tokens_in": reply["tokens_in"], "tokens_apart": apart}
    return found


def _merged(reports: list[Fields]) -> Fields:
    """The first of each count. What is apart belongs to the `tokens_in` that it came with."""
    found: Fields = {}
    for report in reports:
        given = {field: report[field] for field in COUNTS if report.get(field) is not None}
        if "tokens_in" in found:
            given.pop("tokens_apart", None)
        found = given | found
    return found


def _from_names(span: Span) -> Fields:
    usage = {name: _number(first([span], name)) for name in _USAGE}
    if parts := [_number(part) or 0 for part in values(span, "cost_part")]:
        usage["cost"] = usage["cost"] or sum(parts)
    return read_counts([usage]) if any(count is not None for count in usage.values()) else {}


def _from_langfuse(span: Span) -> Fields:
    """Its SDK may also pass on the provider's usage as it came."""
    usage, costs = (members(decoded(first([span], thing))) for thing in ("usage", "costs"))
    found = read_counts([usage]) | {"tokens_apart": None} if usage else {}
    for field, is_part in _LANGFUSE_PARTS.items():
        parts = [_number(count) for key, count in usage.items() if is_part(key)]
        if "prompt_tokens" not in usage and any(part is not None for part in parts):
            found[field] = sum(filter(None, parts))
    cost = _number(costs.get("total")) or sum(filter(None, map(_number, costs.values())))
    return found | {"cost": cost or None}  # it writes 0 where it knows no price


def _number(value: Any) -> float | None:
    """Some backends keep every attribute as text."""
    with suppress(ValueError, TypeError, OverflowError):
        return number if 0 <= (number := float(value)) < math.inf else None
    return None
