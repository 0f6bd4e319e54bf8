"""A file of any known format as records."""

import io
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dedrift.errors import DedriftError
from dedrift.importers import formats
from dedrift.importers.mapping import ColumnMap, read_cells
from dedrift.importers.origin import MARKS, Origin
from dedrift.importers.results import ResultRow, Results
from dedrift.records.questions import question_column
from dedrift.records.reading import Converter, FieldError
from dedrift.records.record import Record
from dedrift.records.secrets import Masker
from dedrift.store.spool import Placed
from dedrift.tabular import nested
from dedrift.tabular.columns import no_such_column, spell
from dedrift.tabular.rows import Numbered, Rows
from dedrift.tabular.text import open_rewindable
from dedrift.tabular.values import refuse_day_counts

_OF_ONE_ROW = ("canary_id", "input", "output", "messages")


@dataclass(frozen=True)
class ImportOptions:
    mapping: Mapping[str, str] = field(default_factory=dict)  # field to column
    where: Mapping[str, str] = field(default_factory=dict)  # column to value
    date_format: str | None = None
    cycle: str | None = None  # the name of the one run that the file is
    format: str | None = None
    rows: str | None = None  # the path to a list of rows inside the file's objects
    questions_only: bool = False  # no ids are needed, and a column such as `query` is the input


class Source(Origin):
    def __init__(self, path: str, options: ImportOptions) -> None:
        super().__init__()
        self.identity = Path(path).resolve()
        self._path = path
        self._options = options
        self._columns = ColumnMap(options.mapping)
        self._rows = Rows(path, options.where, options.rows)
        self._own_cycle: Any = None
        if options.cycle is not None and not options.cycle.strip():
            raise DedriftError("--cycle is empty. Give the run a name, such as its date.")
        if options.cycle and self._columns.mapping.get("cycle_id"):
            raise DedriftError("Give --cycle or --map cycle_id, not both.")

    def __iter__(self) -> Iterator[Placed]:
        try:
            with open_rewindable(self._path) as stream:
                if tool := self._tool(stream):
                    run = tool(self._rows.name, self._columns.mapping, self._options.where)
                    yield from self._from_tool(run, stream)
                else:
                    yield from self._from_rows(stream)
        except DedriftError as error:  # it may quote the file
            raise DedriftError(Masker().error(str(error))) from None

    def _tool(self, stream: io.BufferedReader) -> type[Results] | None:
        name, inside = self._options.format, self._options.rows
        if not name:
            return None if inside else formats.recognised(stream, self._columns.mapping)
        if (tool := formats.named(name)) and inside:
            raise DedriftError(f"--rows is for plain records, and not for --format {name}.")
        return tool

    def _from_tool(self, run: Results, stream: io.BufferedReader) -> Iterator[Placed]:
        self.notes = run.notes
        cycles = set()
        rows = run.evidence(self._rows.where.filter(run.rows(stream)))
        for place, record in self._records(rows, renaming=True):
            cycles.add(record["cycle_id"])
            yield place, record
        self.waived = run.waived
        if not (cycles or run.running or run.waived):
            raise self._nothing()
        marks = run.marks
        if self._options.cycle or "cycle_id" in self._columns.mapping:  # the names are the owner's
            marks -= {"final"}
        else:
            self.lineage = type(run).lineage
        for cycle in cycles:
            self.marks[cycle] |= marks

    def _from_rows(self, stream: io.BufferedReader) -> Iterator[Placed]:
        rows = self._rows
        self.notes = rows.notes
        records = self._records(self._watched(rows.read(stream)))
        if (first := next(records, None)) is None:
            raise self._nothing()
        refuse_day_counts(first[1].get("ts"), first[0])
        yield first
        yield from records
        if not self._options.questions_only:
            self.notes += self._columns.notes()

    def _watched(self, rows: Iterable[Numbered]) -> Iterator[ResultRow]:
        """The same rows. Says so if --map takes an id or an answer from one of many in a list."""
        mapping = self._columns.mapping
        paths = {target: path for target, path in mapping.items() if target.startswith(_OF_ONE_ROW)}
        picks: dict[str, tuple[str, int]] = {}
        count = 0
        for line, row in rows:
            count += 1
            for target, path in paths.items():
                if target not in picks and (pick := nested.passed_over(row, path)):
                    picks[target] = pick
            yield self._rows.place(line), row
        for target, (inside, length) in picks.items():
            problem = (
                f"{self._rows.name}: --map {target} reads 1 of the {length} objects in {inside}. If"
                f" each is a call, add --rows {inside}, and give --map the names within one."
            )
            if count == 1 and "canary_id" in picks:
                raise DedriftError(problem)
            self.notes.append(f"Warning: {problem}")

    def _records(self, rows: Iterable[ResultRow], renaming: bool = False) -> Iterator[Placed]:
        row = converter = None
        options = self._options
        for place, row in rows:
            if converter is None:  # the delimiter is known only from the first row on
                converter = Converter(self._rows.delimiter, options.date_format)
                convert = _from_cells if self._rows.delimiter else Converter.record
            try:
                raw = self._columns.fields_of(row)
                if options.questions_only:
                    raw = _question_fields(raw, row)
                elif options.cycle:
                    raw = self._in_cycle(raw, place, renaming)
                record = convert(converter, raw, row)
            except FieldError as error:
                raise self._explain(error, place, row) from None
            if MARKS in row:
                self.take_marks(row, record["cycle_id"])
            yield place, record
        if row is not None and self._columns.unseen:
            target, column = next(iter(self._columns.unseen.items()))
            raise _unmapped(self._rows.name, target, column, row)
        if converter:
            self.notes += converter.notes()

    def _in_cycle(self, raw: dict[str, Any], place: str, renaming: bool) -> dict[str, Any]:
        own = None if renaming else raw.get("cycle_id")
        self._own_cycle = self._own_cycle or own
        if own and own != self._own_cycle:
            raise DedriftError(
                f"{place}: the file holds the cycles {self._own_cycle!r} and {own!r}, but --cycle"
                " names one run. Leave it out, or choose one with --where cycle_id=NAME."
            )
        return raw | {"cycle_id": self._options.cycle}

    def _explain(self, error: FieldError, place: str, row: dict[str, Any]) -> DedriftError:
        field, column = error.field, self._columns.mapping.get(error.field)
        if field in self._columns.unseen:
            return _unmapped(place, field, self._columns.unseen[field], row)
        if field not in ("cycle_id", "canary_id"):
            advice = "" if column else f" (`--map {field}=` leaves the column out.)"
        elif row.get("source") not in (None, "", "canary") and "config_fingerprint" in row:
            advice = " Only canary calls belong to a cycle: keep them with --where source=canary."
        elif self._columns.fields_of(row).get(field) is None and not column:
            advice = f" Name its column with --map {field}=COLUMN."
            if field == "cycle_id":
                advice += " If the file is one run, name that with --cycle NAME."
            advice += f" The row has: {spell(row)}."
            if self._rows.delimiter:
                advice += " If these are not the columns, remove the rows above the header."
            advice += nested.advice(row)
        else:
            advice = ""
        origin = f" (column {column!r})" if column else ""
        return DedriftError(f"{place}, {field}{origin}: {error.problem}.{advice}")

    def _nothing(self) -> DedriftError:
        name = self._rows.name
        if choices := self._rows.where.choices():
            return DedriftError(f"No row of {name} matches --where. {choices}")
        return DedriftError(" ".join([f"{name} has no usable row.", *self.notes]))


def _unmapped(place: str, field: str, column: str, row: dict[str, Any]) -> DedriftError:
    return DedriftError(
        f"{no_such_column(place, column, row, f'--map {field}')}{nested.advice(row)}"
    )


def _question_fields(raw: dict[str, Any], row: dict[str, Any]) -> dict[str, Any]:
    asked = raw.get("input") or (None if raw.get("messages") else question_column(row))
    return raw | {"cycle_id": "-", "canary_id": "-", "input": asked, "ts": None}


def _from_cells(converter: Converter, raw: dict[str, Any], row: dict[str, Any] | None) -> Record:
    """An empty cell is an empty answer, or no tool call, unless the call failed."""
    record = converter.record(read_cells(raw), row)
    if raw.get("output") == "" and ("errors" in record or "messages" in record):
        return converter.record(raw | {"output": None}, row)
    if raw.get("tool_calls") == "" and "errors" not in record and "tool_calls" not in record:
        return converter.record(raw | {"tool_calls": []}, row)
    return record
