"""The registry of other tools' formats. A file that is none of them is read as plain rows."""

import io
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice

from dedrift.errors import DedriftError, did_you_mean
from dedrift.importers.inspect_ai import InspectLog
from dedrift.importers.lm_eval import LmEvalSamples
from dedrift.importers.promptfoo import PromptfooResults
from dedrift.importers.results import Outline, Results
from dedrift.importers.traces import Traces
from dedrift.tabular.json_stream import JsonStream
from dedrift.tabular.text import Text, begins_as_json

TOOLS: tuple[type[Results], ...] = (InspectLog, PromptfooResults, LmEvalSamples, Traces)
_PLAIN = ("records", "jsonl", "json", "csv")
_MOST_KEYS = 200_000


def recognised(stream: io.BufferedReader, mapped: Iterable[str]) -> type[Results] | None:
    """By its keys, in whatever order they come. The stream is left at its start."""
    if stream.peek(1).startswith(b"PK\x03\x04"):
        return InspectLog
    outline = _outline(stream) if begins_as_json(stream) else set()
    if ("canary_id",) in outline:
        return None
    by_hand = any(field.startswith(("output", "messages")) for field in mapped)
    tools = (tool for tool in TOOLS if tool.maps_output or not by_hand)
    return next((tool for tool in tools if tool.recognises(outline)), None)


def _outline(stream: io.BufferedReader) -> Outline:
    outline: Outline = set()
    start = stream.tell()
    with suppress(DedriftError, RecursionError):  # the file's reader will say what is wrong
        outline.update(islice(JsonStream(Text(stream, "")).outline(), _MOST_KEYS))
    stream.seek(start)
    return outline


def named(name: str) -> type[Results] | None:
    known = dict.fromkeys(_PLAIN) | {alias: tool for tool in TOOLS for alias in tool.names}
    if (spelled := name.lower().replace("_", "-")) not in known:
        choices = ", ".join([_PLAIN[0], *(tool.names[0] for tool in TOOLS)])
        raise DedriftError(
            f"There is no format {name!r}.{did_you_mean(spelled, known)} Choose from: {choices}."
        )
    return known[spelled]
