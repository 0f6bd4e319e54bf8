"""`format_valid` for canaries that answer in JSON although no expectation says that they must.

One record cannot tell whether its prose should have been JSON. Its canary's other answers can.
"""

from collections.abc import Callable, Iterable

import numpy as np

from dedrift.signatures.frame import Frame
from dedrift.signatures.ruler import GoldenRows, Ruler
from dedrift.stats.arrays import Bools, Floats, Ints

ENOUGH_ANSWERS = 10


def prose_as_invalid(column: Callable[[str], Floats], held: Bools) -> Floats:
    """`format_valid`, where an answer in prose, or an empty one, fails in the rows held to JSON."""
    valid, characters = column("format_valid"), column("output_chars")
    spoke = (characters > 0) | ((characters == 0) & (column("tool_call_count") == 0))
    return np.where(held & spoke & np.isnan(valid), 0.0, valid)


def json_canaries(golden: Iterable[tuple[Frame, Ints]], family_of: Ints) -> Bools:
    """The canaries that the baseline holds to JSON. Each frame comes with its rows' canaries.

    A canary with few golden answers follows its family. Were it chosen by those answers alone, the
    chosen ones would have a flattering baseline, and an unchanged agent would seem to get worse.
    """
    held, answers = np.zeros(len(family_of), bool), np.zeros(len(family_of))
    for frame, canary in golden:
        rows = (canary >= 0) & ~np.isnan(frame.column("output_chars"))
        in_json = np.array([info.answers_json for info in frame.canaries], bool)[frame.canary]
        held[canary[rows & in_json]] = True
        answers += np.bincount(canary[rows], minlength=len(family_of))
    return held | ((answers < ENOUGH_ANSWERS) & np.isin(family_of, family_of[held]))


class _HeldToJson(Ruler):
    def __init__(self, golden: GoldenRows) -> None:
        self._held = json_canaries(golden.cycles, golden.family_of)

    def read(self, frame: Frame, canary: Ints, own: int | None) -> Floats:
        return prose_as_invalid(frame.column, self._held[canary] & (canary >= 0))


def held_to_json(golden: GoldenRows) -> Ruler | None:
    return _HeldToJson(golden) if golden.has("format_valid") else None
