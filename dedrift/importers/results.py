"""What the readers of other tools' files have in common."""

import io
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any, ClassVar

from dedrift.errors import DedriftError
from dedrift.importers.origin import CycleMark

ResultRow = tuple[str, dict[str, Any]]
"""A row, after its place in the file."""

Outline = set[tuple[str, ...]]
"""The keys of a JSON file, each after those that lead to it."""

NOT_FRESH = ", which are not fresh evidence."


class Results(ABC):
    """One file, as rows that hold a record's fields and further columns for --where and --map."""

    names: ClassVar[tuple[str, ...]]  # for --format
    maps_output: ClassVar[bool] = True  # if not, who maps the answer wants the plain rows
    marks: frozenset[CycleMark] = frozenset()  # of each cycle in the file
    advice: Mapping[str, str] = {}  # what follows each reason to leave rows out
    lineage: ClassVar[Callable[[str], str] | None] = None  # of a cycle id, if runs can be retried

    def __init__(self, name: str, mapped: Collection[str], where: Mapping[str, str]) -> None:
        self.name = name
        self.mapped = mapped  # the fields that --map gives
        self.where = where
        self.left_out: Counter[str] = Counter()
        self.notes: list[str] = []
        self.waived = False  # all of its calls were left out, and a retry may follow
        self.running = False  # it is left for a later import

    @staticmethod
    @abstractmethod
    def recognises(outline: Outline) -> bool: ...

    @abstractmethod
    def rows(self, stream: io.BufferedReader) -> Iterator[ResultRow]:
        """A row that is no evidence says why under `left_out`, such as "cached"."""

    def evidence(self, rows: Iterable[ResultRow]) -> Iterator[ResultRow]:
        """Of the rows that --where kept, those that tell of a fresh call."""
        kept, left_out = 0, self.left_out
        for place, row in rows:
            if row.get("left_out"):
                left_out[row["left_out"]] += 1
            else:
                kept += 1
                yield place, row
        for reason, count in left_out.items():
            self.marks |= {"partial"}
            total, advice = kept + left_out.total(), self.advice.get(reason, "")
            self.notes.append(
                f"{self.name}: left out {count} of {total} as {reason} calls{advice}."
            )
        self.waived = bool(left_out) and not kept
        if self.waived and not {"cancelled", "invalidated"}.issuperset(left_out):
            raise DedriftError(" ".join([*self.notes, "Nothing remains to import."]))
