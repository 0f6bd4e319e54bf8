"""CSV as spreadsheets and scripts write it: with commas, semicolons, tabs or bars."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain

from dedrift.tabular.text import MAX_RECORD_CHARS, TOO_LARGE, Text
from dedrift.text import counted, listed, shortened

_DELIMITERS = ",;\t|"
_MAX_COLUMNS = 100_000
_QUOTES = "Inside a quoted cell, write each quote twice"
_CUT_OFF = (
    "a quote is unmatched, or the file is cut off inside this row's quoted cell. If it is still"
    f" being written, try again later. {_QUOTES}"
)


class Delimited:
    """Reads up to the header at once, to find the delimiter, and the rows on demand.

    `unfinished` is told the line of a last row that is still being written.
    """

    def __init__(self, text: Text, unfinished: Callable[[int], None]) -> None:
        self.text = text
        self._unfinished = unfinished
        self._done = 0  # the last line of the latest row that held anything
        self._open_line = ""  # the last line, once it is reached, if it has no line end
        self._exhausted = False
        self._lines = chain.from_iterable(self._batches())
        self._skipped, self._first = self._find_header()
        self.delimiter = max(_DELIMITERS, key=re.sub(r'"[^"]*"', "", self._first).count)

    def __iter__(self) -> Iterator[tuple[int, dict[str, str]]]:
        skipped, first, delimiter = self._skipped, self._first, self.delimiter
        line = skipped + 1
        if first.startswith(("```", "//")):
            raise self.text.error(line, "remove this code fence or comment")
        if "\0" in first or first.count(delimiter) > _MAX_COLUMNS:
            raise self.text.error(line, "this is neither CSV nor JSON in UTF-8")
        spaced = first.count(delimiter + " ") == first.count(delimiter)
        csv.field_size_limit(MAX_RECORD_CHARS)
        lines = chain([first], self._lines)
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=spaced, strict=True)
        try:
            heading = next(reader)
            header, width = self._names(heading, line), len(heading)
            line = skipped + reader.line_num + 1
            for cells in reader:
                end = skipped + reader.line_num
                if cells and (cells[0].strip() or "".join(cells).strip()) and cells != heading:
                    self._done = end
                    odd = len(cells) != width or self._open_line
                    if not odd or self._is_whole(cells, header, line):
                        yield line, dict(zip(header, cells))  # noqa: B905 (a keyword is slow here)
                line = end + 1
        except csv.Error as error:
            if "limit" in str(error):
                raise self.text.error(line, TOO_LARGE) from None
            if not self._exhausted:
                raise self.text.error(line, f"a quote is unmatched. {_QUOTES}") from None
            # An open quote that has taken in several lines may have swallowed whole rows.
            if not self._open_line or skipped + reader.line_num > line:
                raise self.text.error(line, _CUT_OFF) from None
            self._unfinished(line)

    def _batches(self) -> Iterator[io.StringIO]:
        """The whole lines of each piece of text."""
        rest, pending, done = "", 0, 0
        while piece := self.text.read(pending, self._done + 1):
            pending += len(piece)
            rest += piece
            cut = max(rest.rfind("\n"), rest.rfind("\r", 0, -1)) + 1  # a last CR may be half a CRLF
            if cut:
                yield io.StringIO(rest[:cut], newline="")
                rest = rest[cut:]
            if self._done != done:
                pending, done = len(rest), self._done
        self._open_line = "" if rest.endswith("\r") else rest
        yield io.StringIO(rest, newline="")
        self._exhausted = True

    def _is_cut(self, cells: list[str], width: int) -> bool:
        """Of a last row with no line end. Half of a doubled quote looks like a closing one."""
        mid_quote = cells[-1].count('"') % 2 or cells[-1].endswith((" ", "{", "[", "("))
        in_quotes = self._open_line.endswith('"') and bool(mid_quote)
        return len(cells) < width or in_quotes or self.text.ends_mid_character

    def _find_header(self) -> tuple[int, str]:
        """The number of lines above the header, and its first line."""
        for skipped, line in enumerate(self._lines):
            if line.strip(_DELIMITERS + " \r\n") and not re.fullmatch(r"sep=.\s*", line):
                return skipped, line
        return 0, ""

    def _names(self, heading: list[str], line: int) -> list[str]:
        names = [cell.strip() for cell in heading]
        for name, times in Counter(names).items():
            if name and times > 1:
                problem = f"{times} columns are named {shortened(name, 40)!r}. Rename all but one"
                raise self.text.error(line, problem)
        return names

    def _is_whole(self, cells: list[str], header: list[str], line: int) -> bool:
        if self._open_line and self._is_cut(cells, len(header)):
            self._unfinished(line)
            return False
        if any(header[len(cells) :]) or "".join(cells[len(header) :]).strip():
            names = listed((repr(shortened(name, 30)) for name in header), 3)
            raise self.text.error(
                line,
                f"the row has {counted(len(cells), 'cell')}, but the header ({names}) has"
                f" {len(header)}. The header must come first, with no title above it, and a cell"
                f" that holds {self.delimiter!r} or a line break must be in quotes",
            )
        return True
