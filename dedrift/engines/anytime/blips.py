"""A page needs something lasting, so a wild cycle waits for the next ones before it counts.

If they are as wild, all count in full. If not, it was a blip, and counts as a merely unusual cycle.
"""

import numpy as np

from dedrift.engines.anytime.model import State, per_channel
from dedrift.engines.anytime.pool import Pool
from dedrift.signatures.registry import unit_of
from dedrift.stats.arrays import Bools, Floats, Ints
from dedrift.stats.changepoint import Scores

_BAND = 3.5  # in deviations from what was expected: a cycle within it is not wild
_BLIP = 4.0  # a cycle this far out, that comes to nothing, shows that the agent has blips
_AS_WILD = 1.5  # a cycle may count so many times as far as the least wild of its run


class Blips:
    def __init__(self, pool: Pool, usual: Floats) -> None:
        """`usual` is a score for the channels of all runs."""
        self._pool = pool
        self._scores = np.tile(usual.astype(np.float32), (3, 1))  # the last three, newest first
        self._waiting = np.zeros(len(usual), np.int8)  # how many of them have yet to count
        # Real endpoints are known to have slow cycles.
        prone = np.array([unit_of(name) == "latency" for name in pool.layout.signatures], bool)
        self._seen: Bools = np.tile(prone, (len(usual) // max(len(pool), 1), 1))

    @property
    def patience(self) -> Ints:
        """As runs x signatures, the bad cycles that a page takes: three once it has had a blip."""
        return 2 + self._seen

    @property
    def waiting(self) -> Bools:
        return self._waiting > 0

    def lately(self) -> Floats:
        """The scores of as many cycles as a page takes."""
        newest, last, earlier = self._scores
        patient = self._seen[:, self._pool.signature].ravel()
        return np.stack([newest, last, np.where(patient, earlier, last)])

    def tamed(self, scores: Scores, expected: Floats, deviation: Floats, quiet: Bools) -> Scores:
        """What counts now: nothing, or the mean of this cycle and those that were waiting."""
        present, waiting = scores.present, self._waiting
        np.copyto(self._scores, np.vstack([scores.score, self._scores[:2]]), where=present)
        away = (self.lately() - expected) / deviation
        least = (away * np.sign(away[0])).min(axis=0)
        alone = least < _BAND / 2
        patience = self.patience[:, self._pool.signature].ravel()
        waits = (np.abs(away[0]) > _BAND) & alone & (waiting < patience - 1)
        counted = np.arange(3)[:, None] <= waiting
        bound = np.maximum(_BAND, _AS_WILD * least)
        mean = (np.clip(away, -bound, bound) * counted).sum(axis=0) / (waiting + 1)
        blip = present & quiet & alone & ~waits & (waiting > 0) & (np.abs(away[1]) >= _BLIP)
        if blip.any():
            self._seen |= self._pool.any_of_signature(blip.reshape(len(self._seen), -1))
        variance = scores.variance / (waiting + 1)
        np.copyto(waiting, (waiting + 1) * waits, where=present)
        return Scores(present & ~waits, expected + mean * deviation, variance, scores.unit)

    def forget(self, at: Ints) -> None:
        """These channels start anew, from all that they have seen."""
        self._waiting[at] = 0

    def state(self) -> State:
        recent = per_channel(last_scores=self._scores, waiting=self._waiting)
        return recent | {"had_blip": (self._seen, ("signature",))}
