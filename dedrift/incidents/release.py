"""A release: an acceptance that is given in advance, for changes of style, length and cost."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import takewhile

from dedrift.baseline.carriers import STILL_SHOWN, footprint, shown, with_carriers
from dedrift.baseline.finding import Finding, Key
from dedrift.baseline.grant import Covers, Grant, Release
from dedrift.baseline.levels import change_of
from dedrift.baseline.reference import SCREENED_CYCLES, WARM_UP_CYCLES, Reference, latest
from dedrift.baseline.screen import Screen
from dedrift.incidents.grouping import onsets_of
from dedrift.incidents.style import Style
from dedrift.incidents.substance import Substance, is_about_substance
from dedrift.incidents.tracker import Tracker
from dedrift.records.cycle import Cycle
from dedrift.signatures.registry import theme_of
from dedrift.signatures.signature import TEXT
from dedrift.text import listed

COVERED_CYCLES = 3  # a change must begin within so many
_FOLLOWED_CYCLES = 200  # a faint one may take so long to be found
_SLOWER = math.log(1.25)  # than the longer answers explain


class Cover:
    """What one release does with the findings of one cycle.

    Those of style wait until three cycles show them, which then become golden. A canary that is
    failing goes on waiting, until it has three sound ones.
    """

    def __init__(
        self, release: Release, reference: Reference, tracker: Tracker, cycle: Cycle
    ) -> None:
        self._release, self._reference, self._tracker = release, reference, tracker
        self._history, self._cycle = reference.history, cycle
        self._start = self._history.cycle(release.cycle)
        lately = latest(self._history, cycle, _FOLLOWED_CYCLES)
        since = list(takewhile(lambda each: each.position >= self._start.position, lately))[::-1]
        followed = since and since[0].id == release.cycle and reference.follows_baseline(since[0])
        self._cycles = [each for each in since if followed and not each.outage]
        self._stretch = [each.id for each in self._cycles[:COVERED_CYCLES]]
        self._style, self._substance = Style(reference.baseline), Substance(reference)
        self.made_golden: list[Finding] = []  # if this is the cycle at which it takes effect

    def remainder(self, found: Sequence[Finding]) -> Sequence[Finding]:
        """Those that it does not cover."""
        if not self._cycles:
            return found
        if self._release.undone:  # and perhaps rolled back, before its alerts have had time to end
            return [f for f in found if f.onset not in self._stretch or self._is_shown(f)]
        grants = [g for g in self._reference.grants if g.release == self._release.cycle]
        begun = any(grant.release == self._release.cycle for grant in self._reference.in_force())
        raised = with_carriers(found, self._cycle.id, self._reference.baseline)
        planned = self._planned(raised)
        if begun:
            planned = list(filter(self._is_still_due, planned))
        elif not self._begins(planned):
            return found
        harms = self._harms(planned, raised)
        planned = [finding for finding in planned if finding.key not in harms]
        planned = planned if begun or self._begins(planned) else []
        others = [replace(f, harm=harms.get(f.key, f.harm)) for f in raised if f not in planned]
        # An earlier check, in the other mode, may have made later cycles golden already.
        promised = any(grant not in self._reference.in_force() for grant in grants)
        if planned and not promised:
            covers = self._grant(self._first_showing(planned), planned, others)
            if not begun:
                self.made_golden = [f for f in planned if not covers.keys().isdisjoint(f.canaries)]
            elif not covers:
                self._grant(self._cycles[-WARM_UP_CYCLES:], planned, others)
        return others

    def _begins(self, planned: Sequence[Finding]) -> bool:
        return any(finding.onset in self._stretch for finding in planned)

    def _is_still_due(self, finding: Finding) -> bool:
        """It is on canaries that had to wait, or is a side of the change that was found late."""
        theme, own = theme_of(finding.signature), self._release.cycle
        covers = (g.covers or {} for g in self._reference.grants if g.release == own)
        granted = any(theme in (themes or ()) for each in covers for themes in each.values())
        late = theme if granted or finding.onset in self._stretch else TEXT
        done = {canary for canary in finding.canaries if not self._waits(canary, late)}
        return len(done) < len(finding.canaries) and not self._is_shown(finding, done)

    def _is_shown(self, finding: Finding, canaries: Collection[str] | None = None) -> bool:
        newest = [self._reference.table(self._cycle)]
        return shown(finding, self._reference.baseline, newest, canaries) > STILL_SHOWN

    def _planned(self, raised: Sequence[Finding]) -> list[Finding]:
        """What stood before the release is not its doing."""
        known = {f.key for f in self._tracker.every_standing if not (f.echo or f.harm)}
        new = [finding for finding in raised if finding.key not in known]
        lengths = (f for f in new if f.entry.unit == "length" and f.aspect == "level")
        longer = max(map(change_of, lengths), default=0.0)
        times = (f for f in new if f.entry.unit == "latency" and longer)
        explained = (f for f in times if change_of(f) <= max(longer, 0) + _SLOWER)
        return [*filter(self._style.includes, new), *explained]

    def _harms(self, planned: Sequence[Finding], raised: Sequence[Finding]) -> dict[Key, str]:
        """The findings that tell of harm, or are all that would, with that harm in words.

        Once it is over they are covered again, so that their canaries can learn the new style.
        """
        lately = self._cycles[-WARM_UP_CYCLES:]
        doubtful = list(filter(is_about_substance, planned))
        direct = [finding for finding in doubtful if not self._substance.is_kept(finding, lately)]
        seen = self._changes_in(lately) if direct else {}
        harms = {finding.key: _in_words(seen, finding.canaries) for finding in direct}
        others = (f for f in (*raised, *self._tracker.every_standing) if f not in planned)
        told = {name for _, name in footprint([*others, *direct])}
        for finding in (f for f in planned if f.canaries and told.isdisjoint(f.canaries)):
            if finding not in doubtful and self._lasting_harm.keys() >= set(finding.canaries):
                harms[finding.key] = _in_words(self._lasting_harm, finding.canaries)
        return harms

    @cached_property
    def _lasting_harm(self) -> dict[str, str]:
        """What the latest cycles would keep from becoming golden, on canaries that do not fail."""
        cycles = self._cycles[-WARM_UP_CYCLES:]
        if len(cycles) < WARM_UP_CYCLES:
            return {}
        *earlier, last = (self._style.harmed_in([self._reference.table(c)]) for c in cycles)
        lasting = (key for key in last if key[0] == TEXT and all(key in each for each in earlier))
        harms = {name: last[TEXT, name] for _, name in lasting} | self._substance.changes(cycles)
        return {name: harms[name] for name in self._fit(sorted(harms), cycles[-1])}

    def _changes_in(self, cycles: Sequence[Cycle]) -> dict[str, str]:
        """In any one of them."""
        return {k: v for cycle in cycles for k, v in self._substance.changes([cycle]).items()}

    def _waits(self, canary: str, theme: str) -> bool:
        return not self._reference.regranted(theme, [canary], self._start)

    def _first_showing(self, planned: Sequence[Finding]) -> list[Cycle]:
        """From the latest plausible onset. None if the change has gone again."""
        stretch = self._stretch
        begun = [finding for finding in planned if finding.onset in stretch]
        if not any(map(self._is_shown, begun)):
            return []
        ends = (onsets_of(finding)[1] for finding in begun)
        first = max(stretch.index(end) if end in stretch else len(stretch) - 1 for end in ends)
        return self._cycles[first : first + WARM_UP_CYCLES]

    def _grant(
        self, cycles: Sequence[Cycle], planned: Sequence[Finding], others: Sequence[Finding]
    ) -> Covers:
        """A theme on which something else has moved is left out."""
        if len(cycles) < WARM_UP_CYCLES:
            return {}
        baseline, release = self._reference.baseline, self._release
        themes = sorted({TEXT, *(theme_of(finding.signature) for finding in planned)})
        moved = self._moved(others) | {(TEXT, name) for name in self._changes_in(cycles)}
        moved.update(self._style.harmed_in(list(map(self._reference.table, cycles))))
        known = [c.id for c in self._history.frame(cycles[-1]).canaries if baseline.knows(c)]
        covers: Covers = {
            name: own
            for name in self._fit(known, cycles[-1])
            if (own := tuple(t for t in themes if (t, name) not in moved and self._waits(name, t)))
        }
        if covers:
            reason = ": ".join(filter(None, (f"release {release.name}", release.reason)))
            grant = Grant("accept", tuple(cycle.id for cycle in cycles), covers, reason, release.by)
            self._reference.add(replace(grant, release=release.cycle))
        return covers

    def _moved(self, others: Sequence[Finding]) -> set[tuple[str, str]]:
        """The style of a failing canary is a side effect, and ends with the failure."""
        failing = (i for i in self._tracker.active if any(f.is_grave for f in i.findings))
        effects = {f.key for i in failing for f in i.standing if self._style.includes(f)}
        every = *others, *(finding for finding in self._tracker.every_standing if not finding.harm)
        return footprint([f for f in every if f.key not in effects and not f.echo])

    def _fit(self, canaries: Sequence[str], last: Cycle) -> list[str]:
        """Those that pass the screening, or whose failures a person has made golden."""
        screen = Screen(self._history, self._reference.baseline)
        golden = [self._history.cycle(t.cycle) for t in self._reference.baseline.golden.tables]
        lately = list(latest(self._history, last, SCREENED_CYCLES))[::-1]
        return [
            name
            for name in canaries
            if screen.passes(name, lately) or screen.calls(name, golden).mostly_failed
        ]


def _in_words(harms: dict[str, str], canaries: Sequence[str]) -> str:
    """The harm of the first of them that has one, with those that share it."""
    harm = next((harms[name] for name in canaries if name in harms), "")
    return harm and f"{harm} on {listed([name for name in canaries if harms.get(name) == harm], 3)}"
