"""Which tools were called, and in what order."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from dedrift.signatures.frame import Frame
from dedrift.signatures.ruler import GoldenRows, Ruler
from dedrift.signatures.signature import TOOLS, Signature
from dedrift.stats.arrays import Floats, Ints

TOOL = "tool:"
NEW_TOOL = "tool:*"  # stands for any tool that the baseline never called
_MOST_CELLS = 20_000  # canaries x tools

_Names = tuple[str, ...]


def tool_entry(name: str) -> Signature:
    tool = "a new tool" if name == NEW_TOOL else f"the tool {name.removeprefix(TOOL)}"
    return Signature(name, "rate", label=f"the use of {tool}", theme=TOOLS, rank=5)


def most_called(calls: Counter[str], canaries: int) -> list[str]:
    """The tools that get a signature each. A change in the others shows in `tool_sequence`."""
    ranked = sorted(calls, key=lambda tool: (-calls[tool], tool))
    return sorted(ranked[: _MOST_CELLS // max(canaries, 1)])


def _sequences(frame: Frame, canary: Ints) -> Iterator[tuple[int, int, _Names]]:
    """Each call's row, canary and tools."""
    rows = np.flatnonzero((canary >= 0) & (frame.sequence >= 0))
    tools = map(frame.sequences.__getitem__, frame.sequence[rows].tolist())
    return zip(rows.tolist(), canary[rows].tolist(), tools, strict=True)


def tool_calls(cycles: Iterable[tuple[Frame, Ints]]) -> Counter[str]:
    """How many calls used each tool."""
    calls: Counter[str] = Counter()
    for frame, canary in cycles:
        counts = np.bincount(frame.sequence[(canary >= 0) & (frame.sequence >= 0)]).tolist()
        for sequence, count in zip(frame.sequences, counts, strict=False):
            calls.update(dict.fromkeys(sequence, count))
    return +calls


class Called(Ruler):
    def __init__(self, tool: str) -> None:
        self._tool = tool

    def read(self, frame: Frame, canary: Ints, own: int | None) -> Floats:
        return frame.per_sequence(lambda tools: self._tool in tools)


class _NewTools(Ruler):
    def __init__(self, golden: GoldenRows) -> None:
        self._calls, self._canaries = tool_calls(golden.cycles), golden.canaries

    def read(self, frame: Frame, canary: Ints, own: int | None) -> Floats:
        return frame.per_sequence(lambda tools: any(tool not in self._calls for tool in tools))

    def details(self, frame: Frame, canary: Ints) -> Iterable[str]:
        return (t for *_, tools in _sequences(frame, canary) for t in tools if t not in self._calls)

    def parts(self) -> Mapping[str, Ruler]:
        tools = most_called(self._calls, self._canaries)
        return {TOOL + tool: Called(tool) for tool in tools if TOOL + tool != NEW_TOOL}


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


ANY_NEW_TOOL = tool_entry(NEW_TOOL)._replace(ruler=_NewTools)
TOOL_SEQUENCE = Signature(
    "tool_sequence",
    "distance",
    ruler=lambda golden: _Order(golden) if tool_calls(golden.cycles) else None,
    label="the distance from the usual order of tools",
    theme=TOOLS,
    rank=9,
    only="up",
)
