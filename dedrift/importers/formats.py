"""The registry of other tools' formats. A file that is none of them is read as plain rows."""

import codecs
from collections.abc import Iterable

from dedrift.errors import DedriftError, did_you_mean
from dedrift.importers.inspect_ai import InspectLog
from dedrift.importers.lm_eval import LmEvalSamples
from dedrift.importers.promptfoo import PromptfooResults
from dedrift.importers.results import Results
from dedrift.importers.traces import Traces

TOOLS: tuple[type[Results], ...] = (InspectLog, PromptfooResults, LmEvalSamples, Traces)
_PLAIN = ("records", "jsonl", "json", "csv")


def recognised(head: bytes, mapped: Iterable[str]) -> type[Results] | None:
    head = head.removeprefix(codecs.BOM_UTF8)
    by_hand = any(field.startswith(("output", "messages")) for field in mapped)
    tools = (tool for tool in TOOLS if tool.maps_output or not by_hand)
    return next((tool for tool in tools if tool.beginning.match(head)), None)


def named(name: str) -> type[Results] | None:
    known = dict.fromkeys(_PLAIN) | {alias: tool for tool in TOOLS for alias in tool.names}
    if (spelled := name.lower().replace("_", "-")) not in known:
        choices = ", ".join([_PLAIN[0], *(tool.names[0] for tool in TOOLS)])
        raise DedriftError(
            f"There is no format {name!r}.{did_you_mean(spelled, known)} Choose from: {choices}."
        )
    return known[spelled]
