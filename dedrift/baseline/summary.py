"""Mean signature values of one cycle, by canary or by family."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal

import numpy as np

from dedrift.baseline.golden import Baseline
from dedrift.signatures.frame import Frame
from dedrift.signatures.registry import is_relative
from dedrift.signatures.traits.trait import TOOL

Grouping = Literal["family", "canary"]
_MOST_TOOLS = 50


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
    """Some signatures need a baseline. Tools are those that this cycle called most."""
    columns = dict(zip(frame.names, frame.values.T, strict=True))
    calls = Counter(
        tool for n in frame.sequence[frame.sequence >= 0] for tool in frame.sequences[n]
    )
    for tool, _ in sorted(calls.most_common(_MOST_TOOLS)):
        columns[TOOL + tool] = np.array([*(tool in each for each in frame.sequences), np.nan])[
            frame.sequence
        ]
    if baseline:
        relative = baseline.relative(cycle, frame)
        columns |= {s: c for s, c in relative.items() if is_relative(s)}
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
