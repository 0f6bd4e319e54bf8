"""From a mapping with the record format's field names to the record that is stored."""

import json
from collections.abc import Mapping
from typing import Any, cast

from dedrift.records import chat, fields
from dedrift.records.plain import dig, members, plain, whole
from dedrift.records.record import FIELD_ORDER, Record
from dedrift.tabular.values import Numbers

_ANSWER = frozenset(["text", "structured"])
_REQUIRED = ("cycle_id", "canary_id")


class FieldError(ValueError):
    def __init__(self, field: str, problem: str) -> None:
        super().__init__(f"{field}: {problem}")
        self.field = field
        self.problem = problem


class Converter:
    """Makes the records of one file, which spells its numbers and dates in one way."""

    def __init__(self, delimiter: str | None = None, date_format: str | None = None) -> None:
        self._readers = fields.readers(Numbers(delimiter), date_format)

    def record(self, raw: Mapping[str, Any]) -> Record:
        found: dict[str, Any] = {}
        self._add(raw, found)
        for field in _REQUIRED:
            if field not in found:
                raise FieldError(field, "a value is required")
        if "error" in found:
            found["errors"] = list(dict.fromkeys(found["error"] + found.get("errors", [])))
        if "latency_s" in found:
            milliseconds = whole(round(found["latency_s"] * 1000.0, 6))
            self._add({"latency_ms": milliseconds}, found)
        # What a row says itself outranks what its other fields imply.
        for field, implications in _IMPLYING:
            if field in found:
                try:
                    if implied := implications(found):
                        self._add(implied, found)
                except ValueError as error:
                    raise FieldError(field, str(error)) from None
        return cast(Record, {field: found[field] for field in FIELD_ORDER if field in found})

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


def to_record(raw: Mapping[str, Any]) -> Record:
    """The canonical record. Unknown fields are ignored; a bad one is named in a ValueError."""
    return Converter().record(raw)


def _from_output(found: dict[str, Any]) -> dict[str, Any] | None:
    """Reduces the output to `text` and `structured`, and gives what else it held."""
    output = found["output"]
    if len(output) == 1 and output.__class__ is dict and output.get("text").__class__ is str:
        return None
    if isinstance(output, dict) and not _ANSWER.isdisjoint(output):
        text, structured = output.get("text"), output.get("structured")
        answer = {} if text is None else {"text": text if isinstance(text, str) else _json(text)}
        found["output"] = answer if structured is None else answer | {"structured": structured}
        if not found["output"]:
            del found["output"]
        if output.keys() <= _ANSWER:
            return None
        signals = {key: output.get(key) for key in ("tool_calls", "finish_reason")}
        return signals | {"refusal": True if output.get("refusal") else None}
    reply = chat.read_reply(output)
    itself = {"text": _json(output), "structured": output}
    found["output"] = reply["output"] if reply else plain(itself)
    if reply and "messages" in found and not reply["tool_calls"]:
        del reply["tool_calls"]  # the transcript knows of earlier turns
    return reply


def _from_messages(found: dict[str, Any]) -> dict[str, Any]:
    return chat.read_transcript(found["messages"])


def _from_input(found: dict[str, Any]) -> dict[str, Any] | None:
    if not (metadata := members(found["input"], "metadata")):
        return None
    expected = dig(metadata, "_dedrift", "expected")  # as version 0.5.0 keeps it
    return {"family": metadata.get("family"), "expect": {"fields": expected} if expected else None}


def _from_config(found: dict[str, Any]) -> dict[str, Any] | None:
    model = found["config"].get("model")
    return {"model": model} if isinstance(model, str) and "model" not in found else None


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


_IMPLYING = (
    ("output", _from_output),
    ("messages", _from_messages),
    ("input", _from_input),
    ("config", _from_config),
)
