"""The order in which tools were called."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from dedrift.signatures.frame import Frame
from dedrift.signatures.ruler import GoldenRows, Ruler
from dedrift.signatures.signature import TOOLS, Signature
from dedrift.stats.arrays import Floats, Ints

_Names = tuple[str, ...]


def _sequences(frame: Frame, canary: Ints) -> Iterator[tuple[int, int, _Names]]:
    """Each call's row, canary and tools."""
    rows = np.flatnonzero((canary >= 0) & (frame.sequence >= 0))
    tools = map(frame.sequences.__getitem__, frame.sequence[rows].tolist())
    return zip(rows.tolist(), canary[rows].tolist(), tools, strict=True)


def _calls_tools(golden: GoldenRows) -> bool:
    return any(tools for cycle in golden.cycles for *_, tools in _sequences(*cycle))


class _Order(Ruler):
    """The share of a canary's golden calls whose sequence of tools is another."""

    def __init__(self, golden: GoldenRows) -> None:
        self._counts = Counter(
            (number, tools) for rows in golden.cycles for _, number, tools in _sequences(*rows)
        )
        self._totals = np.zeros(golden.canaries)
        for (number, _), count in self._counts.items():
            self._totals[number] += count

    def read(self, frame: Frame, canary: Ints, own: int | None) -> Floats:
        rows = np.flatnonzero((canary >= 0) & (frame.sequence >= 0))
        keys = [(number, tools) for _, number, tools in _sequences(frame, canary)]
        same, total = np.array([self._counts[key] for key in keys]), self._totals[canary[rows]]
        if own is not None:
            here, calls = Counter(keys), np.bincount(canary[rows])[canary[rows]]
            alone = calls == total
            same = same - np.where(alone, 1, [here[key] for key in keys])
            total = total - np.where(alone, 1, calls)
        values = np.full(len(canary), np.nan)
        values[rows] = (1 - same / np.where(total > 0, total, np.nan)).round(4)
        return values

    def details(self, frame: Frame, canary: Ints) -> Iterable[str]:
        usual: defaultdict[int, list[set[str]]] = defaultdict(list)
        inside = set(canary.tolist())
        for number, tools in self._counts:
            if number in inside:
                usual[number].append(set(tools))
        for _, number, tools in _sequences(frame, canary):
            if sets := usual.get(number):
                yield from (f"without {t}" for t in sorted(set.intersection(*sets) - set(tools)))
                yield from (f"with {t}" for t in sorted(set(tools).difference(*sets)))


TOOL_SEQUENCE = Signature(
    "tool_sequence",
    "distance",
    ruler=lambda golden: _Order(golden) if _calls_tools(golden) else None,
    label="the distance from the usual order of tools",
    theme=TOOLS,
    rank=9,
    only="up",
)
