"""Signatures that are measured against the golden answers.

A golden row is measured against the other golden cycles, or the other rows if its canary has just
one. Measured against itself it would flatter the baseline, and an unchanged agent would seem to get
worse. With less to go by, golden rows can only look odder than later ones, so only a rise counts.
"""

from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from dedrift.signatures.frame import Frame
from dedrift.stats.arrays import Bools, Floats, Ints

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

    def parts(self) -> Mapping[str, "Ruler"]:
        """Further signatures, by name, that depend on what the baseline holds."""
        return {}


def notes_of(name: str, frame: Frame, canary: Ints) -> Iterator[tuple[int, int, Any]]:
    """Each note, after its canary's number and its row."""
    numbers = canary.tolist() if name in frame.notes else []
    notes = frame.notes.get(name, ())
    return ((numbers[row], row, note) for row, note in notes if numbers[row] >= 0)


class TermRuler(Ruler):
    """For notes that each list some terms of one call: it counts the golden calls with each."""

    def __init__(self, name: str, golden: GoldenRows) -> None:
        self._name = name
        self._counts: defaultdict[int, Counter[str]] = defaultdict(Counter)
        self._cycles = np.zeros(golden.canaries, int)
        for frame, canary in golden.cycles:
            present = canary[(canary >= 0) & self._applies(frame)]
            self._cycles += np.bincount(present, minlength=golden.canaries) > 0
            for number, _, terms in notes_of(name, frame, canary):
                self._counts[number].update(terms)

    @abstractmethod
    def _applies(self, frame: Frame) -> Bools:
        """The rows that have a value."""

    @abstractmethod
    def _odd(self, terms: list[str], golden: Counter[str], left_out: Counter[str]) -> list[str]:
        """What is amiss in a call with these terms. `left_out` is part of `golden`."""

    def _findings(
        self, frame: Frame, canary: Ints, golden: bool
    ) -> Iterator[tuple[int, list[str]]]:
        notes = list(notes_of(self._name, frame, canary))
        here: defaultdict[int, Counter[str]] = defaultdict(Counter)
        for number, _, terms in notes if golden else ():
            here[number].update(terms)
        for number, row, terms in notes:
            left_out = Counter(terms) if golden and self._cycles[number] == 1 else here[number]
            if odd := self._odd(terms, self._counts[number], left_out):
                yield row, odd

    def read(self, frame: Frame, canary: Ints, own: int | None) -> Floats:
        values = np.zeros(len(canary))
        values[[row for row, _ in self._findings(frame, canary, own is not None)]] = 1
        return np.where((canary >= 0) & self._applies(frame), values, np.nan)

    def details(self, frame: Frame, canary: Ints) -> Iterable[str]:
        return (term for _, odd in self._findings(frame, canary, False) for term in odd)
