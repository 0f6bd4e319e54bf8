"""Verdicts that are set aside, because their judge no longer grades as it did for the baseline."""

from dataclasses import dataclass, replace

import numpy as np

from dedrift.records.cycle import Cycle
from dedrift.signatures.frame import Frame
from dedrift.store import Store
from dedrift.store.meta import MetaKey


@dataclass
class JudgeMove:
    baseline: float  # when the baseline was set. A new one starts afresh.
    canaries: list[str]
    reference: list[str]  # the cycles whose answers it grades otherwise now
    pass_rate: float  # of the recent answers, when it was found
    text: str
    after: list[float]  # the position of the last cycle whose verdicts count
    until: list[float] | None = None  # and of the last that is set aside, once the judge is back
    tested: str = ""  # the newest cycle at the last regrading


MOVES = MetaKey[list[JudgeMove]]("the judge moved", list[JudgeMove], [])


def moves(store: Store) -> list[JudgeMove]:
    return [move for move in store.load(MOVES) if move.baseline == store.baselines.current()[0].at]


def without_moved_verdicts(store: Store, cycle: Cycle, frame: Frame) -> Frame:
    """The frame, with `passed` missing where it would tell of the judge and not of the agent."""
    place = list(cycle.position)
    spanning = (move for move in moves(store) if move.after < place <= (move.until or place))
    canaries = {name for move in spanning for name in move.canaries}
    if not canaries or cycle.candidate or "passed" not in frame.names:
        return frame
    rows = np.array([info.id in canaries for info in frame.canaries])[frame.canary]
    values = frame.values.copy()
    values[rows, frame.names.index("passed")] = np.nan
    return replace(frame, values=values)
