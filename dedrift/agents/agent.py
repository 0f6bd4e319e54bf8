"""What the runner needs of an agent, and the simplest one: a Python function, sync or async."""

import json
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

from dedrift.records import replies
from dedrift.records.failures import CallError, is_blocked
from dedrift.records.plain import plain
from dedrift.records.reading import Converter, asks_json, is_answer
from dedrift.records.replies import Fields
from dedrift.records.usage import COUNTS, SOURCE_LISTS, read_counts
from dedrift.text import listed

MAX_REPLY_BYTES = 2 << 20
_ANSWER_FIELDS = frozenset(
    ["text", "structured", "output", "messages", "tool_calls", "refusal", "error", "errors"]
)
_FIELDS = _ANSWER_FIELDS | {
    *("id", "latency_ms", "latency_s", "steps", "retries", *COUNTS),
    *("finish_reason", "passed", "format_valid", "metrics", "model", "config"),
}
_USAGE = ("usage", "usage_metadata", "usageMetadata", "token_usage")
_READ = _FIELDS.union(_USAGE, SOURCE_LISTS)


@dataclass(frozen=True)
class Prompt:
    """One request, in the forms that the ways to reach an agent take."""

    question: dict[str, Any]  # what a function or a command receives
    messages: list[Any]  # the conversation so far, as chat messages
    system: str | None = None
    expect: Mapping[str, Any] = field(default_factory=dict)
    session: str = field(default_factory=lambda: str(uuid.uuid4()))
    # By their place in `messages`: the agent's turns as they came, under the name of their API
    verbatim: Mapping[int, Any] = field(default_factory=dict)

    @property
    def preamble(self) -> list[Any]:
        return [{"role": "system", "content": self.system}] if self.system else []


class Agent(ABC):
    # A call that timed out is repeated only where it can have had no side effects.
    repeatable = False

    @abstractmethod
    def ask(self, prompt: Prompt) -> object:
        """One attempt, and its reply as it came. It may block, or be `async`."""

    def read(self, reply: Any, prompt: Prompt) -> Fields:
        return read_fields(reply, prompt.expect)

    def close(self) -> None:  # noqa: B027
        """Let go of whatever outlives a call."""


AgentFunction = Callable[[dict[str, Any]], object]


class FunctionAgent(Agent):
    def __init__(self, function: AgentFunction) -> None:
        self._function = function

    def ask(self, prompt: Prompt) -> object:
        return self._function(deepcopy(prompt.question))  # which it may change


def check_size(size: int, limit: int = MAX_REPLY_BYTES) -> None:
    if size > limit:
        raise CallError("too large", f"the reply is over the limit of {limit >> 20} MiB")


def from_text(text: str) -> object:
    """Printed or served JSON with an answer's fields is a record. Other text is the reply."""
    with suppress(ValueError, RecursionError):
        value = json.loads(text)
        if isinstance(value, dict) and not _ANSWER_FIELDS.isdisjoint(value):
            return value
    return text


def read_fields(reply: object, expect: Mapping[str, Any]) -> Fields:
    """A live reply, read as `log` would read it. One that holds no answer raises `CallError`.

    Beside the record's fields, it gives `notes` for the user, and the reader's extras.
    """
    converter = Converter()
    try:
        raw, ignored = _as_row(reply, asks_json(expect))
        fields, failure = converter.read(raw | {"expect": dict(expect)})
    except (ValueError, TypeError, RuntimeError) as error:
        raise CallError("bad reply", str(error)) from None
    if failure:
        raise failure
    if is_blocked(fields.get("finish_reason")):
        fields.setdefault("refusal", True)
    if not any(map(fields.get, ("output", "tool_calls", "refusal"))):
        detail = "the reply has no `text`, `structured` or `tool_calls`"
        raise CallError("no answer", detail + (f"; it has {listed(ignored)}" if ignored else ""))
    notes = converter.notes("Return the answer itself, or for a service set agent.answer")
    if ignored:
        notes.append(f"Ignored these fields of the agent's replies: {listed(ignored)}.")
    # An agent that ran its own tools reports them beside its answer, or in a transcript.
    said = any(fields.get("output", {}).values())
    stopped = fields.get("finish_reason") in ("tool_calls", "tool_use", "function_call")
    one_message = not raw.get("tool_calls") and "steps" not in fields
    calls = fields.get("tool_calls", [])
    pending = fields.get("pending", calls) if not said or stopped or one_message else []
    return fields | {"tool_calls": calls, "notes": notes, "pending": pending}


def _as_row(reply: object, wants_json: bool) -> tuple[Fields, list[str]]:
    """The reply under the names of a record's fields, and the keys that are no such name."""
    if reply is None or isinstance(reply, int | float | bytes):
        kind = "None" if reply is None else f"a value of type {type(reply).__name__}"
        raise CallError("no answer", f"the agent returned {kind}, not text or a dict with `text`")
    if not isinstance(reply, Mapping):
        return {"output": _plain(reply)}, []
    if not is_answer(reply) and not (reply.keys() <= _FIELDS and "output" not in reply):
        with suppress(ValueError, TypeError):  # a record may hold anything under the ignored keys
            whole = _plain(dict(reply))
            if _is_wrapped(whole, wants_json):
                return {key: whole.get(key) for key in ("passed", "config")} | {"output": whole}, []
    if wants_json and _ANSWER_FIELDS.isdisjoint(reply):
        return {"output": _plain(dict(reply))}, []
    given = {key: value for key, value in reply.items() if key in _READ and value is not None}
    # Of sources only the number matters, and a retriever's documents may not be JSON.
    sources = {key: given.pop(key) for key in SOURCE_LISTS if key in given}
    given = _plain(given) | sources
    raw = read_counts([given]) | given
    if output := {key: raw.pop(key) for key in ("text", "structured") if key in raw}:
        raw["output"] = output
    return raw, sorted(set(map(str, reply)) - _READ)


def _is_wrapped(reply: Any, wants_json: bool) -> bool:
    try:
        return replies.read_reply(reply, asks_json=wants_json) is not None
    except CallError:
        return True


def _plain(value: Any) -> Any:
    """As JSON data, so that pydantic models, dataclasses and numpy numbers may be returned."""
    text = json.dumps(value, default=_jsonable, ensure_ascii=False)
    check_size(len(text))
    return json.loads(text, parse_constant=lambda _: None)


def _jsonable(value: Any) -> Any:
    if isinstance(value, Iterator):
        raise TypeError("it holds a stream. Return the whole answer")
    return f"{type(value).__name__}: {value}" if isinstance(value, BaseException) else plain(value)
