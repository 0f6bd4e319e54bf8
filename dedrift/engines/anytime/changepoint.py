"""`rate_model = "changepoint"`: evidence, rejection, the rules for a page, and alerts.

docs/anytime.md gives the method and the proof.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import compress

import numpy as np

from dedrift.baseline.finding import SUITE
from dedrift.baseline.groups import Groups
from dedrift.engines.anytime import tuning
from dedrift.engines.anytime.alerts import Alert, alerts_of
from dedrift.engines.anytime.lanes import FALL, Lane
from dedrift.engines.anytime.memory import log_weights
from dedrift.engines.anytime.model import Nearest, Shift, State, Terms, Totals
from dedrift.engines.anytime.pages import judged, suspected
from dedrift.engines.anytime.saved import places
from dedrift.engines.anytime.tracks import Held, NumberTrack, RateTrack, Track
from dedrift.engines.anytime.trait_track import TraitTrack
from dedrift.engines.anytime.windows import TRIALS, View, Windows
from dedrift.engines.trait_cells import SHARES as TRAIT_SHARES
from dedrift.signatures.registry import entry_of
from dedrift.stats.arrays import Bools, Floats, Ints


class Changepoint:
    def __init__(self, terms: Terms) -> None:
        self._terms, self._groups = terms, Groups(terms.layout)
        shares = np.array([entry_of(name).shares for name in terms.layout.signatures], float)
        of_traits = TRAIT_SHARES.sum() if terms.layout.watches else 0
        share = terms.share * terms.settings.alpha / max(shares.sum() + of_traits, 1)
        self._rates = RateTrack(terms, self._groups, share * shares)
        self._numbers = NumberTrack(terms, self._groups, share * shares)
        self._tracks: dict[str, Track] = {"rates": self._rates, "numbers": self._numbers}
        if of_traits:
            self._tracks["traits"] = TraitTrack(terms, self._groups, share)
        self.alerts: list[Alert] = []
        self._last_bad: dict[Lane, tuple[int, bool]] = {}  # by topic, for `Alert.follows`
        self._seen: list[Windows] = []  # of the last cycle, before any retest
        self._latest: list[Windows] = []  # and after the last retest

    def step(self, cycle: int, totals: Totals, retests: Sequence[Totals] = ()) -> Bools:
        for track in self._tracks.values():
            track.add(cycle, totals)
        self._close_recovered(cycle)
        self._seen = self._latest = [
            self._bet(track, totals, ()) for track in self._tracks.values()
        ]
        facts = [track for track in self._tracks.values() if track is not self._numbers]
        for done in range(min(len(retests), tuning.MOST_RETESTS)):
            self._latest = [self._bet(track, totals, retests[: done + 1]) for track in facts]
        standing = np.zeros((len(totals.records), len(self._terms.layout.signatures)), bool)
        for lane in (alert.lane for alert in self.alerts if not alert.lane.trait):
            standing[lane.run, lane.column] = True
        return standing

    def _bet(self, track: Track, totals: Totals, retests: Sequence[Totals]) -> Windows:
        windows = track.windows(self._view(track, totals, retests))
        pages, faint = judged(windows, track.rules, self._standing(windows))
        if len(pages):
            for alert in alerts_of(windows.only(pages), track.rules):
                if earlier := self._last_bad.get(alert.lane.topic):
                    alert.follows(*earlier)
                self.alerts.append(alert)
        elif len(faint) and not any(alert.lane.trait for alert in self.alerts):
            self.alerts += alerts_of(windows.only(faint), track.rules, faint=True)
        if len(pages) and windows.view.lanes.are_traits:
            self.alerts = [alert for alert in self.alerts if not alert.faint]
        return windows

    def _close_recovered(self, cycle: int) -> None:
        """Each episode is then forgotten, and the quiet history before it is kept."""
        tracks = [next(t for t in self._tracks.values() if t.holds(a.lane)) for a in self.alerts]
        well = [
            alert
            for alert, track in zip(self.alerts, tracks, strict=True)
            if alert.follow(track.newest(alert.lane, alert.canaries, alert.side == FALL))
        ]
        wide = [alert for alert in well if len(alert.canaries) > 1]
        over, standing = set(map(id, well)), []
        for alert, track in zip(self.alerts, tracks, strict=True):
            if id(alert) not in over and not any(map(alert.ends_with, wide)):
                standing.append(alert)
            elif not alert.faint:
                track.forget(alert.lane, alert.canaries, alert.onsets[1])
                self._last_bad[alert.lane.topic] = cycle - len(alert.well), alert.again
        lately = cycle - tuning.MOST_WELL_CYCLES
        self._last_bad = {topic: n for topic, n in self._last_bad.items() if n[0] >= lately}
        self.alerts = standing

    def _view(self, track: Track, totals: Totals, retests: Sequence[Totals]) -> View:
        """A group with an alert is not tested, and its canaries count in no wider group."""
        groups, pages = self._groups, [alert for alert in self.alerts if not alert.faint]
        held: Held = {}
        for alert in (alert for alert in pages if alert.lane.trait):
            held.setdefault(alert.lane.topic, []).extend(alert.canaries.tolist())
        memory, lanes, counts = track.past(retests, held)
        tested = np.ones((groups.count, len(lanes)), bool)
        for alert in pages:
            for lane in lanes.of_topic(alert.lane):
                tested[alert.group, lane] = False
                counts[: groups.scope[alert.group], alert.canaries, lane] = False
        if retests:
            tested &= self._asked_whole(totals, retests, lanes.operational)
        return View(
            memory, lanes, counts, tested, log_weights(memory), partial(track.wordiness, retests)
        )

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

    def _standing(self, windows: Windows) -> Floats:
        lanes = windows.view.lanes
        moves = np.zeros((2, self._groups.count, len(lanes)))
        for alert in (alert for alert in self.alerts if not alert.faint):
            moves[alert.side, alert.group, lanes.of_topic(alert.lane)] = max(alert.moves[0], 1e-9)
        return moves

    def suspects(self) -> Ints:
        found = np.zeros(self._groups.canaries, bool)
        for windows in self._latest:
            if windows.is_rate and windows.view.memory.retests < tuning.MOST_RETESTS:
                largest = self._rates.lanes.budget.max(initial=1e-9)
                for group in suspected(
                    windows, self._rates.rules, self._standing(windows), largest
                ):
                    found |= self._groups.members(group)
        return np.flatnonzero(found)

    def shifts(self) -> Iterator[Shift]:
        first_run = (alert for alert in self.alerts if not alert.lane.run)
        return (
            a.shift()
            for a in sorted(first_run, key=lambda a: (bool(a.lane.trait), a.lane.column, a.group))
        )

    def nearest(self) -> Iterator[Nearest]:
        """A signature with no evidence worth a bet shows none, against the suite's threshold."""
        found: dict[str, list[Nearest]] = {name: [] for name in self._terms.layout.signatures}
        for windows in (windows for windows in self._seen if not windows.view.lanes.are_traits):
            view, threshold = windows.view, windows.threshold
            usual = -view.lanes.log_budget.max(axis=(0, 1)) - view.log_weight[-1]
            known = np.ravel(view.memory.sums[:, TRIALS].any(axis=(0, 1)))
            for lane, bar in compress(zip(view.lanes.all, usual.tolist(), strict=True), known):
                found[lane.signature].append(Nearest(lane.signature, SUITE, 0.0, bar))
            order = np.argsort(threshold - windows.evidence)
            for n in order[np.unique(windows.lane[order], return_index=True)[1]].tolist():
                name = view.lanes.all[windows.lane[n]].signature
                values = float(windows.evidence[n]), float(threshold[n])
                found[name].append(Nearest(name, int(windows.group[n]), *values))
        for alert in (alert for alert in self.alerts if not alert.lane.trait):
            own = found[alert.lane.signature]
            own.append(own[0]._replace(group=alert.group, log_wealth=alert.log_wealth))
        return (
            max(own, key=lambda n: n.log_wealth - n.log_threshold) for own in found.values() if own
        )

    def cycles_in_use(self) -> Ints:
        onsets = [onset for alert in self.alerts for onset in alert.onsets]
        return np.concatenate(
            [*(track.memory.start for track in self._tracks.values()), onsets]
        ).astype(int)

    def state(self) -> State:
        alerts = [
            alert.state() | {"group": self._groups.named(alert.group)} for alert in self.alerts
        ]
        state: State = {"alerts": alerts, "last bad": list(self._last_bad.items())}
        for name, track in self._tracks.items():
            state |= {f"{name}.{key}": value for key, value in track.state().items()}
        return state

    def restore(self, state: State) -> None:
        layout = self._terms.layout
        canaries = places(state["canaries"], layout.canaries)
        for name, track in self._tracks.items():
            own = {k.partition(".")[2]: v for k, v in state.items() if k.startswith(f"{name}.")}
            track.restore(own, canaries)
        self._last_bad = {Lane(*lane): tuple(bad) for lane, bad in state["last bad"]}
        groups = {self._groups.named(group): group for group in range(self._groups.count)}
        for fields in state["alerts"]:
            lane, group = Lane(*fields["lane"]), groups.get(tuple(fields["group"]))
            if lane.signature in layout.signatures:
                lane = lane._replace(column=layout.signatures.index(lane.signature))
            alert = Alert.restored(fields | {"lane": lane, "group": group}, canaries)
            watched = any(track.holds(lane) for track in self._tracks.values())
            self.alerts += [alert] if watched and group is not None and len(alert.canaries) else []
