"""Records that a Python program hands over, in place of a file."""

import json
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from typing import Any

import numpy as np

from dedrift.importers.records import Converter
from dedrift.model.errors import DedriftError
from dedrift.model.record import Record


def _plain(value: object) -> object:
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, np.generic):
        return value.item()
    raise TypeError(f"a {type(value).__name__} is not JSON data")


class Objects:
    def __init__(self, rows: Iterable[Mapping[str, Any]]) -> None:
        self.notes: list[str] = []
        self.partial: set[str] = set()
        self._rows = rows

    def __iter__(self) -> Iterator[tuple[str, Record]]:
        converter = Converter()
        for number, row in enumerate(self._rows, 1):
            place = f"record {number}"
            try:
                record = converter.record(json.loads(json.dumps(dict(row), default=_plain)))
            except (TypeError, ValueError, RecursionError) as error:
                raise DedriftError(f"{place}, {error}.") from None
            yield place, record
