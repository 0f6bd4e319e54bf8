"""Values put aside in a temporary file, and read back by their key."""

import os
import pickle
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from tempfile import TemporaryFile
from typing import IO, Any


class Shelf:
    """Memory holds one offset a key: each value in the file points at the one before it."""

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


@contextmanager
def open_shelf() -> Iterator[Shelf]:
    with TemporaryFile() as file:
        yield Shelf(file)


@contextmanager
def shelved(values: Iterable[Any]) -> Iterator[Iterator[Any]]:
    """The same values, once the last of them has been read."""
    with open_shelf() as shelf:
        count = 0
        for count, value in enumerate(values, 1):
            shelf.put(count, value)
        yield (shelf.take(number)[0] for number in range(1, count + 1))
