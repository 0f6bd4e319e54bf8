"""`tokens_in`, where the golden records hold only the part of the prompt that was not cached.

Some providers report a prompt in parts, and records from before format 3 have the first part alone.
Later ones are counted in the same way for such a canary, or the upgrade would read as a change.
"""

from collections.abc import Iterator

import numpy as np

from dedrift.signatures.batch import Batch
from dedrift.signatures.frame import Frame
from dedrift.signatures.ruler import GoldenRows, Ruler, notes_of
from dedrift.stats.arrays import Floats, Ints

_NAME = "tokens_in"


def note(batch: Batch) -> Iterator[tuple[int, float]]:
    records = ((row, call.record) for row, _, call in batch.calls)
    return ((row, record["tokens_apart"]) for row, record in records if "tokens_apart" in record)


class _FirstPart(Ruler):
    def __init__(self, golden: GoldenRows) -> None:
        self._whole = np.zeros(golden.canaries, bool)
        for frame, canary in golden.cycles:
            self._whole[canary[(canary >= 0) & ~np.isnan(frame.column("tokens_cached"))]] = True

    def read(self, frame: Frame, canary: Ints, own: int | None) -> Floats:
        tokens = frame.column(_NAME).copy()
        for number, row, apart in notes_of(_NAME, frame, canary):
            tokens[row] = tokens[row] if self._whole[number] else max(tokens[row] - apart, 0)
        return tokens


def as_first_counted(golden: GoldenRows) -> Ruler | None:
    return _FirstPart(golden) if golden.has(_NAME) else None
