"""Surges on steady canaries: events that a canary hardly ever had, and that it now has.

Each canary is compared with its own past, so a flaky one drowns no other, and canaries may come
and go. A family or the suite counts a canary's cycle as one trial, whatever its repetitions did,
so one canary's bad cycle is one event. A canary by itself counts each answer.

Arrays have canaries or groups on their first axis, then lanes. A lane is one run, one rate and one
side: events are the ones, or else the zeros.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dedrift.baseline.finding import CANARY, FAMILY, SUITE
from dedrift.baseline.groups import Groups
from dedrift.engines.anytime.landmarks import widened
from dedrift.engines.anytime.model import Shift, State, Terms, Totals
from dedrift.engines.anytime.weights import SURGE_SHARE, group_shares, signature_shares
from dedrift.engines.materiality import gates_crossed
from dedrift.signatures.registry import entry_of
from dedrift.stats import surge
from dedrift.stats.arrays import Bools, Floats, Ints
from dedrift.stats.changepoint import log_onset_prior
from dedrift.stats.special import log_sum_exp
from dedrift.stats.surge import Tally

WINDOWS = np.array([2, 3, 4, 6, 8, 12, 16])  # in cycles
STEADY = 0.0025  # events per answer
SURGES = np.array([0.03, 0.12, 0.9])
_RING = int(WINDOWS[-1])
_WORSE_SHARE = 0.85  # of a rate's weight, for the side on which it is bad
_LASTS = 6.0  # the log evidence that must be left without the worst cycles
_STANDS_OUT = 9.0  # and that names a part of a rejected group
_REST = 5.0  # and that the group needs beyond those parts, to be named itself
_FOLD = 7  # no wobble multiplies a rare rate so many times
_FLAKY = 0.03  # events per answer
_RETURN, _RETURN_CYCLES = 6.0, 2.5  # as for an excursion
_PARTLY_BACK = 0.1  # a cycle with events is weighed against at most this rate
_FADE = 0.9  # of a standing surge's counts, each cycle

# A canary's history is summed up in these rows: its answers, and its cycles as single trials.
EVENTS, ANSWERS, BAD_CYCLES, CYCLES = range(4)


def _rows(events: Floats, answers: Floats) -> Floats:
    return np.stack([events, answers, events > 1e-6, answers > 0], dtype=float)


class Surges:
    def __init__(self, terms: Terms, known: Bools) -> None:
        """`known` is runs x cells: those with golden data."""
        layout, runs = terms.layout, len(known)
        self._groups, self._materiality = Groups(layout), terms.materiality
        self._shape = runs, len(layout.canaries), len(layout.signatures)
        entries = [entry_of(name) for name in layout.signatures]
        self._rates = np.flatnonzero([entry.unit == "rate" for entry in entries])
        self._names = [entries[rate].name for rate in self._rates]
        self._lanes = 2, runs, len(self._rates)
        cells, groups = (
            (n, int(np.prod(self._lanes))) for n in (self._shape[1], self._groups.count)
        )

        worse = np.array([entries[rate].worse or "" for rate in self._rates], str)
        up = np.select([worse == "up", worse == "down"], [_WORSE_SHARE, 1 - _WORSE_SHARE], 0.5)
        of_rate = signature_shares(
            layout, np.logical_or.reduce(known.reshape(self._shape), axis=1)
        )[:, self._rates]
        self._known: Bools = np.tile(self._by_lane(known), 2)
        weight = (
            group_shares(self._groups, self._known)
            * (np.stack([up, 1 - up])[:, None] * of_rate).ravel()
        )
        self._budget = terms.share * terms.settings.alpha * SURGE_SHARE * weight

        self._past = np.sum([_rows(*self._sides(totals)) for totals in terms.golden], axis=0)
        self._ring = np.zeros((_RING, 2, cells[0], cells[1] // 2), np.float32)  # ones and answers
        self._held = np.zeros(cells, bool)  # counts towards a standing surge, not its own history
        self._standing = np.zeros(groups, bool)
        self._since = np.zeros((3, *groups), np.float32)  # events, answers and cycles
        self._calm = np.zeros(groups, np.float32)  # Page's CUSUM of the evidence for a return
        self._wealth = np.zeros(groups, np.float32)
        self._onset = np.zeros((3, *groups), np.int32)  # the likeliest, earliest and latest

    def _by_lane(self, per_cell: NDArray[Any]) -> NDArray[Any]:
        rates = per_cell.reshape(self._shape)[:, :, self._rates]
        return rates.swapaxes(0, 1).reshape(self._shape[1], -1)

    def _sides(self, totals: Totals) -> tuple[Floats, Floats]:
        return _both(self._by_lane(totals.value), self._by_lane(totals.records))

    def step(self, cycle: int, totals: Totals, patience: Ints) -> Bools:
        """`patience` is the bad cycles that a page takes. Both it and the result, which says where
        an alert stands, are runs x signatures."""
        events, answers = self._sides(totals)
        if self._standing.any():
            self._follow(events * self._held, answers * self._held)
        half, place = events.shape[1] // 2, cycle % _RING
        free = ~(self._held[:, :half] | self._held[:, half:])
        self._past += _rows(*_both(*self._ring[place]))
        self._ring[place] = np.stack([events[:, :half], answers[:, :half]]) * free
        # Looking only now and then leaves evidence unused, and so is always allowed.
        bad, cycles = self._past[[BAD_CYCLES, CYCLES]]
        promising = bad <= 2 * STEADY * self._past[ANSWERS] + np.minimum(cycles / 3, 3)
        lanes = np.flatnonzero((promising & (events > 1e-6) & np.tile(free, 2)).any(axis=0))
        if lanes.size:
            self._scan(cycle, lanes, np.tile(patience[:, self._rates].ravel(), 2)[lanes])
        alerts = np.zeros(patience.shape, bool)
        alerts[:, self._rates] = self._standing.any(axis=0).reshape(self._lanes).any(axis=0)
        return alerts

    def _recent(self, cycle: int, lanes: Ints) -> Floats:
        """The rows x cycles, newest first, x canaries x these lanes."""
        side, column = np.divmod(lanes, self._ring.shape[-1])
        ones, answers = self._ring[..., column][(cycle - np.arange(_RING)) % _RING].swapaxes(0, 1)
        return _rows(np.where(side, answers - ones, ones), answers)

    def _scan(self, cycle: int, lanes: Ints, patience: Ints) -> None:
        recent = self._recent(cycle, lanes)
        windows = np.cumsum(recent, axis=1)[:, WINDOWS - 1]
        before = (self._past[..., lanes] + windows[:, -1])[:, None] - windows
        evidence = _mixed(self._of_groups(*_evidence(before, windows)))
        wealth = log_sum_exp(evidence) - np.log(len(WINDOWS)) + log_onset_prior(cycle)
        rejected = wealth + np.log(self._budget[:, lanes] + 1e-300) >= 0
        for at in np.flatnonzero(rejected.any(axis=0)):
            best = evidence[..., at].argmax(axis=0)
            own = before[..., at], recent[..., at], best, rejected[:, at], int(patience[at])
            self._raise(cycle, int(lanes[at]), wealth[:, at], *own)

    def _of_groups(self, by_cycles: Floats, by_answers: Floats) -> Floats:
        """From surges x windows x canaries, to groups in their place."""
        total = np.moveaxis(self._groups.total(np.moveaxis(by_cycles, 2, 0)), 0, 2)
        total[:, :, self._groups.scope == CANARY] = by_answers
        return total

    def _raise(
        self,
        cycle: int,
        lane: int,
        wealth: Floats,
        before: Floats,
        recent: Floats,
        best: Ints,
        rejected: Bools,
        patience: int,
    ) -> None:
        """Of one lane's rejected groups, each at its `best` window, let the lasting stand."""
        groups, each = self._groups, np.arange(self._groups.count)
        steady = (before[EVENTS] <= _FLAKY * before[ANSWERS]) | (before[BAD_CYCLES] <= 1)
        steady &= before[ANSWERS] > 0
        own = recent[EVENTS]
        shared = (recent[BAD_CYCLES] * steady[0]).sum(axis=1, keepdims=True)
        by_cycles = _evidence(before, _trimmed(recent, shared, patience - 1))[0]
        by_answers = _evidence(before, _trimmed(recent, own, patience - 1))[1]
        left = _mixed(self._of_groups(by_cycles, by_answers))[best, each]
        windows = np.cumsum(recent, axis=1)[:, WINDOWS - 1]
        by_cycles, by_answers = _evidence(before, windows)
        whole = _mixed(self._of_groups(by_cycles, by_answers))[best, each]
        counted = np.stack([*windows[:2], *before[:2]]) * steady
        counts = groups.total(np.moveaxis(counted, 2, 0))[each, :, best].T
        new, old = counts[::2] / np.maximum(counts[1::2], 1e-9)
        # Canaries that seem steady may only have been lucky, as their like across the suite shows.
        alike = (counted[2].sum(axis=1) + 1) / np.maximum(counted[3].sum(axis=1), 1)
        material = new >= _FOLD * np.maximum(old, alike[best])
        material &= self._gates(lane, old, new) >= 1
        lasting = rejected & material & (left >= _LASTS) & ~self._standing[:, lane]
        if not lasting.any():
            return

        # The narrowest groups that account for it are named, and a wider one only beyond them.
        under = lasting[groups.of_canary].any(axis=0)
        inside = groups.total(under * 1.0) == groups.total(np.ones(groups.canaries))
        found = lasting | (inside & material & (whole >= _STANDS_OUT) & (left >= _LASTS / 2))
        found &= (self._budget[:, lane] > 0) & ~self._standing[:, lane]
        for scope in (FAMILY, SUITE):
            named = (found & (groups.scope > scope))[groups.of_canary].any(axis=0)
            rest = _mixed(self._of_groups(by_cycles * ~named, by_answers))[best, each]
            share = groups.total(named * 1.0) / np.maximum(
                groups.total(1.0 * self._known[:, lane]), 1
            )
            found &= (groups.scope != scope) | (share == 0) | (share > 0.5) | (rest >= _REST)

        self._wealth[found, lane] = np.maximum(wealth, wealth[lasting].max() * ~lasting)[found]
        # Per canary, the cycles that a found group's window spans.
        own = best[groups.of_canary]
        counts = found[groups.of_canary] & steady[own, np.arange(groups.canaries)]
        self._stand(cycle, lane, found, recent, (counts * WINDOWS[own]).max(axis=0))

    def _stand(self, cycle: int, lane: int, found: Bools, recent: Floats, spans: Ints) -> None:
        """Date these groups' surges from their first events, and keep those out of the history."""
        ages = np.arange(_RING)[:, None]
        events, answers = (self._groups.total(row.T)[found] for row in recent[:2] * (ages < spans))
        age = (ages.T * (events > 1e-6)).max(axis=1)
        since = events.sum(axis=1), (answers * (age[:, None] >= ages.T)).sum(axis=1), age + 1
        reach = (3 * since[2] / np.maximum(since[0], 1)).astype(int)  # the usual wait for three
        self._onset[:, found, lane] = cycle - age, *widened(cycle - age - reach, cycle - age, cycle)
        self._since[:, found, lane] = since
        self._standing[:, lane] |= found
        self._held[:, lane] |= spans > 0
        self._ring[..., lane % self._ring.shape[-1]] *= ((cycle - ages) % _RING >= spans)[:, None]

    def _gates(self, lane: int, old: Floats, new: Floats) -> Floats:
        return gates_crossed(self._names[lane % len(self._names)], old, new, self._materiality)

    def _anchors(self) -> Floats:
        """Per group and lane, the events and the answers in its held canaries' quiet history."""
        history = self._past[:2] + _both(*self._ring.sum(axis=0))
        return np.stack([self._groups.total(row * self._held) for row in history])

    def _follow(self, events: Floats, answers: Floats) -> None:
        """Weigh a cycle of the held canaries for a return to their quiet rate."""
        now = np.stack([self._groups.total(events), self._groups.total(answers)])
        at = self._standing & (now[ANSWERS] > 0)
        (hits, tries), since, quiet = now[:, at], self._since[:, at], self._anchors()[:, at]
        anchor = (quiet[EVENTS] + 0.5) / (quiet[ANSWERS] + 1)
        level = np.minimum(since[EVENTS] / since[ANSWERS], np.where(hits > 0, _PARTLY_BACK, 0.99))
        level = np.maximum(level, np.minimum(3 * anchor + 0.01, 0.99))
        gain = hits * np.log(anchor / level) + (tries - hits) * np.log((1 - anchor) / (1 - level))
        needed = _RETURN + np.log(since[2])
        self._calm[at] = calm = np.maximum(
            self._calm[at] + np.minimum(gain, needed / _RETURN_CYCLES), 0
        )
        # A return in progress must not wear the level down, but neither may luck hold it up.
        counts = (calm == 0) | (level < _PARTLY_BACK)
        self._since[:2, at] = np.where(counts, _FADE * since[:2] + [hits, tries], since[:2])
        self._since[2, at] += 1
        self._standing[at] = calm < needed
        self._calm *= self._standing
        self._held &= self._standing[self._groups.of_canary].any(axis=0)

    def shifts(self) -> Iterator[Shift]:
        if not self._standing.any():
            return
        anchors = self._anchors()
        flaky = self._groups.total(1.0 * (self._known & ~self._held)) > 0
        for group, lane in np.argwhere(self._standing).tolist():
            side, _, rate = np.unravel_index(lane, self._lanes)
            rates = (
                s[EVENTS, group, lane] / s[ANSWERS, group, lane] for s in (anchors, self._since)
            )
            old, new = (float(1 - share if side else share) for share in rates)
            onset, first, last = self._onset[:, group, lane].tolist()
            rest = onset, (first, last), float(self._wealth[group, lane]), bool(flaky[group, lane])
            yield Shift(int(self._rates[rate]), group, old, new, *rest)

    def cycles_in_use(self) -> Ints:
        return self._onset[:, self._standing].ravel()

    def state(self) -> State:
        def by_side(array: NDArray[Any]) -> NDArray[Any]:
            return np.moveaxis(array.reshape(*array.shape[:-1], 2, len(self._rates)), -2, 0)

        of_groups: dict[str, NDArray[Any]] = {
            "standing": self._standing,
            "since": self._since,
            "calm": self._calm,
            "wealth": self._wealth,
            "onset": self._onset,
        }
        state: State = {"surge_ring": (self._ring, ("canary", "rate"))}
        for name, array in (("past", self._past), ("held", self._held)):
            state[f"surge_{name}"] = by_side(array), ("canary", "rate")
        for name, array in of_groups.items():
            state[f"surge_{name}"] = by_side(array), ("group", "rate")
        return state


def _both(ones: Floats, answers: Floats) -> tuple[Floats, Floats]:
    """The events and the answers of both sides."""
    return np.concatenate([ones, answers - ones], axis=-1), np.tile(answers, 2)


def _trimmed(recent: Floats, badness: Floats, worst: int) -> Floats:
    """Each window's rows, without its cycles of the greatest `badness`: so many, or an eighth."""
    kept = []
    for size in WINDOWS:
        rank = (-badness[:size]).argsort(axis=0, kind="stable").argsort(axis=0)
        kept.append((recent[:, :size] * (rank >= max(worst, size // 8))).sum(axis=1))
    return np.stack(kept, axis=1)


def _evidence(before: Floats, windows: Floats) -> tuple[Floats, Floats]:
    """Each canary's log e-value for each size of surge, counting its cycles, and its answers."""
    by_cycles, by_answers = np.zeros((2, len(SURGES), *windows.shape[1:]))
    at = (before[EVENTS] + windows[EVENTS] > 1e-6) & (windows[CYCLES] > 0) & (before[CYCLES] > 0)
    old, new = before[:, at], windows[:, at]
    each = new[ANSWERS] / new[CYCLES]
    steady, surged = (1 - (1 - rate) ** each for rate in (STEADY, SURGES[:, None]))
    # Cycles of fewer answers had less chance to be bad, so they count for less.
    cycles = np.clip(old[ANSWERS] / each, old[BAD_CYCLES], old[CYCLES])
    by_cycles[:, at] = surge.log_e_value(
        Tally(old[BAD_CYCLES], cycles), Tally(*new[2:]), steady, surged
    )
    by_answers[:, at] = surge.log_e_value(
        Tally(*old[:2]), Tally(*new[:2]), np.array(STEADY), SURGES[:, None]
    )
    return by_cycles, by_answers


def _mixed(evidence: Floats) -> Floats:
    """The mean over the sizes of surge."""
    mean: Floats = log_sum_exp(evidence) - np.log(len(SURGES))
    return mean
