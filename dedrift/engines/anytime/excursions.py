"""What becomes of a channel after its process is rejected: an excursion from its quiet level.

The process restarts at the new level, to watch for the next step. The quiet level stays as the
anchor. An alert stands while the new level is materially far from the anchor, so small steps add up
and no change becomes normal. The excursion ends when enough cycles have been back at the anchor.
"""

from collections.abc import Iterator

import numpy as np

from dedrift.config import MaterialitySettings
from dedrift.engines.anytime.model import Shift, State, per_channel
from dedrift.engines.anytime.pool import Pool
from dedrift.engines.materiality import gates_crossed
from dedrift.signatures.registry import to_plain
from dedrift.stats.arrays import Bools, Floats, Ints

# A stretch of cycles is summed up in these rows. All but the first are weighted by records.
CYCLES, RECORDS, VALUE, SCORE = range(4)

_RETURN = 6.0  # the log likelihood ratio that ends an excursion, plus the log of its length
_RETURN_CYCLES = 2.5  # however clear each cycle is, it takes more than this many
_NEAR = 2.0  # in deviations of one cycle: further from the anchor is no sign of return
_FAR = 3.5  # and this far disproves it
_SAME = 3.0  # in standard errors: a stretch this near the anchor is no new level
_WIDEST_STEP = 12  # in deviations of one cycle
_KEEPS_STANDING = 0.5  # of the materiality gate


def mean(stretch: Floats, row: int) -> Floats:
    average: Floats = stretch[row] / np.maximum(stretch[RECORDS], 1e-9)
    return average


class Excursions:
    def __init__(self, pool: Pool, size: int, materiality: MaterialitySettings) -> None:
        """`size` counts the channels of all runs."""
        self._pool = pool
        self._signature = np.resize(pool.signature, size)
        self._materiality = materiality
        self.displaced = np.zeros(size, bool)
        self.standing = np.zeros(size, bool)
        self.anchor = np.zeros((4, size))  # the quiet stretch
        self.level = np.zeros((4, size))  # since the last step, but for a return in progress
        self.calm = np.zeros(size)  # Page's CUSUM of the evidence for a return
        self.onset = np.zeros((3, size), np.int32)  # the likeliest, earliest and latest
        self.log_wealth = np.zeros(size)  # when it was rejected
        # How far out the latest cycles were, in deviations. A partial return brings this in.
        self._lately = np.zeros(size)

    def begin(self, at: Ints, before: Floats, after: Floats, onset: Ints, wealth: Floats) -> None:
        """A step was found on these channels, between the stretches `before` and `after`."""
        self.anchor[:, at] = np.where(self.displaced[at], self.anchor[:, at], before)
        side = self._shift(after, at, SCORE) > 0
        goes_on = self.standing[at]
        goes_on[goes_on] = side[goes_on] == (
            self._shift(self.level[:, at[goes_on]], at[goes_on], SCORE) > 0
        )
        self.onset[:, at] = np.where(goes_on, self.onset[:, at], onset)
        self.log_wealth[at] = np.where(goes_on, np.maximum(self.log_wealth[at], wealth), wealth)
        self.level[:, at], self.standing[at] = after, goes_on
        self.displaced[at], self.calm[at] = True, 0
        self._lately[at] = np.where(side, 2 * _NEAR, -2 * _NEAR)

    def least_variance(self, at: Ints) -> Floats:
        """After a huge step, a stray event is no reason to doubt the return."""
        return (self._shift(self.level[:, at], at, SCORE) / _WIDEST_STEP) ** 2

    def at_anchor(self, at: Ints, stretch: Floats, variance: Floats) -> Bools:
        """Whether these stretches could be at the anchor, given the variance of one cycle."""
        near: Bools = self._shift(stretch, at, SCORE) ** 2 * stretch[CYCLES] < _SAME**2 * variance
        return near & self.displaced[at]

    def follow(self, at: Ints, stretch: Floats, score: Floats, variance: Floats) -> Ints:
        """Weigh a new cycle's `score` on these displaced channels. Returns those that are back."""
        deviation = np.sqrt(variance)
        away = (score - mean(self.anchor[:, at], SCORE)) / deviation
        gap = self._shift(self.level[:, at], at, SCORE) / deviation
        widest = np.clip(np.sign(gap) * self._lately[at], _NEAR, 2 * _NEAR)
        gap = np.clip(gap, -widest, widest)
        needed = _RETURN + np.log(self.level[CYCLES, at])
        gain = np.minimum(gap * (gap / 2 - away), needed / _RETURN_CYCLES)
        self.calm[at] = calm = np.maximum(self.calm[at] + gain, 0) * (np.abs(away) < _FAR)
        self.level[:, at] = np.where(calm > 0, self.level[:, at], stretch)
        self._lately[at] += (
            (calm == 0) * (np.clip(away, -2 * _NEAR, 2 * _NEAR) - self._lately[at]) / 2
        )
        back: Ints = at[calm >= needed]
        self.displaced[back] = self.standing[back] = False
        self.calm[back] = 0
        return back

    def judge(self, at: Ints) -> None:
        """Decide which of these displaced channels stand."""
        for signature in np.unique(self._signature[at]).tolist():
            own, name = (
                at[self._signature[at] == signature],
                self._pool.layout.signatures[signature],
            )
            level = self.level[:, own]
            values = (
                to_plain(name, mean(stretch, VALUE)) for stretch in (self.anchor[:, own], level)
            )
            gates = gates_crossed(name, next(values), next(values), self._materiality)
            # One wild record can move a plain mean against the scores, which it barely touches.
            gates *= self._shift(level, own, VALUE) * self._shift(level, own, SCORE) > 0
            rises = (gates >= 1) & (self.calm[own] == 0)
            self.standing[own] = rises | (self.standing[own] & (gates >= _KEEPS_STANDING))

    def _shift(self, stretch: Floats, at: Ints, row: int) -> Floats:
        return mean(stretch, row) - mean(self.anchor[:, at], row)

    def shifts(self) -> Iterator[Shift]:
        for at in np.flatnonzero(self.standing[: len(self._pool)]):
            onset, first, last = self.onset[:, at].tolist()
            place = int(self._pool.signature[at]), int(self._pool.group[at])
            old, new = (float(mean(s[:, at], VALUE)) for s in (self.anchor, self.level))
            yield Shift(*place, old, new, onset, (first, last), float(self.log_wealth[at]))

    def state(self) -> State:
        return per_channel(
            displaced=self.displaced,
            standing=self.standing,
            anchor=self.anchor,
            level=self.level,
            calm=self.calm,
            excursion_onset=self.onset,
            rejected_at=self.log_wealth,
            lately=self._lately,
        )
