"""Where an import's records come from, and what is known of their cycles."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from dedrift.records.cycle import ROUND
from dedrift.records.record import Record

MARKS = "_cycle"
"""Where an export says what its records cannot: `held`, `partial`, `in_turn` or `round`."""


class Origin(ABC):
    """Yields each record after its place. The attributes are complete afterwards."""

    def __init__(self) -> None:
        self.identity: object = self  # equal for a file that is named twice
        self.notes: list[str] = []
        self.waived = False  # it holds calls, but all were cancelled or struck out
        self.partial: set[str] = set()  # cycles known to be cut short
        self.held: set[str] = set()  # cycles that are still growing
        self.in_turn: set[str] = set()  # cycles whose time stamps do not give their order
        self.rounds: set[str] = set()  # extra rounds of `monitor`, which stay out of the history
        self.final: set[str] = set()  # cycles that a tool has named, and will never write again
        self.with_ids: set[str] = set()  # cycles in which an `id` names one call for good
        self.lineage: Callable[[str], str] | None = None  # equal for a cycle and its retries

    @abstractmethod
    def __iter__(self) -> Iterator[tuple[str, Record]]: ...

    def take_marks(self, row: Mapping[str, Any], cycle: str) -> None:
        if isinstance(marks := row.get(MARKS), list):
            known = {"held": self.held, "partial": self.partial, "in_turn": self.in_turn}
            known |= {"round": self.rounds} if ROUND in cycle else {}
            for mark, cycles in known.items():
                if mark in marks:
                    cycles.add(cycle)
