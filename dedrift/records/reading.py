"""From a mapping with the record format's field names to the record that is stored."""

from collections.abc import Mapping
from typing import Any, cast

from dedrift.records import fields, replies
from dedrift.records.failures import CallError, from_finish_reason, from_message
from dedrift.records.plain import dig, items, plain, spelled, whole
from dedrift.records.record import Record
from dedrift.records.usage import read_counts
from dedrift.suite.expectation import JSON_KEYS
from dedrift.tabular.values import Numbers
from dedrift.text import listed, printable

_ANSWER = frozenset(["text", "structured"])
_REQUIRED = ("cycle_id", "canary_id")
_BLOCKED = {"finish_reason": "content_filter", "refusal": True}
_BATCH_IDS = frozenset(("custom_id", "recordId", "key", "request"))


class FieldError(ValueError):
    def __init__(self, field: str, problem: str) -> None:
        super().__init__(f"{field}: {problem}")
        self.field = field
        self.problem = problem


class Converter:
    """Makes the records of one file, which spells its numbers and dates in one way."""

    def __init__(self, delimiter: str | None = None, date_format: str | None = None) -> None:
        self._readers = fields.readers(Numbers(delimiter), date_format)
        self._unread_keys: list[str] = []

    def record(self, raw: Mapping[str, Any], row: dict[str, Any] | None = None) -> Record:
        """`row` is what `raw` was picked from. If it is a batch API's, its outcome counts."""
        found = self.read(raw, row)[0]
        for field in _REQUIRED:
            if field not in found:
                raise FieldError(field, "a value is required")
        for key in replies.EXTRAS:
            found.pop(key, None)
        return cast(Record, found)

    def read(
        self, raw: Mapping[str, Any], row: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], CallError | None]:
        """The fields that `raw` gives or implies, and how the call failed, if it did."""
        found: dict[str, Any] = {}
        self._add(raw, found)
        if "error" in found:
            found["errors"] = list(dict.fromkeys(found.pop("error") + found.get("errors", [])))
        if "latency_s" in found:
            milliseconds = whole(round(found.pop("latency_s") * 1000.0, 6))
            self._add({"latency_ms": milliseconds}, found)
        # What a row says itself outranks what its other fields imply.
        failure = None
        if row and not row.keys().isdisjoint(_BATCH_IDS):
            found["row"] = row
        for field, implications in _IMPLYING:
            if field in found:
                try:
                    if implied := implications(found):
                        if "tokens_in" in found:  # what is apart belongs to the count it came with
                            implied.pop("tokens_apart", None)
                        self._add(implied, found)
                        if "unread" in implied and not self._unread_keys:
                            self._unread_keys = implied["unread"]
                        for key in replies.EXTRAS:
                            if implied.get(key) is not None:
                                found[key] = implied[key]
                except CallError as error:
                    failure = failure or error
                except ValueError as error:
                    raise FieldError(field, str(error)) from None
        if failure is None and "errors" in found:
            failure = from_message("; ".join(found["errors"]))
            failure.transient = False  # the agent has given up, and may have acted
        if failure and failure.blame == "policy" and found.get("refusal", True):
            found.pop("errors", None)
            return _BLOCKED | {"tool_calls": []} | found, None
        if failure:
            found.setdefault("errors", [str(failure)])
        return found, failure

    def notes(self, advice: str = "Point at the answer with --map output=COLUMN.PATH") -> list[str]:
        """Warnings about the records so far."""
        if not self._unread_keys:
            return []
        keys = printable(listed(self._unread_keys, 8))
        return [
            f"Warning: replies of an unknown shape, with {keys}, seem to wrap the answer. Their"
            f" whole JSON is counted as the answer. {advice}."
        ]

    def _add(self, raw: Mapping[str, Any], found: dict[str, Any]) -> None:
        """Reads the fields that have no value yet."""
        readers = self._readers
        try:
            for field, value in raw.items():
                if value is not None and field in readers and field not in found:
                    value = readers[field](value)
                    if value is not None:
                        found[field] = value
        except ValueError as error:
            raise FieldError(field, str(error)) from None


def asks_json(expect: Mapping[str, Any]) -> bool:
    return not JSON_KEYS.isdisjoint(expect)


def is_answer(output: Any) -> bool:
    """Whether it is in the record's own form, whatever else it holds."""
    is_object = isinstance(output, Mapping)
    return is_object and (isinstance(output.get("text"), str) or "structured" in output)


def _from_row(found: dict[str, Any]) -> dict[str, Any] | None:
    try:
        reply = replies.read_batch_row(found.pop("row"))
    except CallError:
        found.pop("output", None)
        raise
    return reply and reply | {"output": reply["output"] or {"text": None}}


def _from_output(found: dict[str, Any]) -> dict[str, Any] | None:
    """Reduces the output to `text` and `structured`, and gives what else it held."""
    output = found["output"]
    if output.__class__ is dict and len(output) == 1 and output.get("text").__class__ is str:
        return None
    value = replies.unpacked(output)
    if isinstance(value, str):
        found["output"] = {"text": value}
        unread = replies.is_unread_envelope(value) and not asks_json(found.get("expect", {}))
        return {"unread": ["text that is not whole JSON"]} if unread else None
    del found["output"]
    if is_answer(output):
        return _from_answer(output)
    wants_json = asks_json(found.get("expect", {}))
    try:
        reply = replies.read_reply(output, asks_json=wants_json)
    except ValueError:
        if not isinstance(output, str):
            raise
        reply = None  # whatever an agent writes is an answer, and must not stop an import
    if reply is None and isinstance(output, dict):
        if not _ANSWER.isdisjoint(output):
            return _from_answer(output)
        reply = replies.read_reply(items(output, "messages"), asks_json=wants_json)  # LangGraph
    if reply is None:
        own = (
            {"text": output}
            if isinstance(output, str)
            else {"text": spelled(output), "structured": output}
        )
        found["output"] = plain(own)
        if wants_json or not replies.is_unread_envelope(value):
            return None
        return {"unread": list(value[0] if isinstance(value, list) else value)}
    if "messages" in found and not reply["tool_calls"]:
        del reply["tool_calls"]  # the transcript knows of earlier turns
    return reply


def _from_answer(output: dict[str, Any]) -> dict[str, Any]:
    text, structured = output.get("text"), output.get("structured")
    answer = {} if text is None else {"text": text if isinstance(text, str) else spelled(text)}
    answer |= {} if structured is None else {"structured": structured}
    signals = {key: output.get(key) for key in ("tool_calls", "finish_reason")}
    if not output.keys() <= _ANSWER:
        signals |= read_counts([output])
    return signals | {"output": answer or None, "refusal": True if output.get("refusal") else None}


def _from_messages(found: dict[str, Any]) -> dict[str, Any]:
    return replies.read_transcript(found["messages"])


def _from_finish_reason(found: dict[str, Any]) -> None:
    if "errors" not in found and (failure := from_finish_reason(found["finish_reason"])):
        raise failure


def _from_input(found: dict[str, Any]) -> dict[str, Any] | None:
    metadata = given.get("metadata") if isinstance(given := found["input"], dict) else None
    if not isinstance(metadata, dict):
        return None
    implied = {"family": metadata.get("family")}
    if "_dedrift" in metadata and (expected := dig(metadata, "_dedrift", "expected")):
        implied["expect"] = {"fields": expected}  # as version 0.5.0 keeps it
    return implied


def _from_config(found: dict[str, Any]) -> dict[str, Any] | None:
    model = found["config"].get("model")
    return {"model": model} if isinstance(model, str) and "model" not in found else None


_IMPLYING = (
    ("row", _from_row),
    ("output", _from_output),
    ("messages", _from_messages),
    ("finish_reason", _from_finish_reason),
    ("input", _from_input),
    ("config", _from_config),
)
