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
from dedrift.signatures.registry import entry_of, to_plain
from dedrift.signatures.signature import Signature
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
    def __init__(self, pool: Pool, golden: Floats, materiality: MaterialitySettings) -> None:
        """`golden` is the golden mean of the channels of all runs."""
        self._pool, self._golden, self._materiality = pool, golden, materiality
        size = len(golden)
        self._signature = np.resize(pool.signature, size)
        self._usual = np.zeros(size, np.int32)  # cycles in a row of latency that is usual again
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

    def judge(self, at: Ints, value: Floats) -> None:
        """Decide which of these displaced channels stand, after a cycle with this mean `value`."""
        for signature in set(self._signature[at].tolist()):
            own = self._signature[at] == signature
            self._judge(entry_of(self._pool.layout.signatures[signature]), at[own], value[own])

    def _judge(self, entry: Signature, at: Ints, value: Floats) -> None:
        def gates(old: Floats, new: Floats) -> Floats:
            plain = to_plain(entry.name, np.stack([old, new]))
            return gates_crossed(entry.name, plain[0], plain[1], self._materiality)

        anchor, level = mean(self.anchor[:, at], VALUE), mean(self.level[:, at], VALUE)
        # One wild record can move a plain mean against the scores, which it barely touches.
        size = gates(anchor, level) * (
            (level - anchor) * self._shift(self.level[:, at], at, SCORE) > 0
        )
        # A move that is not for the worse must also have left the golden level.
        worse = np.where(level > anchor, entry.worse == "up", entry.worse == "down")
        rises = (size >= 1) & (self.calm[at] == 0) & (worse | (gates(self._golden[at], level) >= 1))
        stands = rises | (self.standing[at] & (size >= _KEEPS_STANDING))
        if entry.unit == "latency":  # the daily wave may keep it from the anchor for hours
            usual = (np.abs(value - anchor) < np.abs(value - level)) & (gates(anchor, value) < 1)
            self._usual[at] = (self._usual[at] + 1) * usual
            stands &= self._usual[at] < np.where(self.standing[at], _RETURN_CYCLES, 1)
        self.standing[at] = stands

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
            usual=self._usual,
        )
