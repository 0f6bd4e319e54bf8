"""One look for a surge: each recent window of cycles against all that came before it.

Each canary is compared with its own past, so a flaky one drowns no other, and canaries may come
and go. A family or the suite counts a canary's cycle as one trial, whatever its repetitions did,
so one canary's bad cycle is one event. A canary by itself counts each answer.
"""

from functools import cached_property

import numpy as np

from dedrift.baseline.finding import CANARY, FAMILY, SUITE
from dedrift.baseline.groups import Groups
from dedrift.stats import surge
from dedrift.stats.arrays import Bools, Floats, Ints
from dedrift.stats.special import log_sum_exp
from dedrift.stats.surge import Tally

STEADY = 0.0025  # events per answer, as are the next two
SURGES = np.array([0.03, 0.12, 0.9])
FLAKY = 0.03
_FEW = 4  # events, in all
FOLD = 7  # no wobble multiplies a rare rate so many times
_LASTS = 6.0  # the log evidence that must be left without the worst cycles,
_STANDS_OUT = 9.0  # that names a part of a rejected group,
_REST = 5.0  # that the group needs beyond those parts to be named itself,
_SUSPECT = 1.5  # and that makes a family or the suite worth asking again

# A canary's history is summed up in these rows: its answers, and its cycles as single trials.
EVENTS, ANSWERS, BAD_CYCLES, CYCLES = range(4)


def rows(events: Floats, answers: Floats) -> Floats:
    return np.stack([events, answers, events > 1e-6, answers > 0], dtype=float)


class Look:
    """`past` is rows x canaries x lanes, and `recent` has the cycles since, newest first, as its
    second axis. A window is the newest so many of them, for each of `sizes`. A lane is one series
    of events for every canary."""

    def __init__(self, groups: Groups, past: Floats, recent: Floats, sizes: Ints) -> None:
        self._groups, self._past, self.recent, self._sizes = groups, past, recent, sizes
        sums = np.cumsum(recent, axis=1)
        self._windows = sums[:, sizes - 1]
        self._before = (past + sums[:, -1])[:, None] - self._windows
        self._of_canaries = _evidence(self._before, self._windows)
        evidence = self._of_groups(*self._of_canaries)
        self._best = evidence.argmax(axis=0)
        self.log_e_value: Floats = log_sum_exp(evidence) - np.log(len(sizes))
        """Groups x lanes, like the results of the methods."""

    def only(self, lanes: Ints) -> "Look":
        return Look(self._groups, self._past[..., lanes], self.recent[..., lanes], self._sizes)

    def _of_groups(self, by_cycles: Floats, by_answers: Floats) -> Floats:
        """From surges x windows x canaries x lanes to windows x groups x lanes."""
        total = self._totals(by_cycles)
        total[:, :, self._groups.scope == CANARY] = by_answers
        mean: Floats = log_sum_exp(total) - np.log(len(SURGES))
        return mean

    def _totals(self, per_canary: Floats) -> Floats:
        return np.moveaxis(self._groups.total(np.moveaxis(per_canary, -2, 0)), 0, -2)

    def _at_best(self, per_window: Floats) -> Floats:
        best: Floats = np.take_along_axis(per_window, self._best[None], axis=0)[0]
        return best

    @cached_property
    def _steady(self) -> Bools:
        """Windows x canaries x lanes: those that had hardly any event before."""
        events, answers, bad, cycles = self._before
        steady: Bools = ((events <= FLAKY * answers) | (bad <= 1)) & (bad < cycles)
        return steady

    @cached_property
    def rates(self) -> tuple[Floats, Floats]:
        """Of each group's steady canaries, before and in its best window."""
        old, new = (
            self._at_best(self._totals(part[EVENTS] * self._steady))
            / np.maximum(self._at_best(self._totals(part[ANSWERS] * self._steady)), 1e-9)
            for part in (self._before, self._windows)
        )
        return old, new

    def typical(self) -> Floats:
        """The earlier rate of all canaries that could as well have seemed steady.

        Those that did were picked for it, so their own rate flatters them.
        """
        alike = self._steady | (self._before[EVENTS] <= _FEW)
        events, answers = (self._before[:2] * alike).sum(axis=2)
        return np.take_along_axis(events / np.maximum(answers, 1), self._best, axis=0)

    def _beyond_wobble(self) -> Bools:
        """Canaries that seem steady may only have been lucky, as their like in the suite shows."""
        events, answers = (self._before[:2] * self._steady).sum(axis=2)
        alike = np.take_along_axis((events + 1) / np.maximum(answers, 1), self._best, axis=0)
        beyond: Bools = self.rates[1] >= FOLD * np.maximum(self.rates[0], alike)
        return beyond

    def _left(self, worst: Ints) -> Floats:
        """The evidence without each best window's worst cycles: so many, or an eighth of them."""

        def trimmed(badness: Floats) -> Floats:
            kept = []
            for size in self._sizes:
                rank = (-badness[:size]).argsort(axis=0, kind="stable").argsort(axis=0)
                kept.append((self.recent[:, :size] * (rank >= np.maximum(worst, size // 8))).sum(1))
            return np.stack(kept, axis=1)

        shared = (self.recent[BAD_CYCLES] * self._steady[0]).sum(axis=1, keepdims=True)
        by_cycles = _evidence(self._before, trimmed(shared))[0]
        by_answers = _evidence(self._before, trimmed(self.recent[EVENTS]))[1]
        return self._at_best(self._of_groups(by_cycles, by_answers))

    def found(self, rejected: Bools, eligible: Bools, patience: Ints) -> Bools:
        """The narrowest groups that account for what lasts, and wider ones beyond them."""
        groups, (by_cycles, by_answers) = self._groups, self._of_canaries
        eligible, left = eligible & self._beyond_wobble(), self._left(patience - 1)
        lasting = rejected & eligible & (left >= _LASTS)
        inside = groups.total(~lasting[groups.of_canary].any(axis=0)) == 0
        whole = self._at_best(self._of_groups(by_cycles, by_answers))
        found: Bools = lasting | (inside & eligible & (whole >= _STANDS_OUT) & (left >= _LASTS / 2))
        known = np.maximum(groups.total(self._past[CYCLES] > 0), 1)
        for scope in (FAMILY, SUITE):
            named = (found & (groups.scope > scope)[:, None])[groups.of_canary].any(axis=0)
            rest = self._at_best(self._of_groups(by_cycles * ~named, by_answers))
            share = groups.total(named) / known
            found &= (
                (groups.scope != scope)[:, None] | (share == 0) | (share > 0.5) | (rest >= _REST)
            )
        return found

    def spans(self, found: Bools) -> Ints:
        """Canaries x lanes: the longest best window of a found group, in which they were steady."""
        best = self._best[self._groups.of_canary]
        counts = found[self._groups.of_canary] & np.take_along_axis(self._steady, best, axis=0)
        spans: Ints = (counts * self._sizes[best]).max(axis=0)
        return spans

    def suspects(self, newest: int) -> Bools:
        """A steady canary with an event just now, and a group with some evidence and an event in
        the `newest` so many cycles."""
        events = self._totals(self.recent[BAD_CYCLES, :newest] * self._steady[0]) > 0
        wide = events.any(axis=0) & (self.log_e_value >= _SUSPECT)
        return np.where((self._groups.scope == CANARY)[:, None], events[0], wide)


def _evidence(before: Floats, windows: Floats) -> tuple[Floats, Floats]:
    """Each canary's log e-value for each size of surge, counting its cycles, and its answers."""
    by_cycles, by_answers = np.zeros((2, len(SURGES), *windows.shape[1:]))
    at = (before[EVENTS] + windows[EVENTS] > 1e-6) & (windows[CYCLES] > 0) & (before[CYCLES] > 0)
    old, new, rates = before[:, at], windows[:, at], (np.array(STEADY), SURGES[:, None])
    by_answers[:, at] = surge.log_e_value(Tally(*old[:2]), Tally(*new[:2]), *rates)
    # Cycles of fewer answers had less chance to be bad, so they count for less.
    each = new[ANSWERS] / new[CYCLES]
    earlier = Tally(old[BAD_CYCLES], np.clip(old[ANSWERS] / each, old[BAD_CYCLES], old[CYCLES]))
    steady, surged = (1 - (1 - rate) ** each for rate in rates)
    by_cycles[:, at] = surge.log_e_value(earlier, Tally(*new[2:]), steady, surged)
    return by_cycles, by_answers
