"""A file of any known format as records."""

import codecs
import io
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from dedrift.errors import DedriftError
from dedrift.importers.inspect_ai import InspectLog
from dedrift.importers.mapping import ColumnMap, read_cells
from dedrift.importers.promptfoo import PromptfooResults
from dedrift.importers.results import ResultRow, Results
from dedrift.records.reading import Converter, FieldError
from dedrift.records.record import Record
from dedrift.tabular.columns import no_such_column, spell
from dedrift.tabular.rows import Rows
from dedrift.tabular.text import open_bytes
from dedrift.tabular.values import refuse_day_counts

TOOLS: tuple[type[Results], ...] = (InspectLog, PromptfooResults)
"""The result files that are told by how they begin. Any other file is read as plain rows."""


@dataclass(frozen=True)
class ImportOptions:
    mapping: Mapping[str, str] = field(default_factory=dict)  # field to column
    where: Mapping[str, str] = field(default_factory=dict)  # column to value
    date_format: str | None = None


class Source:
    """Yields each record after its place in the file. `notes` and `partial` are complete after."""

    def __init__(self, path: str, options: ImportOptions) -> None:
        self.notes: list[str] = []
        self.partial: set[str] = set()  # cycles known to be cut short
        self._path = path
        self._options = options
        self._layout = ColumnMap(options.mapping)
        self._rows = Rows(path, options.where)

    def __iter__(self) -> Iterator[tuple[str, Record]]:
        with open_bytes(self._path) as stream:
            head = stream.peek(1).removeprefix(codecs.BOM_UTF8)
            tool = next((tool for tool in TOOLS if tool.beginning.match(head)), None)
            if tool:
                yield from self._from_tool(tool(self._rows.name), stream)
            else:
                yield from self._from_rows(stream)

    def _from_tool(self, run: Results, stream: io.BufferedReader) -> Iterator[tuple[str, Record]]:
        self.notes = run.notes
        cycles = set()
        for place, record in self._records(run.evidence(self._rows.where.filter(run.rows(stream)))):
            cycles.add(record["cycle_id"])
            yield place, record
        if not cycles and not run.running:
            raise self._nothing()
        if run.partial:
            self.partial = cycles

    def _from_rows(self, stream: io.BufferedReader) -> Iterator[tuple[str, Record]]:
        rows = self._rows
        self.notes = rows.notes
        records = self._records((rows.place(line), row) for line, row in rows.read(stream))
        if (first := next(records, None)) is None:
            raise self._nothing()
        refuse_day_counts(first[1].get("ts"), first[0])
        yield first
        yield from records
        self.notes += self._layout.notes()

    def _records(self, rows: Iterable[ResultRow]) -> Iterator[tuple[str, Record]]:
        row = converter = delimiter = None
        for place, row in rows:
            if converter is None:
                delimiter = self._rows.delimiter
                converter = Converter(delimiter, self._options.date_format)
            try:
                raw = self._layout.fields_of(row)
                record = _from_cells(converter, raw) if delimiter else converter.record(raw)
            except FieldError as error:
                raise self._explain(error, place, row) from None
            yield place, record
        if row is not None and self._layout.unseen:
            target, column = next(iter(self._layout.unseen.items()))
            raise no_such_column(self._rows.name, column, row, f"--map {target}")

    def _explain(self, error: FieldError, place: str, row: dict[str, Any]) -> DedriftError:
        field, column = error.field, self._layout.mapping.get(error.field)
        if field in self._layout.unseen:
            return no_such_column(place, self._layout.unseen[field], row, f"--map {field}")
        if field not in ("cycle_id", "canary_id"):
            advice = "" if column else f" (`--map {field}=` leaves the column out.)"
        elif row.get("source") not in (None, "", "canary") and "config_fingerprint" in row:
            advice = " Only canary calls belong to a cycle: keep them with --where source=canary."
        elif field not in self._layout.fields_of(row) and not column:
            advice = f" Name its column with --map {field}=COLUMN. The row has: {spell(row)}."
            if self._rows.delimiter:
                advice += " If these are not the columns, remove the rows above the header."
        else:
            advice = ""
        origin = f" (column {column!r})" if column else ""
        return DedriftError(f"{place}, {field}{origin}: {error.problem}.{advice}")

    def _nothing(self) -> DedriftError:
        name = self._rows.name
        if choices := self._rows.where.choices():
            return DedriftError(f"No row of {name} matches --where. {choices}")
        return DedriftError(" ".join([f"{name} has no usable row.", *self.notes]))


def _from_cells(converter: Converter, raw: dict[str, Any]) -> Record:
    """An empty cell is an empty answer, or no tool call, unless the call failed."""
    record = converter.record(read_cells(raw))
    empty = {field for field in ("output", "tool_calls") if raw.get(field) == ""}
    if "output" in empty and ("errors" in record or "messages" in record):
        return converter.record(raw | {"output": None})
    if "tool_calls" in empty and "errors" not in record and "tool_calls" not in record:
        return converter.record(raw | {"tool_calls": []})
    return record
