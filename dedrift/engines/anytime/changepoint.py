"""`rate_model = "changepoint"`: evidence, rejection, the rules for a page, and alerts.

docs/anytime.md gives the method and the proof.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from dedrift.baseline.finding import CANARY, SUITE
from dedrift.baseline.groups import Groups
from dedrift.engines.anytime import naming, rules, tuning
from dedrift.engines.anytime.alerts import Alert, alerts_of
from dedrift.engines.anytime.lanes import FALL, Lane
from dedrift.engines.anytime.looks import Looks, View
from dedrift.engines.anytime.memory import Memory
from dedrift.engines.anytime.model import Nearest, Shift, State, Terms, Totals
from dedrift.engines.anytime.saved import places
from dedrift.engines.anytime.sources import NumberSource, RateSource, Source
from dedrift.signatures.registry import entry_of
from dedrift.stats.arrays import Bools, Floats, Ints
from dedrift.stats.ebh import e_bh

_MOST_TOGETHER = 3.0  # in logs: e-BH is not asked about looks further below their thresholds
_MAY_HAVE_DIED = 4.0  # the least log evidence of a canary that has


class Changepoint:
    def __init__(self, terms: Terms) -> None:
        self._terms, self._groups = terms, Groups(terms.layout)
        shares = np.array([entry_of(name).shares for name in terms.layout.signatures], float)
        budget = terms.share * terms.settings.alpha * shares / max(shares.sum(), 1)
        self._rates = RateSource(terms, self._groups, budget)
        self._numbers = NumberSource(terms, self._groups, budget)
        self._sources: dict[str, Source] = {"rates": self._rates, "numbers": self._numbers}
        self.alerts: list[Alert] = []
        self._seen: list[Looks] = []  # of the last cycle, with no retest
        self._suspects = np.zeros(self._groups.canaries, bool)

    def step(self, cycle: int, totals: Totals, retests: Sequence[Totals] = ()) -> Bools:
        for source in self._sources.values():
            source.add(cycle, totals)
        self.alerts = [alert for alert in self.alerts if not self._recovers(alert)]
        self._seen, retests = [], retests[: tuning.MOST_RETESTS]
        self._suspects[:] = False
        for source in self._sources.values():
            for done in range(1 if source is self._numbers else 1 + len(retests)):
                looks = source.looks(self._view(source, totals, retests[:done]))
                self.alerts += alerts_of_pages(looks, source.rules, self._standing(looks))
                self._seen += [] if done else [looks]
            if source is not self._numbers and len(retests) < tuning.MOST_RETESTS:
                self._suspect(looks)
        standing = np.zeros((len(totals.records), len(self._terms.layout.signatures)), bool)
        for alert in self.alerts:
            standing[alert.lane.run, alert.lane.column] = True
        return standing

    def _recovers(self, alert: Alert) -> bool:
        """If so, the episode is forgotten, and the quiet history before it is kept."""
        source = next(source for source in self._sources.values() if source.holds(alert.lane))
        over = alert.follow(source.newest(alert.lane, alert.canaries, alert.side == FALL))
        if over:
            source.forget(alert.lane, alert.canaries, alert.onsets[1])
        return over

    def _view(self, source: Source, totals: Totals, retests: Sequence[Totals]) -> View:
        """A group with an alert is not tested, and its canaries count in no wider group."""
        groups, (memory, lanes, counts) = self._groups, source.past(retests)
        tested = np.ones((groups.count, len(lanes)), bool)
        for alert in self.alerts:
            for lane in lanes.of_topic(alert.lane):
                tested[alert.group, lane] = False
                counts[: groups.scope[alert.group], alert.canaries, lane] = False
        if retests:
            tested &= self._asked_whole(totals, retests, lanes.operational)
        return View(memory, lanes, counts, tested, log_weights(memory))

    def _asked_whole(self, totals: Totals, retests: Sequence[Totals], operational: Bools) -> Bools:
        """Who was asked again depends on the answers, so only whole groups may be tested.

        Calls fail in bursts, which would fill a small retest, so for them it takes the suite.
        """
        asked = [
            each.records.reshape(self._groups.canaries, -1).any(axis=1)
            for each in (totals, *retests)
        ]
        whole = self._groups.total(asked[0] & ~np.all(asked[1:], axis=0)) == 0
        tested: Bools = whole[:, None] & (whole[SUITE] | ~operational)
        return tested

    def _standing(self, looks: Looks) -> Floats:
        lanes = looks.view.lanes
        moves = np.zeros((2, self._groups.count, len(lanes)))
        for alert in self.alerts:
            moves[alert.side, alert.group, lanes.of_topic(alert.lane)] = max(alert.moves[0], 1e-9)
        return moves

    def _suspect(self, looks: Looks) -> None:
        """Some evidence, to which the newest answers have added, and no alert yet."""
        if len(self._terms.golden[0].records) > 1:
            return
        lanes, scope = looks.view.lanes, looks.scope
        rarity = np.log(self._rates.lanes.budget.max() / lanes.budget[looks.lane])
        some = looks.evidence >= np.array(tuning.SUSPECT)[scope] + rarity
        some &= (looks.cycles <= tuning.SUSPECT_CYCLES) & (
            (scope == SUITE) | ~lanes.operational[looks.lane]
        )
        some &= (
            self._standing(looks)[looks.side, self._groups.around(looks.group), looks.lane].max(
                axis=0
            )
            == 0
        )
        some &= ~lanes.worse[1 - looks.side, looks.lane]
        if not some.any():
            return
        looks = looks.only(some)
        for whole in naming.strongest(looks, np.flatnonzero(looks.excess[-1] > 1e-9)).tolist():
            canaries = np.flatnonzero(
                (looks.lane == looks.lane[whole])
                & (looks.scope == CANARY)
                & (looks.first == looks.first[whole])
            )
            canaries = canaries[
                self._groups.around(looks.group[canaries])[looks.scope[whole]] == looks.group[whole]
            ]
            if (
                looks.scope[whole] == CANARY
                or len(canaries) != 1
                or not naming.is_explained(looks, whole, canaries)
            ):
                self._suspects |= self._groups.members(looks.group[whole])

    def suspects(self) -> Ints:
        return np.flatnonzero(self._suspects)

    def shifts(self) -> Iterator[Shift]:
        first_run = (alert for alert in self.alerts if not alert.lane.run)
        return (a.shift() for a in sorted(first_run, key=lambda a: (a.lane.column, a.group)))

    def nearest(self) -> Iterator[Nearest]:
        """A signature with no evidence worth a bet shows none, against the suite's threshold."""
        found: dict[str, list[Nearest]] = {name: [] for name in self._terms.layout.signatures}
        for looks in self._seen:
            view, threshold = looks.view, looks.threshold
            usual = -view.lanes.log_budget.max(axis=(0, 1)) - view.log_weight[-1]
            for lane, bar in zip(view.lanes.all, usual.tolist(), strict=True):
                found[lane.signature].append(Nearest(lane.signature, SUITE, 0.0, bar))
            order = np.argsort(threshold - looks.evidence)
            for n in order[np.unique(looks.lane[order], return_index=True)[1]].tolist():
                name = view.lanes.all[looks.lane[n]].signature
                values = float(looks.evidence[n]), float(threshold[n])
                found[name].append(Nearest(name, int(looks.group[n]), *values))
        for alert in self.alerts:
            own = found[alert.lane.signature]
            own.append(own[0]._replace(group=alert.group, log_wealth=alert.log_wealth))
        return (
            max(own, key=lambda n: n.log_wealth - n.log_threshold) for own in found.values() if own
        )

    def cycles_in_use(self) -> Ints:
        onsets = [onset for alert in self.alerts for onset in alert.onsets]
        return np.append(self._rates.memory.start, onsets)

    def state(self) -> State:
        layout = self._terms.layout
        state: State = {"canaries": layout.canaries, "alerts": list(map(self._saved, self.alerts))}
        for name, source in self._sources.items():
            state |= {f"{name}.{key}": value for key, value in source.state().items()}
        return state

    def _saved(self, alert: Alert) -> State:
        fields = {k: v.tolist() if isinstance(v, np.ndarray) else v for k, v in vars(alert).items()}
        return fields | {"group": self._groups.named(alert.group)}

    def restore(self, state: State) -> None:
        layout = self._terms.layout
        canaries = places(state["canaries"], layout.canaries)
        for name, source in self._sources.items():
            own = {k.partition(".")[2]: v for k, v in state.items() if k.startswith(f"{name}.")}
            source.restore(own, canaries)
        numbers = {self._groups.named(group): group for group in range(self._groups.count)}
        for fields in state["alerts"]:
            alert, kept = Alert(**fields), canaries[fields["canaries"]] >= 0
            lane, group = Lane(*fields["lane"]), numbers.get(tuple(fields["group"]))
            if kept.any() and group is not None and lane.signature in layout.signatures:
                arrays = {name: np.array(fields[name])[:, kept] for name in ("weights", "quiet")}
                lane = lane._replace(column=layout.signatures.index(lane.signature))
                members = canaries[fields["canaries"]][kept]
                self.alerts.append(
                    replace(alert, lane=lane, group=group, canaries=members, **arrays)
                )


def log_weights(memory: Memory) -> Floats:
    """The windows that end in a retest have a part of the budget to themselves."""
    blocks = len(memory.start) - memory.retests
    weights = memory.grain.log_weights(memory.start[:blocks], memory.end[:blocks])
    share = (
        tuning.RETESTS_SHARE / tuning.MOST_RETESTS if memory.retests else 1 - tuning.RETESTS_SHARE
    )
    return np.append(weights + np.log(share), np.full(memory.retests, -np.inf))


def rejected(looks: Looks) -> Bools:
    """Weighted e-BH, within each lane."""
    exact, threshold, found = looks.exact(), looks.threshold, np.zeros(len(looks), bool)
    for lane in np.unique(looks.lane).tolist():
        own = looks.lane == lane
        found[own] = e_bh(exact[own], threshold[own])
    return found


def alerts_of_pages(looks: Looks, given: rules.Rules, standing: Floats) -> list[Alert]:
    def among(places: Ints, test) -> Ints:  # type: ignore[no-untyped-def]
        return places[test(looks.only(places))] if len(places) else places

    def sound(some: Looks) -> Bools:
        return given.are_sound(some, standing)

    near = np.flatnonzero(looks.evidence >= looks.threshold - _MOST_TOGETHER)
    paged = among(among(among(near, sound), given.beat_wobble), rejected)
    if looks.is_rate:
        failing = looks.view.lanes.grave[looks.side, looks.lane] & (looks.scope == CANARY)
        failing &= (looks.evidence >= _MAY_HAVE_DIED) & (looks.cycles > 1)
        paged = np.append(paged, among(among(np.flatnonzero(failing), rules.has_died), sound))
    if not len(paged):
        return []
    named = []
    for whole in naming.strongest(looks, paged).tolist():
        parts = naming.parts_of(looks, whole)
        named += among(parts, sound).tolist()
        if not naming.is_explained(looks, whole, parts):
            named.append(whole)
    return (
        list(alerts_of(looks.only(naming.strongest(looks, np.array(named))), given))
        if named
        else []
    )
