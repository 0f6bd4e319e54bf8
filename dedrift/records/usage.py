"""What a reply counts beside its text: tokens, cost and sources, in each provider's words."""

from collections.abc import Mapping, Sequence
from typing import Any

from dedrift.records.spelling import every

COUNTS = (
    *("tokens_in", "tokens_out", "tokens_cached", "tokens_apart", "tokens_reasoning"),
    *("cost", "sources"),
)
SOURCE_LISTS = ("sources", "citations", "source_documents")  # as a service names them

_USAGE = ("usage", "usage_metadata", "token_usage", "usage.tokens", "meta.tokens")
_INPUT = ("tokens_in", "prompt_tokens", "input_tokens", "prompt_token_count", "prompt_eval_count")
_OUTPUT = (
    "tokens_out",
    "completion_tokens",
    "output_tokens",
    "candidates_token_count",
    "eval_count",
)
# Anthropic and Bedrock leave these out of `input_tokens`.
_READ_APART = ("cache_read_input_tokens",)
_WRITTEN_APART = ("cache_creation_input_tokens", "cache_write_input_tokens")
_CACHED = (
    "tokens_cached",
    *_READ_APART,
    *("prompt_tokens_details.cached_tokens", "input_tokens_details.cached_tokens"),  # OpenAI
    "cached_content_token_count",  # Gemini
    "input_token_details.cache_read",  # LangChain
    "prompt_cache_hit_tokens",  # DeepSeek
    "cached_tokens",  # Cohere
    "cache_read_tokens",  # pydantic-ai
    *("input_token_details.cache_read_tokens", "cached_input_tokens"),  # Vercel's SDK
)
_THOUGHTS = "thoughts_token_count"  # Gemini leaves these out of its output
_REASONING = (
    "tokens_reasoning",
    *("completion_tokens_details.reasoning_tokens", "output_tokens_details.reasoning_tokens"),
    "output_tokens_details.thinking_tokens",  # Anthropic
    "output_token_details.reasoning",  # LangChain
    *("output_token_details.reasoning_tokens", "reasoning_tokens", _THOUGHTS),
)
_COST = ("cost", "cost.total_cost", "total_cost", "estimated_cost")
_SOURCES = (
    *SOURCE_LISTS,
    "annotations",  # OpenAI
    "search_results",  # Perplexity
    "context.citations",  # Azure
    "grounding_metadata.grounding_chunks",  # Gemini, as are the next
    *("citation_metadata.citations", "citation_metadata.citation_sources"),
)


def read_counts(holders: list[dict[str, Any]], parts: Sequence[Any] = ()) -> dict[str, Any]:
    """The `COUNTS` that the objects around a message give, and the `parts` of its text.

    >>> read_counts([{"usage": {"input_tokens": 7, "cache_read_input_tokens": 90}}])
    {'tokens_in': 97, 'tokens_apart': 90, 'tokens_cached': 90}
    """
    reports = [*holders, *every(holders, dict, *_USAGE)]
    counts = {
        **_prompt(reports),
        **_completion(reports),
        "cost": _number(reports, *_COST),
        "sources": max(_sources(holders), sum(_sources([part]) for part in parts)) or None,
    }
    return {field: count for field, count in counts.items() if count is not None}


def summed(turns: Sequence[Mapping[str, Any]], fields: Sequence[str] = COUNTS) -> dict[str, Any]:
    """The totals of those fields that any turn has."""
    counts = {field: [turn[field] for turn in turns if field in turn] for field in fields}
    return {field: round(sum(each), 12) for field, each in counts.items() if each}


def _is_count(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < 1e12


def _prompt(reports: list[dict[str, Any]]) -> dict[str, float | None]:
    cached = _number(reports, *_CACHED)
    if cached is None and _number(reports, *_WRITTEN_APART) is not None:
        cached = 0
    for report in reports:
        if (stated := _number([report], *_INPUT)) is not None:
            apart = _left_out(report, stated)
            whole = stated + apart
            return {"tokens_in": whole, "tokens_apart": apart or None, "tokens_cached": cached}
    return {"tokens_cached": cached}


def _left_out(report: dict[str, Any], stated: float) -> float:
    """Gateways and frameworks repeat Anthropic's names beside a count that is whole already."""
    apart = sum(_number([report], *names) or 0 for names in (_READ_APART, _WRITTEN_APART))
    if not 0 < apart <= stated:
        return apart
    adds_up = _number([report], "total_tokens") == stated + (_number([report], *_OUTPUT) or 0)
    return 0 if adds_up or _number([report], "input_tokens") is None else apart


def _completion(reports: list[dict[str, Any]]) -> dict[str, float | None]:
    made, reasoning = _number(reports, *_OUTPUT), _number(reports, *_REASONING)
    if reasoning:
        parts = (_number(reports, *_INPUT) or 0) + (made or 0) + reasoning
        if _number(reports, _THOUGHTS) or _number(reports, "total_tokens") == parts:  # as at xAI
            made = (made or 0) + reasoning
    return {"tokens_out": made, "tokens_reasoning": reasoning}


def _sources(holders: Sequence[Any]) -> int:
    """The longest list, since one reply may give its sources in two forms."""
    return max(map(len, every(holders, list, *_SOURCES)), default=0)


def _number(holders: list[dict[str, Any]], *paths: str) -> float | None:
    return next(filter(_is_count, every(holders, (int, float), *paths)), None)
