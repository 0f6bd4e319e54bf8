"""The rows of CSV, JSONL or a JSON array, from a file or a live pipe, in bounded memory."""

import io
from collections.abc import Iterator, Mapping
from typing import Any

from dedrift.errors import DedriftError
from dedrift.tabular.delimited import Delimited
from dedrift.tabular.json_stream import JsonStream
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
        self.where = Where(where or {}, self.name)
        self.delimiter: str | None = None  # known once reading has begun, and None for JSON
        self._path = path
        self._inside = inside

    def place(self, line: int) -> str:
        return f"{self.name}, line {line}"

    def __iter__(self) -> Iterator[Numbered]:
        with open_bytes(self._path) as stream:
            yield from self.read(stream)

    def read(self, stream: io.BufferedIOBase) -> Iterator[Numbered]:
        """The rows of the file, once it is open. Its content tells the format, not its name."""
        text = Text(stream, self.name)
        if text.first_character() in ("{", "["):
            rows = JsonStream(text).objects(self._leave_unfinished)
            if self._inside:
                rows = unnested(rows, self._inside, self.name)
        elif self._inside:
            raise DedriftError(f"--rows names a list inside JSON, and {self.name} is not JSON.")
        else:
            table = Delimited(text, self._leave_unfinished)
            rows, self.delimiter = iter(table), table.delimiter
        if self.where.conditions:
            return self.where.filter(rows, has_header=bool(self.delimiter))
        return rows

    def _leave_unfinished(self, line: int) -> None:
        self.notes.append(
            f"{self.place(line)}: the last line is cut off, as if still being written, and is"
            " left for the next time. If it is whole, add a line end."
        )
