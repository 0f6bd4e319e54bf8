"""JSON of any length, a value at a time.

The standard decoder has the last word, because logs hold what it writes and quicker parsers refuse,
such as lone surrogates.
"""

import json
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from dedrift.errors import DedriftError
from dedrift.tabular.text import MAX_DEPTH, MAX_VALUES, TOO_DEEP, TOO_LARGE, Text

_CONTENT = re.compile(r"[^ \t\r\n\ufeff]").search  # joined files leave byte-order marks inside
_CUT_TOKEN = re.compile(r"[\w.+\-\\]{0,12}").fullmatch
_OUTLINE_DEPTH, _OUTLINE_ITEMS, _OUTLINE_SKIPS = 4, 20, 100_000
_decode = json.JSONDecoder().raw_decode


class _CutShortError(DedriftError):
    """The text ends inside a value."""


class JsonStream:
    def __init__(self, text: Text) -> None:
        self.text = text
        self.line = 1  # where the latest value began
        self._buffer = ""
        self._at = 0
        self._counted = 0

    def peek(self) -> str:
        """The next character that is not blank, or nothing at the end."""
        while not (found := _CONTENT(self._buffer, self._at)):
            if not self._extend():
                return ""
        self._at = at = found.start()
        self.line += self._buffer.count("\n", self._counted, at)
        self._counted = at
        return found[0]

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = _decode(self._buffer, self._at)
            except json.JSONDecodeError as error:
                self._recover(error)
            except RecursionError:
                raise self.text.error(self.line, f"the record is {TOO_DEEP}") from None
            except ValueError:
                raise self.text.error(self.line, "a number has too many digits") from None
            else:
                may_go_on = isinstance(value, (int, float)) and _CUT_TOKEN(self._buffer, end)
                if not (may_go_on and self._extend()):
                    self._at = end
                    return value

    def buffered(self) -> Any:
        """The next object or array, if all of it has been read already. Else None, and it stays."""
        if self.peek() in ("{", "["):
            with suppress(ValueError, RecursionError):
                value, self._at = _decode(self._buffer, self._at)
                return value
        return None

    def objects(self, unfinished: Callable[[int], None]) -> Iterator[tuple[int, dict[str, Any]]]:
        """Each object with its line, whether they follow one another or stand in arrays.

        `unfinished` is told of a last line that is still being written.
        """
        while first := self.peek():
            if first == "[":
                for _ in self.items():
                    row = self.object()
                    yield self.line, row
                continue
            try:
                row = self.object()
            except _CutShortError:
                if "\n" in self._buffer[self._at :]:
                    raise
                unfinished(self.line)
                return
            yield self.line, row
            yield from self._whole_lines()

    def object(self) -> dict[str, Any]:
        if (first := self.peek()) != "{":
            raise self._unexpected(first, "a JSON object")
        found: dict[str, Any] = self.value()
        return found

    def items(self) -> Iterator[None]:
        """Stops before each item of an array, which the caller must read or skip."""
        return self._parts("[", "]")

    def keys(self) -> Iterator[str]:
        """Stops after each key of an object, whose value the caller must read or skip."""
        for _ in self._parts("{", "}"):
            if (first := self.peek()) != '"':
                raise self._unexpected(first, "a key")
            key = self.value()
            self._take(":")
            yield key

    def pick(self, wanted: Collection[str]) -> dict[str, Any]:
        """These members of an object. The others may be large: they are dropped part by part."""
        found = {}
        for key in self.keys():
            if key in wanted:
                found[key] = self.value()
            else:
                self.skip()
        return found

    def skip(self, depth: int = 0) -> None:
        first = self.peek()
        if first not in ("[", "{") or depth == MAX_DEPTH:
            self.value()
        elif self.buffered() is None:
            for _ in self.items() if first == "[" else self.keys():
                self.skip(depth + 1)

    def outline(self) -> Iterator[tuple[str, ...]]:
        """The upper keys of the file's first few objects, each after those that lead to it."""
        rows = self.items() if self.peek() == "[" else iter(self.peek, "")
        for _ in islice(rows, _OUTLINE_ITEMS):
            yield from self._outline(())

    def _outline(self, path: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
        first = self.peek() if len(path) < _OUTLINE_DEPTH else ""
        if first == "{":
            for key in self.keys():
                yield (*path, key)
                yield from self._outline((*path, key))
        elif first == "[":
            for number, _ in enumerate(self.items()):
                if number == _OUTLINE_SKIPS:
                    raise self.text.error(self.line, TOO_LARGE)
                if number < _OUTLINE_ITEMS and self.peek() == "{":
                    yield from self._outline(path)
                else:
                    self.skip()
        else:
            self.skip()

    def end(self) -> None:
        if first := self.peek():
            raise self._unexpected(first, "the end of the file")

    def _whole_lines(self) -> Iterator[tuple[int, dict[str, Any]]]:
        """The fast way through JSONL. It stops at anything but a whole object on the next line."""
        from pydantic_core import from_json

        buffer = self._buffer
        start = self._at + buffer.startswith("\r", self._at)
        self.line += buffer.count("\n", self._counted, self._at)
        self._counted = self._at
        while buffer.startswith("\n{", start) and (end := buffer.find("\n", start + 1)) > 0:
            try:
                row = from_json(buffer[start:end], cache_strings="keys")
            except ValueError:
                return
            self.line += 1
            self._counted = self._at = start = end
            yield self.line, row

    def _parts(self, opening: str, closing: str) -> Iterator[None]:
        self._take(opening)
        while self.peek() != closing:
            yield
            if self.peek() != closing:
                self._take(",")
        self._take(closing)

    def _take(self, character: str) -> None:
        if (first := self.peek()) != character:
            raise self._unexpected(first, repr(character))
        self._at += 1

    def _unexpected(self, first: str, wanted: str) -> DedriftError:
        if not first:
            problem = "the JSON is cut short. If the file is still being written, try again later"
            return _CutShortError(self.text.error(self.line, problem))
        found = self._buffer[self._at : self._at + 20].splitlines()[0]
        return self.text.error(self.line, f"expected {wanted}, but found {found!r}")

    def _recover(self, error: json.JSONDecodeError) -> None:
        """Reads on if the value is only incomplete."""
        if not (error.msg.startswith("Unterminated") or _CUT_TOKEN(self._buffer, error.pos)):
            near = self._buffer[max(self._at, error.pos - 20) : error.pos + 10]
            problem = error.msg.removesuffix(" at")
            raise self.text.error(self.line, f"not valid JSON ({problem}, near {near!r})") from None
        if not self._extend():
            raise self._unexpected("", "the rest of the value") from None

    def _extend(self) -> bool:
        if self._buffer.count(",", self._at) > MAX_VALUES:
            raise self.text.error(self.line, TOO_LARGE)
        piece = self.text.read(len(self._buffer) - self._at, self.line)
        if piece:
            self._buffer = self._buffer[self._counted :] + piece
            self._at -= self._counted
            self._counted = 0
        return bool(piece)
