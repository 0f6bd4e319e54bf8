"""Surges on steady canaries: events that a canary hardly ever had, and that it now has.

Arrays have canaries or groups on their first axis, then lanes. A lane is one run, one rate and one
side: events are the ones, or else the zeros.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dedrift.baseline.finding import SUITE
from dedrift.baseline.groups import Groups
from dedrift.engines.anytime.landmarks import widened
from dedrift.engines.anytime.look import ANSWERS, BAD_CYCLES, CYCLES, EVENTS, STEADY, Look, rows
from dedrift.engines.anytime.model import Shift, State, Terms, Totals
from dedrift.engines.anytime.weights import SURGE_SHARE, group_shares, signature_shares
from dedrift.engines.materiality import gates_crossed
from dedrift.signatures.registry import entry_of
from dedrift.stats.arrays import Bools, Floats, Ints
from dedrift.stats.changepoint import log_onset_prior

WINDOWS = np.array([2, 3, 4, 6, 8, 12, 16])  # in cycles
# A cycle's weight is divided among its looks: without extra rounds, after one, after two, ...
LOOK_SHARES = (0.75, 0.0, 0.05, 0.05, 0.05, 0.05, 0.05)
MOST_ROUNDS = len(LOOK_SHARES) - 1
_RING = int(WINDOWS[-1])
_BURSTS_PATIENCE = 5  # for failed calls: a window may hold two bursts, each across two rounds
_ROUNDS_PATIENCE = 3  # bad rounds that a page takes, counting the cycle itself
# So many golden answers without a loop, or the like, count as so many more without one.
_BELIEVED_FROM, _BELIEVED_AS = 150, 3000
_WORSE_SHARE = 0.85  # of a rate's weight, for the side on which it is bad
_RETURN, _RETURN_CYCLES = 6.0, 2.5  # as for an excursion
_PARTLY_BACK = 0.1  # a cycle with events is weighed against at most this rate
_FADE = 0.9  # of a standing surge's counts, each cycle


class Surges:
    def __init__(self, terms: Terms, known: Bools) -> None:
        """`known` is runs x cells: those with golden data."""
        layout, runs = terms.layout, len(known)
        self._groups, self._materiality = Groups(layout), terms.materiality
        self._shape = runs, len(layout.canaries), len(layout.signatures)
        entries = [entry_of(name) for name in layout.signatures]
        self._rates = np.flatnonzero([entry.unit == "rate" for entry in entries])
        self._names = [entries[rate].name for rate in self._rates]
        self._operational = np.array([entries[rate].operational for rate in self._rates], bool)
        self._lanes = 2, runs, len(self._rates)
        self._known: Bools = np.tile(self._by_lane(known), 2)

        worse = np.array([entries[rate].worse or "" for rate in self._rates], str)
        up = np.select([worse == "up", worse == "down"], [_WORSE_SHARE, 1 - _WORSE_SHARE], 0.5)
        shares = signature_shares(layout, np.logical_or.reduce(known.reshape(self._shape), axis=1))
        of_lane = (np.stack([up, 1 - up])[:, None] * shares[:, self._rates]).ravel()
        weight = SURGE_SHARE * of_lane * group_shares(self._groups, self._known)
        self._budget = terms.share * terms.settings.alpha * weight

        cells, groups = self._known.shape, weight.shape
        self._past = np.sum([rows(*self._sides(totals)) for totals in terms.golden], axis=0)
        events, answers = self._past[:2].sum(axis=1)
        unheard_of = np.array([entries[rate].unheard_of for rate in self._rates], bool)
        believed = np.resize(unheard_of, len(events)) & (events == 0) & (answers >= _BELIEVED_FROM)
        self._past *= np.where(believed, np.maximum(_BELIEVED_AS / np.maximum(answers, 1), 1), 1)
        self._ring = np.zeros((_RING, 2, cells[0], cells[1] // 2), np.float32)  # ones and answers
        self._held = np.zeros(cells, bool)  # counts towards a standing surge, not its own history
        self._standing = np.zeros(groups, bool)
        self._since = np.zeros((3, *groups), np.float32)  # events, answers and cycles
        self._typical = np.zeros(groups, np.float32)  # the least quiet rate to expect again
        self._calm = np.zeros(groups, np.float32)  # Page's CUSUM of the evidence for a return
        self._wealth = np.zeros(groups, np.float32)
        self._onset = np.zeros((3, *groups), np.int32)  # the likeliest, earliest and latest
        self.suspects: Bools = np.zeros(cells[0], bool)
        """The canaries that are worth another round, after the last step."""

    def _by_lane(self, per_cell: NDArray[Any]) -> NDArray[Any]:
        rates = per_cell.reshape(self._shape)[:, :, self._rates]
        return rates.swapaxes(0, 1).reshape(self._shape[1], -1)

    def _sides(self, totals: Totals) -> tuple[Floats, Floats]:
        return _both(self._by_lane(totals.value), self._by_lane(totals.records))

    def _free(self) -> Bools:
        free: Bools = ~np.logical_or(*np.split(self._held, 2, axis=1))
        return free

    def step(self, cycle: int, totals: Totals, rounds: Sequence[Totals], patience: Ints) -> Bools:
        """`patience` is the bad cycles that a page takes. Both it and the result, which says where
        an alert stands, are runs x signatures."""
        events, answers = self._sides(totals)
        if self._standing.any():
            self._follow(events * self._held, answers * self._held)
        place, free = cycle % _RING, self._free()
        self._past += rows(*_both(*self._ring[place]))
        self._ring[place] = np.stack([events, answers])[..., : free.shape[1]] * free
        # Looking only now and then leaves evidence unused, and so is always allowed.
        bad, cycles = self._past[[BAD_CYCLES, CYCLES]]
        promising = bad <= 2 * STEADY * self._past[ANSWERS] + np.minimum(cycles / 3, 3)
        lanes = np.flatnonzero((promising & (events > 1e-6) & np.tile(free, 2)).any(axis=0))
        self.suspects[:] = False
        if lanes.size:
            of_lane = np.tile(patience[:, self._rates].ravel(), 2)[lanes]
            self._scan(cycle, lanes, of_lane, [totals, *rounds[:MOST_ROUNDS]])
        alerts = np.zeros(patience.shape, bool)
        alerts[:, self._rates] = self._standing.any(axis=0).reshape(self._lanes).any(axis=0)
        return alerts

    def _scan(self, cycle: int, lanes: Ints, patience: Ints, rounds: Sequence[Totals]) -> None:
        """Look after the cycle and each of its rounds, at the groups that were asked whole."""
        groups = self._groups
        asked = [totals.records.reshape(self._shape).any(axis=(0, 2)) for totals in rounds]
        whole = self._budget[:, lanes] > 0
        # Calls fail in bursts, which would fill a small round, so the service is only tried whole.
        service = self._operational[lanes % len(self._names)]
        for done, share in enumerate(LOOK_SHARES[: len(rounds)]):
            complete = (groups.total(asked[0] & ~asked[done]) == 0)[:, None]
            whole &= complete & (complete[SUITE] | ~service)
            recent = self._recent(cycle, lanes, rounds[done:0:-1])
            look = Look(groups, self._past[..., lanes], recent, WINDOWS + max(done - 1, 0))
            wealth = look.log_e_value + log_onset_prior(cycle)
            rejected = whole & (wealth + np.log(share * self._budget[:, lanes] + 1e-300) >= 0)
            if (at := np.flatnonzero(rejected.any(axis=0))).size:
                own, needed = look.only(at), patience[at]
                if done:
                    needed = np.where(service[at], _BURSTS_PATIENCE, _ROUNDS_PATIENCE)
                eligible = (whole & ~self._standing[:, lanes])[:, at] & self._material(
                    lanes[at], own
                )
                found = own.found(rejected[:, at], eligible, needed)
                self._stand(cycle, lanes[at], found, own, done, wealth[:, at])
        if len(rounds) <= MOST_ROUNDS and len(rounds[0].records) == 1:
            suspects = look.suspects(min(len(rounds), 2)) & whole & ~self._standing[:, lanes]
            suspects[SUITE + 1 :] &= ~service
            self.suspects = suspects[groups.of_canary].any(axis=(0, 2)) & asked[0]

    def _material(self, lanes: Ints, look: Look) -> Bools:
        old, new = look.rates
        gates = [
            gates_crossed(self._names[rate], old[:, at], new[:, at], self._materiality)
            for at, rate in enumerate(lanes % len(self._names))
        ]
        return np.column_stack(gates) >= 1

    def _recent(self, cycle: int, lanes: Ints, rounds: Sequence[Totals]) -> Floats:
        """Rows x these rounds and then the cycles, newest first, x canaries x these lanes."""
        side, column = np.divmod(lanes, self._ring.shape[-1])
        extra = [
            np.stack(self._sides(totals))[..., column] * self._free()[:, column]
            for totals in rounds
        ]
        cycles = self._ring[..., column][(cycle - np.arange(_RING)) % _RING]
        ones, answers = np.stack([*extra, *cycles], axis=1)
        return rows(np.where(side, answers - ones, ones), answers)

    def _stand(
        self, cycle: int, lanes: Ints, found: Bools, look: Look, rounds: int, wealth: Floats
    ) -> None:
        """Date the found surges from their first events, and keep those out of the history."""
        spans, (groups, own) = look.spans(found), np.nonzero(found)
        places = np.arange(look.recent.shape[1])[:, None]
        counted = look.recent[:2] * (places[..., None] < spans)
        events, answers = (
            self._groups.total(row.swapaxes(0, 1))[groups, :, own].T for row in counted
        )
        oldest = (places * (events > 1e-6)).max(axis=0)
        age, at = np.maximum(oldest - rounds, 0), (slice(None), groups, lanes[own])
        self._since[at] = events.sum(axis=0), (answers * (places <= oldest)).sum(axis=0), age + 1
        reach = (3 * (age + 1) / np.maximum(events.sum(axis=0), 1)).astype(
            int
        )  # the wait for three
        self._onset[at] = cycle - age, *widened(cycle - age - reach, cycle - age, cycle)
        self._wealth[at[1:]], self._typical[at[1:]] = wealth[found], look.typical()[found]
        self._standing[:, lanes] |= found
        self._held[:, lanes] |= spans > 0
        ages = ((cycle - np.arange(_RING)) % _RING + rounds)[:, None]
        for lane, span in zip(lanes, spans.T, strict=True):
            self._ring[..., lane % self._ring.shape[-1]] *= (ages >= span)[:, None]

    def _anchors(self) -> Floats:
        """Per group and lane, the events and the answers in its held canaries' quiet history."""
        history = self._past[:2] + _both(*self._ring.sum(axis=0))
        return np.stack([self._groups.total(row * self._held) for row in history])

    def _follow(self, events: Floats, answers: Floats) -> None:
        """Weigh a cycle of the held canaries for a return to their quiet rate."""
        now = np.stack([self._groups.total(events), self._groups.total(answers)])
        at = self._standing & (now[ANSWERS] > 0)
        (hits, tries), since, quiet = now[:, at], self._since[:, at], self._anchors()[:, at]
        anchor = np.clip((quiet[EVENTS] + 0.5) / (quiet[ANSWERS] + 1), self._typical[at], 0.5)
        level = np.minimum(since[EVENTS] / since[ANSWERS], np.where(hits > 0, _PARTLY_BACK, 0.99))
        level = np.maximum(level, np.minimum(3 * anchor + 0.01, 0.99))
        gain = hits * np.log(anchor / level) + (tries - hits) * np.log((1 - anchor) / (1 - level))
        needed = _RETURN + np.log(since[2])
        self._calm[at] = calm = np.maximum(
            self._calm[at] + np.minimum(gain, needed / _RETURN_CYCLES), 0
        )
        # A return in progress must not wear the level down, but neither may luck hold it up.
        counts = (calm == 0) | ((level < _PARTLY_BACK) & (calm < needed / 3))
        self._since[:2, at] = np.where(counts, _FADE * since[:2] + [hits, tries], since[:2])
        self._since[2, at] += 1
        self._standing[at] = calm < needed
        self._calm *= self._standing
        self._held &= self._standing[self._groups.of_canary].any(axis=0)

    def shifts(self) -> Iterator[Shift]:
        if not self._standing.any():
            return
        anchors = self._anchors()
        flaky = self._groups.total(self._known & ~self._held) > 0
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
            "typical": self._typical,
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
