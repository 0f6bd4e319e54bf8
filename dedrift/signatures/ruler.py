"""Signatures that are measured against the golden answers.

A golden row is measured against the other golden cycles, or the other rows if its canary has just
one. Measured against itself it would flatter the baseline, and an unchanged agent would seem to get
worse. With less to go by, golden rows can only look odder than later ones, so only a rise counts.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from dedrift.signatures.frame import Frame
from dedrift.stats.arrays import Floats, Ints

_Made = TypeVar("_Made")


@dataclass(frozen=True)
class GoldenRows:
    """The rows that are golden for one theme."""

    cycles: Sequence[tuple[Frame, Ints]]  # each with its rows' canaries, -1 for a row that is not
    family_of: Ints  # per canary
    _made: dict[object, Any] = field(default_factory=dict)

    @property
    def canaries(self) -> int:
        return len(self.family_of)

    def has(self, column: str) -> bool:
        return any(column in frame.names for frame, _ in self.cycles)

    def shared(self, make: Callable[["GoldenRows"], _Made]) -> _Made:
        """What several rulers need, made once."""
        if make not in self._made:
            self._made[make] = make(self)
        made: _Made = self._made[make]
        return made


class Ruler(ABC):
    """`canary` holds each row's number in the baseline, or -1 for a row to pass over."""

    @abstractmethod
    def read(self, frame: Frame, canary: Ints, own: int | None) -> Floats:
        """Each row's value, or NaN. For golden rows, `own` is their place in the golden cycles."""

    def details(self, frame: Frame, canary: Ints) -> Iterable[str]:
        """What these rows differ in, once for each time: a token, a word or a name."""
        return ()


def notes_of(name: str, frame: Frame, canary: Ints) -> Iterator[tuple[int, int, Any]]:
    """Each note, after its canary's number and its row."""
    numbers = canary.tolist() if name in frame.notes else []
    notes = frame.notes.get(name, ())
    return ((numbers[row], row, note) for row, note in notes if numbers[row] >= 0)
