"""A file or a pipe as text, a piece at a time."""

import codecs
import gzip
import io
import shutil
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import cast

from dedrift.errors import DedriftError

MAX_RECORD_CHARS = 16 << 20
MAX_VALUES = 1_000_000  # counted by their commas: each takes many times its size in memory
MAX_DEPTH = 100

TOO_LARGE = "the record is past the limit of 16 MiB or a million values. Shorten or remove it"
TOO_DEEP = f"nested deeper than the limit of {MAX_DEPTH} levels"

_PIECE = 1 << 16


def name_of(path: str) -> str:
    return "standard input" if path == "-" else path


@contextmanager
def open_bytes(path: str) -> Iterator[io.BufferedReader]:
    """The bytes of a file, or of standard input for `-`, unpacked if they are gzip."""
    try:
        with ExitStack() as stack:
            if path == "-":
                stream = cast(io.BufferedReader, sys.stdin.buffer)
            else:
                stream = stack.enter_context(io.BufferedReader(io.FileIO(path), _PIECE))
            if stream.peek(1).startswith(b"\x1f"):
                unpacked = gzip.GzipFile(fileobj=stream)
                stream = stack.enter_context(io.BufferedReader(unpacked, _PIECE))
            yield stream
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise damaged(name_of(path), error) from error
    except OSError as error:
        raise DedriftError(f"Cannot read {name_of(path)}: {error.strerror or error}.") from error


def begins_as_json(stream: io.BufferedReader) -> bool:
    return stream.peek(1).removeprefix(codecs.BOM_UTF8).lstrip().startswith((b"{", b"["))


@contextmanager
def open_rewindable(path: str) -> Iterator[io.BufferedReader]:
    """As `open_bytes`, but JSON that comes through a pipe is put aside, to be read twice."""
    with open_bytes(path) as stream:
        if (path != "-" and Path(path).is_file()) or not begins_as_json(stream):
            yield stream
            return
        with TemporaryFile(buffering=_PIECE) as copy:
            shutil.copyfileobj(stream, copy)
            copy.seek(0)
            yield cast(io.BufferedReader, copy)


def damaged(name: str, error: Exception) -> DedriftError:
    return DedriftError(
        f"{name} is damaged or cut short ({error}). If it is still being written, try again later."
    )


class Text:
    """UTF-8 text that never waits for more than a pipe has to give."""

    def __init__(self, stream: io.BufferedIOBase, name: str) -> None:
        self.name = name
        self._stream = stream
        self._decoder = codecs.getincrementaldecoder("utf-8-sig")()
        self._lines = 0
        self._ahead = ""

    def error(self, line: int, problem: str) -> DedriftError:
        return DedriftError(f"{self.name}, line {line}: {problem}.")

    def first_character(self) -> str:
        """The first one that is not blank, or nothing. It stays to be read."""
        blanks = ""
        while (piece := self.read(len(blanks), 1)).isspace():
            blanks += piece
        self._ahead = blanks + piece
        return piece.lstrip()[:1]

    @property
    def ends_mid_character(self) -> bool:
        return bool(self._decoder.getstate()[0])

    def read(self, pending: int, line: int) -> str:
        """The next piece, or nothing at the end. The record at `line` has `pending` characters."""
        if piece := self._ahead:
            self._ahead = ""
            return piece
        if pending > MAX_RECORD_CHARS:
            raise self.error(line, TOO_LARGE)
        # A long record doubles, so that parsing it again after each piece stays linear.
        wanted = min(pending, MAX_RECORD_CHARS - pending + _PIECE)
        while data := self._stream.read(wanted) if pending > _PIECE else self._stream.read1(_PIECE):
            try:
                piece = self._decoder.decode(data)
            except UnicodeDecodeError as error:
                line = self._lines + error.object.count(b"\n", 0, error.start) + 1
                raise self.error(line, "this is not UTF-8 text. Save the file as UTF-8") from None
            if piece:
                self._lines += piece.count("\n")
                return piece
        return ""
