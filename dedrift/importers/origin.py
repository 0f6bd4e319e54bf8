"""Where an import's records come from, and what is known of their cycles."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Literal

from dedrift.records.cycle import RETEST
from dedrift.store.spool import Placed

CycleMark = Literal[
    "held",  # it is still growing
    "partial",  # it was cut short
    "in_turn",  # its time stamps do not give its place in the order
    "round",  # a retest of `monitor`, which stays out of the history
    "final",  # a tool has named it, and will never write it again
    "has_ids",  # an `id` names one of its calls for good
]
"""What a cycle's records cannot say of it."""

MARKS = "_cycle"
"""The key under which an export gives a cycle's marks."""


class Origin(ABC):
    """Yields each record after its place. The attributes are complete afterwards."""

    def __init__(self) -> None:
        self.identity: object = self  # equal for a file that is named twice
        self.notes: list[str] = []
        self.waived = False  # it holds calls, but all were cancelled or struck out
        self.marks: defaultdict[str, set[CycleMark]] = defaultdict(set)  # by cycle
        self.lineage: Callable[[str], str] | None = None  # equal for a cycle and its retries

    @abstractmethod
    def __iter__(self) -> Iterator[Placed]: ...

    def take_marks(self, row: Mapping[str, Any], cycle: str) -> None:
        if isinstance(given := row.get(MARKS), list):
            known: list[CycleMark] = ["held", "partial", "in_turn"]
            if RETEST in cycle:
                known.append("round")
            self.marks[cycle].update(mark for mark in known if mark in given)
