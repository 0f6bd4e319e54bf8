"""Records that a Python program hands over, in place of a file."""

import pickle
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from dedrift.errors import DedriftError
from dedrift.importers.mapping import ColumnMap
from dedrift.importers.origin import Origin
from dedrift.records.reading import Converter
from dedrift.store.spool import Placed


class Objects(Origin):
    def __init__(self, rows: Iterable[Mapping[str, Any]]) -> None:
        super().__init__()
        self._rows = rows

    def __iter__(self) -> Iterator[Placed]:
        converter, layout = Converter(), ColumnMap({})
        for number, row in enumerate(self._rows, 1):
            place = f"record {number}"
            try:
                row = dict(row)
                record = converter.record(layout.fields_of(row), row)
            except (TypeError, ValueError) as error:
                raise DedriftError(f"{place}, {error}.") from None
            self.take_marks(row, record["cycle_id"])
            yield place, pickle.loads(pickle.dumps(record))  # the caller may reuse its objects
        self.notes += layout.notes() + converter.notes("Hand over the answer itself as `output`")
