"""Agents' traces: one run of the agent is a record, and runs that follow closely are a cycle.

`containers` finds the spans in a file, and `names` and `conventions` say what they hold. `reader`
and `tree` divide them into `runs`, which are made of `calls` and `tools`.
"""

import io
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from dedrift.errors import DedriftError
from dedrift.importers.results import Outline, ResultRow, Results
from dedrift.records.secrets import Masker
from dedrift.tabular.columns import fold
from dedrift.tabular.json_stream import JsonStream
from dedrift.tabular.text import Text
from dedrift.text import counted, listed
from dedrift.times import iso

_MOST_RUNS = 2_000  # of one cycle, which is held in memory
_PAUSE = 600  # seconds without a new run, after which a new cycle begins
_OWN_KEYS = {
    *("resourcespans", "scopespans", "instrumentationlibraryspans"),  # OTLP and Tempo
    *("parentobservationid", "htmlpath"),  # Langfuse
}
_CONVENTION = re.compile(r"(attributes\.)?(gen_ai|openinference|traceloop|llm)\.").match


class Traces(Results):
    names = (
        *("traces", "trace", "otel", "otlp", "opentelemetry", "openinference", "openllmetry"),
        *("langfuse", "jaeger", "tempo"),
    )
    maps_output = False
    marks = frozenset(["has_ids"])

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

    def rows(self, stream: io.BufferedReader) -> Iterator[ResultRow]:
        from dedrift.importers.traces.containers import spans
        from dedrift.importers.traces.gaps import Gaps
        from dedrift.importers.traces.reader import read_runs

        gaps, masker, models = Gaps(self.mapped), Masker(), _Models(self.where)
        self.advice = gaps.advice
        cycle, size, latest = "", 0, -math.inf
        for run in read_runs(spans(JsonStream(Text(stream, self.name))), self.name):
            row = run.row(masker)
            row.update(left_out=gaps.reason(run), named=gaps.is_named(run))
            models.settle(row, str(run.calls[0].alias or "") if run.calls else "")
            ts, trace = row["ts"] or 0.0, row["trace_id"]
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

    def evidence(self, rows: Iterable[ResultRow]) -> Iterator[ResultRow]:
        unnamed: Counter[str] = Counter()
        answers = 0
        for place, row in super().evidence(rows):
            answers += not (row["error"] or row["refusal"])
            if not row["named"]:
                unnamed[row["canary_id"]] += 1
            yield place, row
        if not answers and self.left_out.keys() - {"unfinished"}:
            why = "Nothing was imported: failed and refused runs alone would look like an outage."
            raise DedriftError(" ".join([*self.notes, why]))
        if unnamed:
            runs, names = counted(unnamed.total(), "run"), listed(map(repr, unnamed))
            self.notes.append(
                f"Warning: {self.name} holds no whole question for {runs}, filed under {names}. Set"
                " `dedrift.canary_id` on the agent's span, so that each counts for its own canary."
            )


class _Models:
    """Keeps `--where model=NAME` from dropping failed runs, which know only the alias."""

    def __init__(self, where: Mapping[str, str]) -> None:
        self._wanted = next((name for key, name in where.items() if fold(key) == "model"), "")
        self._served: dict[str, Any] = {}

    def settle(self, row: dict[str, Any], alias: str) -> None:
        if row["model"]:
            self._served[alias] = row["model"]
        elif row["error"] and self._wanted and self._may_be_wanted(alias):
            row["model"] = self._wanted

    def _may_be_wanted(self, alias: str) -> bool:
        dated = re.escape(alias.removesuffix("-latest")) + r"([-@][\d-]+)?"
        is_served = self._served.get(alias) == self._wanted
        return not alias or is_served or bool(re.fullmatch(dated, self._wanted))
