"""What becomes of a channel after its process is rejected: an excursion from its quiet level.

The process restarts at the new level, to watch for the next step. The quiet level stays as the
anchor. An alert stands while the new level is materially far from the anchor, so small steps add up
and no change becomes normal. The excursion ends when enough cycles have been back at the anchor.
"""

import numpy as np

from dedrift.config import MaterialitySettings
from dedrift.engines.anytime.model import Shift, State
from dedrift.engines.anytime.pool import Pool
from dedrift.engines.materiality import gates_crossed
from dedrift.signatures.registry import to_plain, unit_of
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
_SLOW_CYCLES = 3  # a change in latency must last so many cycles,
_SLOW = 0.75  # each at this share of the gate


def mean(stretch: Floats, row: int) -> Floats:
    average: Floats = stretch[row] / stretch[RECORDS]
    return average


class Excursions:
    def __init__(self, pool: Pool, golden: Floats, materiality: MaterialitySettings) -> None:
        """`golden` is the stretch of the golden cycles, for the channels of all runs."""
        self._golden = golden[VALUE] / np.maximum(golden[RECORDS], 1e-9)
        self._names = pool.layout.signatures
        self._signature = np.resize(pool.signature, golden.shape[1])
        self._materiality = materiality
        size = len(self._signature)
        self.displaced = np.zeros(size, bool)
        self.standing = np.zeros(size, bool)
        self.anchor = np.zeros((4, size))  # the quiet stretch
        self.level = np.zeros((4, size))  # since the last step, but for a return in progress
        self.calm = np.zeros(size)  # Page's CUSUM of the evidence for a return
        self.onset = np.zeros((3, size), np.int32)  # the likeliest, earliest and latest
        self.log_wealth = np.zeros(size)  # when it was rejected
        # How far out the latest cycles were, in deviations. A partial return brings this in.
        self._lately = np.zeros(size)
        self._streaks = np.zeros((2, size), np.int32)  # cycles of changed, and of usual, latency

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
        return near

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
        self.calm[back] = self._streaks[:, back] = 0
        return back

    def judge(self, at: Ints, value: Floats) -> None:
        """Decide which of these displaced channels stand, after a cycle with this mean `value`."""
        for signature in np.unique(self._signature[at]).tolist():
            own = self._signature[at] == signature
            self._judge(self._names[signature], at[own], value[own])

    def _judge(self, name: str, at: Ints, value: Floats) -> None:
        level = self.level[:, at]
        baseline = to_plain(name, mean(self.anchor[:, at], VALUE))
        current = to_plain(name, np.stack([mean(level, VALUE), value]))
        overall, newest = gates_crossed(name, baseline, current, self._materiality)
        # One wild record can move a plain mean against the scores, which it barely touches.
        overall *= self._shift(level, at, VALUE) * self._shift(level, at, SCORE) > 0
        rises = (overall >= 1) & (self.calm[at] == 0)
        stays = self.standing[at] & (overall >= _KEEPS_STANDING)
        if unit_of(name) == "latency":
            shift = self._shift(level, at, VALUE)
            usual = (value - mean(level, VALUE) + shift / 2) * shift < 0  # nearer to the anchor
            streaks = (self._streaks[:, at] + 1) * [(newest >= _SLOW) & ~usual, usual]
            self._streaks[:, at] = streaks
            rises &= streaks[0] >= _SLOW_CYCLES
            stays &= streaks[1] < _SLOW_CYCLES
        home = ~stays & self._came_home(name, at, baseline, current[0])
        self.displaced[at[home]] = False
        self.standing[at] = stays | (rises & ~home)

    def _came_home(self, name: str, at: Ints, anchor: Floats, level: Floats) -> Bools:
        """A change that a channel never detected gets into its anchor. Its end is no new change."""
        golden = to_plain(name, self._golden[at])
        low, high = (bound(golden, [anchor, level]) for bound in (np.minimum, np.maximum))
        was, now = gates_crossed(name, low, high, self._materiality)
        if unit_of(name) == "latency":  # the daily wave may carry the end of a slowdown further
            now *= level > anchor
        towards = (anchor - golden) * (level - anchor) < 0
        home: Bools = towards & (was >= _KEEPS_STANDING) & (now < np.maximum(was, 1))
        return home

    def _shift(self, stretch: Floats, at: Ints, row: int) -> Floats:
        return mean(stretch, row) - mean(self.anchor[:, at], row)

    def change(self, channel: int) -> Shift:
        onset, first, last = self.onset[:, channel].tolist()
        baseline, current = (float(mean(s[:, channel], VALUE)) for s in (self.anchor, self.level))
        return Shift(baseline, current, onset, (first, last))

    def state(self) -> State:
        return {
            "displaced": self.displaced,
            "standing": self.standing,
            "anchor": self.anchor,
            "level": self.level,
            "calm": self.calm,
            "excursion_onset": self.onset,
            "rejected_at": self.log_wealth,
            "lately": self._lately,
            "streaks": self._streaks,
        }
