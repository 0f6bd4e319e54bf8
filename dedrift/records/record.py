"""One call to the agent, in the form that is stored and exported."""

from collections.abc import Iterable
from typing import Any

from typing_extensions import Required, TypedDict


class ToolCall(TypedDict, total=False):
    name: Required[str]
    arguments: Any  # an object, or the string that the model wrote, which may be broken JSON
    args_schema_ok: bool


class Output(TypedDict, total=False):
    text: str
    structured: Any


class Judgement(TypedDict, total=False):
    passed: bool  # missing if the judge failed
    reason: str
    error: str
    judge: str  # who judged: a name, and a hash of its settings or its code


class Record(TypedDict, total=False):
    """Plain JSON data. A value that is missing has no key: never None, zero or NaN."""

    cycle_id: Required[str]
    canary_id: Required[str]
    family: str
    repetition: int | str
    id: str
    ts: float  # seconds since 1970, rounded to the microsecond
    input: Any  # text, a list of chat messages, or an object, as given
    output: Output
    messages: list[Any]  # the whole transcript, kept beside what was read from it
    tool_calls: list[ToolCall]
    errors: list[str]  # present only when the call failed
    latency_ms: float
    tokens_in: float  # the whole prompt, cached or not
    tokens_out: float  # reasoning included
    tokens_cached: float  # of `tokens_in`, those that were read from the provider's cache
    tokens_apart: float  # of `tokens_in`, those that the provider's own input count leaves out
    tokens_reasoning: float
    cost: float  # of the call, as reported
    sources: float  # how many the reply cites beside its text
    steps: float
    retries: float
    finish_reason: str
    passed: bool
    refusal: bool
    format_valid: bool
    metrics: dict[str, float]
    model: str
    config: dict[str, Any]
    expect: dict[str, Any]  # the canary's expectation at the time of the call
    judgements: dict[str, Judgement]  # by the key of `expect` that asked: rubric or python
    critical: bool  # present only when true
    replayed: bool  # present only when a cache said that it gave the answer
    suite_fingerprint: str  # of the whole suite that the call belonged to


FIELD_ORDER = tuple(Record.__annotations__)


def by_canary(records: Iterable[Record]) -> dict[str, list[Record]]:
    groups: dict[str, list[Record]] = {}
    for record in records:
        groups.setdefault(record["canary_id"], []).append(record)
    return groups
