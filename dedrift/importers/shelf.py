"""Values put aside in a temporary file, so that a large log needs little memory."""

import os
import pickle
from collections.abc import Iterable, Iterator
from tempfile import TemporaryFile
from typing import IO, Any


class Shelf:
    """Values by key. Memory holds one offset a key: each value points at the one before it."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._latest: dict[object, int] = {}

    def put(self, key: object, value: object) -> None:
        offset = self._file.seek(0, os.SEEK_END)
        pickle.dump((self._latest.get(key), value), self._file)
        self._latest[key] = offset

    def take(self, key: object) -> list[Any]:
        values, offset = [], self._latest.pop(key, None)
        while offset is not None:
            self._file.seek(offset)
            offset, value = pickle.load(self._file)
            values.append(value)
        return values[::-1]


def shelved(values: Iterable[Any]) -> Iterator[Any]:
    """The same values, once the last of them has been read."""
    with TemporaryFile() as file:
        for value in values:
            pickle.dump(value, file)
        file.seek(0)
        while file.peek(1):
            yield pickle.load(file)
