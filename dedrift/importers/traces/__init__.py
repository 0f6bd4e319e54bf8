"""Agents' traces: one run of the agent is a record, and a stretch of runs is a cycle.

`containers` finds the spans in a file, `conventions` says what a span's attributes mean, and `runs`
puts the spans of one trace together.
"""

import io
import math
import re
from collections.abc import Iterator

from dedrift.errors import DedriftError
from dedrift.importers.results import Outline, ResultRow, Results
from dedrift.importers.shelf import Shelf, open_shelf
from dedrift.records.secrets import Masker
from dedrift.tabular.columns import fold
from dedrift.tabular.json_stream import JsonStream
from dedrift.tabular.text import Text
from dedrift.times import iso

MOST_SPANS = 20_000  # of one trace, which is held in memory
_MOST_RUNS = 2_000  # of one cycle, likewise
_PAUSE = 600  # seconds without a new run, after which a new cycle begins
_OWN_KEYS = {
    *("resourcespans", "scopespans", "instrumentationlibraryspans"),  # OTLP and Tempo
    *("parentobservationid", "htmlpath"),  # Langfuse
}
_CONVENTION = re.compile(r"(attributes\.)?(gen_ai|openinference|traceloop|llm)\.").match
_CAPTURE = (
    "Turn on the capture of content where the agent runs. OpenTelemetry: set"
    " OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY (true, in older versions) and"
    " OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental. OpenLLMetry: set"
    " TRACELOOP_TRACE_CONTENT=true. OpenInference: unset OPENINFERENCE_HIDE_INPUTS and"
    " OPENINFERENCE_HIDE_OUTPUTS. Langfuse: leave capture_input and capture_output on"
)


class Traces(Results):
    names = (
        *("traces", "trace", "otel", "otlp", "opentelemetry", "openinference", "openllmetry"),
        *("langfuse", "jaeger", "tempo"),
    )
    maps_output = False

    @staticmethod
    def recognises(outline: Outline) -> bool:
        keys = {path[-1] for path in outline}
        names = {fold(key).removeprefix("context.") for key in keys}
        of_jaeger = "spanID" in keys or ("data", "traceID") in outline
        of_langfuse = names & {"observations", "bookmarked"} and (
            names & {"traceid", "starttime", "projectid"} or ("trace",) in outline
        )
        of_spans = "traceid" in names and (
            names >= {"spanid", "attributes"} or any(map(_CONVENTION, keys))
        )
        return bool(names & _OWN_KEYS or of_jaeger or of_langfuse or of_spans)

    def advice(self, reason: str) -> str:
        if reason == "unfinished":
            return ", whose last spans the file does not hold yet"
        return f", whose question or answer the trace does not hold. {_CAPTURE}"

    def rows(self, stream: io.BufferedReader) -> Iterator[ResultRow]:
        from dedrift.importers.traces.runs import runs

        cycle, size, latest, masker = "", 0, -math.inf, Masker()
        with open_shelf() as shelf:
            starts = self._shelve(stream, shelf)
            for trace in sorted(starts, key=starts.__getitem__):
                for row in runs(shelf.take(trace), masker):
                    ts = row["ts"] or 0.0
                    if ts - latest > _PAUSE or size == _MOST_RUNS:
                        name = f"traces-{iso(ts) if ts else trace[:16]}"
                        cycle, size = name if name != cycle else f"{name}-{trace[:8]}", 0
                    size, latest = size + 1, max(latest, ts)
                    yield f"{self.name}, trace {trace}", {"cycle_id": cycle} | row
        if not cycle:
            raise DedriftError(
                f"{self.name} holds no span of a model or an agent, by the attributes of"
                " OpenTelemetry GenAI, OpenInference or Langfuse. Export the agent's own traces,"
                " or read the file as plain rows with --format records."
            )

    def _shelve(self, stream: io.BufferedReader, shelf: Shelf) -> dict[str, float]:
        """A trace's spans may lie anywhere in the file. Gives the time at which each began."""
        from dedrift.importers.traces.containers import spans

        starts: dict[str, float] = {}
        sizes: dict[str, int] = {}
        for span in spans(JsonStream(Text(stream, self.name))):
            trace = span.trace
            sizes[trace] = sizes.get(trace, 0) + 1
            if sizes[trace] > MOST_SPANS:
                raise DedriftError(
                    f"{self.name}: trace {trace} is past the limit of {MOST_SPANS:,} spans. Start a"
                    " new trace for each run of the agent."
                )
            starts[trace] = min(starts.get(trace, math.inf), span.start or math.inf)
            shelf.put(trace, span)
        return starts
