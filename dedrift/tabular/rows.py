"""The rows of CSV, JSONL or a JSON array, from a file or a live pipe, in bounded memory.

rows = Rows("events.csv.gz", {"level": "error"})
for line, row in rows:
    stamp = columns.lookup(row, "time")
"""

import io
from collections.abc import Iterator, Mapping
from typing import Any

from dedrift.errors import DedriftError
from dedrift.tabular.columns import ABSENT, lookup, no_such_column
from dedrift.tabular.delimited import Delimited
from dedrift.tabular.json_stream import CutShortError, JsonStream
from dedrift.tabular.nested import unnested
from dedrift.tabular.text import Text, name_of, open_bytes
from dedrift.tabular.where import Where

Numbered = tuple[int, dict[str, Any]]
"""A row, after the line on which it begins."""


class Rows:
    def __init__(
        self, path: str, where: Mapping[str, str] | None = None, inside: str | None = None
    ) -> None:
        """`inside` is the path to a list of rows in each of the file's objects."""
        self.name = name_of(path)
        self.notes: list[str] = []  # complete after iteration
        self._path = path
        self._inside = inside
        self._conditions = where or {}
        self._table: Delimited | None = None
        self.where = Where(self._conditions, self.name)

    @property
    def delimiter(self) -> str | None:
        """Known from the first row on. None for JSON."""
        return self._table.delimiter if self._table else None

    def place(self, line: int) -> str:
        return f"{self.name}, line {line}"

    def __iter__(self) -> Iterator[Numbered]:
        with open_bytes(self._path) as stream:
            yield from self.read(stream)

    def read(self, stream: io.BufferedIOBase) -> Iterator[Numbered]:
        """The rows of the file, once it is open. Its content tells the format, not its name."""
        text = Text(stream, self.name)
        first = text.first_character()
        if self._inside and first not in ("{", "["):
            raise DedriftError(f"--rows names a list inside JSON, and {self.name} is not JSON.")
        if first in ("{", "["):
            rows = self._json(JsonStream(text), lines=first == "{")
        else:
            rows = self._csv(Delimited(text)) if first else iter(())
        return self.where.filter(unnested(rows, self._inside, self.name) if self._inside else rows)

    def _json(self, stream: JsonStream, lines: bool) -> Iterator[Numbered]:
        try:
            yield from stream.objects()
        except CutShortError:
            if not (lines and stream.at_unfinished_line()):
                raise
            self._leave(stream.line)

    def _csv(self, table: Delimited) -> Iterator[Numbered]:
        self._table = table
        rows = iter(table)
        if first := next(rows, None):
            for column in self._conditions:  # a live pipe has no end at which to say so
                if "." not in column and lookup(first[1], column) is ABSENT:
                    raise no_such_column(self.name, column, first[1], "--where")
            yield first
            yield from rows
        if table.unfinished:
            self._leave(table.unfinished)

    def _leave(self, line: int) -> None:
        self.notes.append(
            f"{self.place(line)}: the last line is cut off, as if still being written, and is"
            " left for the next time. If it is whole, add a line end."
        )
