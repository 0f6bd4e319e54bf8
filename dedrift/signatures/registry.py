"""Every signature, by name. To add one, write its entry in a file of its own and list it here."""

from functools import partial
from typing import Any

import numpy as np

from dedrift.signatures import (
    blank,
    formats,
    gibberish,
    lengths,
    loop,
    prompt,
    semantic,
    slow_call,
    tools,
    verdicts,
)
from dedrift.signatures.answer import Call
from dedrift.signatures.signature import TEXT, TOOLS, Measure, Signature, Unit
from dedrift.signatures.traits.trait import ANY_TOOL, TOOL, Trait
from dedrift.stats.arrays import Floats

METRIC = "metrics."
_CUT_OFF = frozenset(
    ("length", "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded")
)


def _recorded(field: str) -> Measure:
    def measure(call: Call) -> Any:
        return call.record.get(field)

    return measure


def _truncated(call: Call) -> bool | None:
    reason = call.record.get("finish_reason")
    return reason.lower() in _CUT_OFF if reason else None


def _output_chars(call: Call) -> int | None:
    return len(call.answer.text) if call.answer else None


def _tool_call_count(call: Call) -> int | None:
    return len(call.tools) if call.answer or "tool_calls" in call.record else None


_verdict = partial(Signature, unit="rate", shares=3, worse="down", failure=True)
_ENTRIES = (
    Signature(
        "refusal",
        "rate",
        lambda call: call.refused,
        rank=2,
        shares=3,
        label="the share of answers that refuse",
    ),
    _verdict(
        "format_valid",
        measure=verdicts.format_valid,
        ruler=formats.held_to_json,
        rank=4,
        label="the share of answers in valid JSON",
    ),
    _verdict(
        "schema_ok",
        measure=verdicts.schema_ok,
        rank=3,
        label="the share of answers that fit their schema",
    ),
    # A failed call is never measured: the extractor marks it.
    _verdict(
        "had_error",
        measure=lambda call: False,
        rank=0,
        worse="up",
        operational=True,
        label="the share of calls that fail",
    ),
    _verdict("passed", measure=verdicts.passed, rank=1, shares=9, label="the pass rate"),
    Signature(
        "truncated",
        "rate",
        _truncated,
        rank=6,
        worse="up",
        failure=True,
        label="the share of answers that are cut off",
    ),
    Signature(
        "output_chars",
        "length",
        _output_chars,
        ruler=partial(lengths.cached_length, "output_chars"),
        theme=TEXT,
        rank=10,
        shares=3,
        label="the length of answers in characters",
    ),
    Signature(
        "tokens_out",
        "length",
        _recorded("tokens_out"),
        ruler=partial(lengths.cached_length, "tokens_out"),
        theme=TEXT,
        rank=11,
        worse="up",
        label="the number of output tokens",
    ),
    Signature(
        "latency_ms",
        "latency",
        _recorded("latency_ms"),
        rank=8,
        worse="up",
        operational=True,
        label="the response time",
    ),
    Signature(
        "tool_call_count", "count", _tool_call_count, theme=TOOLS, label="the number of tool calls"
    ),
    Signature("steps", "count", _recorded("steps"), theme=TOOLS, label="the number of turns taken"),
    Signature(
        "retries",
        "count",
        _recorded("retries"),
        worse="up",
        operational=True,
        label="the number of repeated attempts",
    ),
    semantic.SEMANTIC,
    tools.TOOL_SEQUENCE,
    Signature(
        "tokens_in",
        "length",
        _recorded("tokens_in"),
        note=prompt.note,
        ruler=prompt.as_first_counted,
        label="the number of input tokens",
        theme=TEXT,
        rank=9,
        worse="up",
    ),
    blank.BLANK,
    loop.LOOP,
    gibberish.GIBBERISH,
    semantic.OFF_TOPIC,
    semantic.SUITE_WORDING,
    slow_call.SLOW_CALL,
    Signature(
        "tokens_cached",
        "length",
        _recorded("tokens_cached"),
        label="the number of input tokens that are read from the cache",
        rank=9,
        worse="down",
        only="down",
        operational=True,
    ),
    Signature(
        "tokens_reasoning",
        "length",
        _recorded("tokens_reasoning"),
        label="the number of reasoning tokens",
        theme=TEXT,
        rank=11,
        worse="up",
    ),
    Signature(
        "cost",
        "cost",
        _recorded("cost"),
        label="the cost of a call",
        theme=TEXT,
        rank=11,
        worse="up",
        only="up",
    ),
)
SIGNATURES = {entry.name: entry for entry in _ENTRIES}
_of_traits = partial(Signature, unit="rate", theme=TEXT)
_TRAIT_ENTRIES = (
    _of_traits("fields", label="a field", theme="", rank=3, shares=4),
    _of_traits("reply", label="the reply", theme="", rank=3),
    _of_traits(
        "template_token", label="the share of answers with a template's token", theme="", rank=3
    ),
    _of_traits("stray_script", label="the share of answers with stray characters", rank=3),
    _of_traits(ANY_TOOL, label="the use of a tool", theme=TOOLS, rank=5),
    _of_traits("arguments", label="a tool's argument", theme=TOOLS, rank=5, shares=2),
    _of_traits("words", label="the wording", rank=7, shares=3),
    _of_traits("layout", label="the layout", rank=8, shares=3),
)
OF_TRAITS = {entry.name: entry for entry in _TRAIT_ENTRIES}
"""The signatures that stand for many traits each, and have no value of their own."""


def entry_of(name: str, trait: str = "") -> Signature:
    """Each tool and each of the user's metrics is a signature too."""
    if trait:
        rule = Trait.of(trait).entry
        return entry_of(name)._replace(worse=rule.worse, failure=rule.failure, only=rule.only)
    if name.startswith(TOOL):
        return OF_TRAITS[ANY_TOOL]._replace(
            name=name, label=f"the use of {name.removeprefix(TOOL)}"
        )
    if name.startswith(METRIC):
        return Signature(name, "metric", label=f"the metric {name.removeprefix(METRIC)}", rank=7)
    return SIGNATURES.get(name) or OF_TRAITS[name]


def is_relative(name: str) -> bool:
    """Whether it is measured against the baseline, so that a frame need not hold it."""
    entry = entry_of(name)
    return entry.ruler is not None and entry.unit != "length"


def unit_of(name: str) -> Unit:
    return entry_of(name).unit


def theme_of(name: str) -> str:
    return entry_of(name).theme or name


def is_logarithmic(name: str) -> bool:
    """Whether it changes by factors, so that its typical value is a geometric mean."""
    return unit_of(name) in ("length", "latency")


def to_scale(name: str, values: Floats) -> Floats:
    """Plain values on the scale where they are averaged."""
    return np.log1p(values) if is_logarithmic(name) else values


def to_plain(name: str, values: Floats) -> Floats:
    return np.expm1(values) if is_logarithmic(name) else values
