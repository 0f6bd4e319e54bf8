"""What the readers of evaluation tools' result files have in common."""

import io
import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar

from dedrift.errors import DedriftError

ResultRow = tuple[str, dict[str, Any]]
"""A row, after its place in the file."""


class Results(ABC):
    """One run, as rows that hold a record's fields and further columns for --where and --map."""

    beginning: ClassVar[re.Pattern[bytes]]  # how such a file begins
    cache_advice: ClassVar[str]

    def __init__(self, name: str) -> None:
        self.name = name
        self.notes: list[str] = []
        self.partial = False  # the run does not hold all that it was meant to
        self.running = False  # it is left for a later import

    @abstractmethod
    def rows(self, stream: io.BufferedReader) -> Iterator[ResultRow]:
        """A row that is no evidence says why under `left_out`: "cached" or "cancelled"."""

    def evidence(self, rows: Iterable[ResultRow]) -> Iterator[ResultRow]:
        """Of the rows that --where kept, those that tell of a fresh call."""
        kept = 0
        left_out: Counter[str] = Counter()
        for place, row in rows:
            if row["left_out"]:
                left_out[row["left_out"]] += 1
            else:
                kept += 1
                yield place, row
        for reason, count in left_out.items():
            self.partial = True
            advice = f", which are not fresh evidence. {self.cache_advice}" * (reason == "cached")
            total = kept + left_out.total()
            self.notes.append(
                f"{self.name}: left out {count} of {total} as {reason} calls{advice}."
            )
        if left_out and not kept:
            raise DedriftError(" ".join([*self.notes, "Nothing remains to import."]))
