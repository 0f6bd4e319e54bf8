"""Mean signature values of one cycle, by canary or by family."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from dedrift.baseline.golden import Baseline
from dedrift.signatures.frame import Frame
from dedrift.signatures.registry import is_relative
from dedrift.signatures.tools import NEW_TOOL, TOOL, Called, most_called, tool_calls

Grouping = Literal["family", "canary"]


@dataclass(frozen=True)
class SignatureRow:
    cycle: str
    family: str
    canary: str | None  # None for a whole family
    n: int
    values: dict[str, float]  # a signature that is missing has no key


def summarise(
    cycle: str, frame: Frame, baseline: Baseline | None, by: Grouping
) -> list[SignatureRow]:
    """Some signatures need a baseline. Tools are those of this cycle and of the baseline."""
    columns = dict(zip(frame.names, frame.values.T, strict=True))
    for tool in most_called(tool_calls([(frame, frame.canary)]), len(frame.canaries)):
        columns[TOOL + tool] = Called(tool).read(frame, frame.canary, None)
    if baseline:
        relative = baseline.relative(cycle, frame)
        columns |= {s: c for s, c in relative.items() if is_relative(s) and s != NEW_TOOL}
    keys = [(info.family, info.id if by == "canary" else None) for info in frame.canaries]
    numbers = {key: number for number, key in enumerate(sorted(set(keys)))}
    group = np.array([numbers[key] for key in keys])[frame.canary]
    rows = [
        SignatureRow(cycle, *key, n, {})
        for key, n in zip(numbers, np.bincount(group).tolist(), strict=True)
    ]
    for name, column in columns.items():
        present = ~np.isnan(column)
        counts = np.bincount(group[present], minlength=len(rows)).tolist()
        sums = np.bincount(group[present], column[present], minlength=len(rows)).tolist()
        for row, count, total in zip(rows, counts, sums, strict=True):
            if count:
                row.values[name] = total / count
    return rows
