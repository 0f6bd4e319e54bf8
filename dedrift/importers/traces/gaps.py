"""Why a run's question or answer cannot be read, and what would mend that."""

import re
from collections.abc import Collection
from typing import Any

from dedrift.importers.traces.conventions import REDACTED, label
from dedrift.importers.traces.cuts import CONTENT, CUT
from dedrift.importers.traces.names import NAMES
from dedrift.importers.traces.runs import Run
from dedrift.tabular.columns import spell

_CAPTURE = (
    "Turn on the capture of content where the agent runs. OpenTelemetry: set"
    " OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY (true, in older versions) and"
    " OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental. OpenLLMetry: set"
    " TRACELOOP_TRACE_CONTENT=true. OpenInference: unset OPENINFERENCE_HIDE_INPUTS and"
    " OPENINFERENCE_HIDE_OUTPUTS. Langfuse: leave capture_input and capture_output on"
)
_ADVICE = {
    "unfinished": ", whose last spans the file does not hold yet",
    "cut": (
        ", whose question or answer the tracer cut short, in {}. Raise its limit, such as"
        " OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT"
    ),
    "unread": (
        ", whose answer is in no attribute that dedrift knows. If it is in {}, add --format traces"
        " --map output=attributes.NAME"
    ),
    "unanswered": ", for which the trace holds a question, but neither an answer nor an error",
    "empty": f", whose question or answer the trace does not hold. {_CAPTURE}",
}
_MAY_BE_TEXT = re.compile(
    r"(?i)(input|output|prompt|completion|message|response|reply|content|text|question|answer"
    r"|result)s?([._]value)?$"
).search
_KNOWN = (*(name for names in NAMES.values() for name in names), "ai.prompt.")


class Gaps:
    def __init__(self, mapped: Collection[str]) -> None:
        self._mapped = {field.partition(".")[0] for field in mapped}
        self._attributes: dict[str, dict[str, None]] = {reason: {} for reason in _ADVICE}
        self.advice = dict(_ADVICE)  # it names the attributes that were met so far

    def is_named(self, run: Run) -> bool:
        """Whether it can be told from the runs of other questions."""
        return bool(run.asked or "canary_id" in self._mapped or label(run.attributes, "canary_id"))

    def reason(self, run: Run) -> str:
        """Why it is left out, if it is. A run that failed or was refused never is."""
        if run.error or run.refused:
            return ""
        if run.is_midway:
            return "unfinished"
        answered = run.answer or "output" in self._mapped or (run.asked and run.answer == "")
        if answered and self.is_named(run):
            return ""
        content = (key for key in run.attributes if key.startswith(tuple(CONTENT)))
        if cut := [key for key in content if run.attributes[key] == CUT]:
            return self._noted("cut", cut)
        if answered:
            return ""
        if unknown := [key for key, value in run.attributes.items() if _is_unknown(key, value)]:
            return self._noted("unread", unknown)
        return "unanswered" if run.asked and REDACTED not in run.attributes.values() else "empty"

    def _noted(self, reason: str, attributes: list[str]) -> str:
        self._attributes[reason] |= dict.fromkeys(attributes)
        self.advice[reason] = _ADVICE[reason].format(spell(self._attributes[reason], 4))
        return reason


def _is_unknown(key: str, value: Any) -> bool:
    is_text = isinstance(value, str) and value not in ("", REDACTED)
    return is_text and bool(_MAY_BE_TEXT(key)) and not key.startswith(_KNOWN)
