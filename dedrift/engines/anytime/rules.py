"""Which rejections are worth a page. These rules only remove and name, but for `has_died`."""

from typing import NamedTuple

import numpy as np

from dedrift.baseline.finding import CANARY, FAMILY, SUITE
from dedrift.config import MaterialitySettings
from dedrift.engines.anytime import tuning
from dedrift.engines.anytime.evidence import Facts
from dedrift.engines.anytime.windows import SUM, TRIALS, Windows
from dedrift.engines.materiality import gates_crossed, is_rare_to_common
from dedrift.signatures.registry import to_plain
from dedrift.signatures.signature import TEXT
from dedrift.stats.arrays import Bools, Floats, Ints
from dedrift.stats.wobble import Wobble

_TINY = 1e-12


class Figures(NamedTuple):
    """What a finding would say of each window, with falls still turned."""

    weight: Floats  # of each member in them
    old: Floats
    new: Floats
    gates: Floats  # the change, as a multiple of the least that is material
    steady: Bools  # whether the weights favour the steady canaries


class Rules(NamedTuple):
    materiality: MaterialitySettings
    wobbles: tuple[Wobble, ...]

    def are_news(self, windows: Windows, standing: Floats) -> Bools:
        """`standing` is sides x groups x lanes: the moves of the alerts that stand, or 0."""
        excused = is_a_return(windows, standing) | is_already_told(windows, standing)
        excused |= comes_with_length(windows)
        return (is_grave(windows) | has_lasted(windows)) & ~excused

    def are_material(self, windows: Windows) -> Bools:
        material: Bools = self.figures(windows).gates >= 1
        if isinstance(windows, Facts) and windows.view.lanes.are_traits:
            sizes = zip(*windows.means(windows.weight), windows.odds_ratio, strict=True)
            for n, size in enumerate(sizes):
                trait = windows.view.lanes.all[windows.lane[n]].trait
                material[n] &= is_rare_to_common(trait, *size, suite=windows.scope[n] == SUITE)
        return material

    def beat_wobble(self, windows: Windows) -> Bools:
        left = windows.after_wobble(self.wobbles)[0]
        return is_grave(windows) | (left >= windows.threshold)

    def figures(self, windows: Windows) -> Figures:
        """Plain means, unless flaky canaries drown in them what the steady ones show."""
        plain, weighted = (
            self._figures(windows, w) for w in (1.0 * windows.present, windows.weight)
        )
        drowned = (plain.gates < 1) | (2 * (plain.new - plain.old) < weighted.new - weighted.old)
        steady = drowned & (weighted.gates > plain.gates) & ~windows.view.lanes.are_traits
        weight = np.where(steady[windows.members[0]], weighted.weight, plain.weight)
        old, new, gates = np.where(steady, weighted[1:4], plain[1:4])
        return Figures(weight, old, new, gates, steady)

    def _figures(self, windows: Windows, weight: Floats) -> Figures:
        """A number that is bad in some cycles only is gated by what it is in those."""
        old, new = windows.means(weight)
        names = np.array([entry.name for entry in windows.view.lanes.entries])[windows.lane]
        bad = old + (new - old) * (
            1 if windows.is_rate else np.minimum(windows.spacing, tuning.MOST_SPACING)
        )
        values, gates = windows.plain(np.stack([old, bad])), np.zeros(len(windows))
        for name in set(names.tolist()):
            before, after = to_plain(name, values[:, names == name])
            gates[names == name] = gates_crossed(name, before, after, self.materiality)
        return Figures(weight, old, new, gates * (new > old), np.zeros(len(windows), bool))


def has_lasted(windows: Windows) -> Bools:
    """More cycles are bad than blips would make in so long a window, and the change is not over."""
    needed = 1 + tuning.BAD_CYCLES_A_DOUBLING * np.log2(windows.cycles)
    operational, retests = windows.view.lanes.operational[windows.lane], windows.view.memory.retests
    wary = operational | _had_a_blip(windows) | (retests > 0)
    needed = np.maximum(needed, wary * tuning.THIRD_CYCLE)
    needed = np.maximum(needed, (operational & (retests > 0)) * tuning.FIFTH_RETEST)
    lasted: Bools = (windows.cycles > 1) & (windows.bad_cycles >= needed) & _still_shows(windows)
    return lasted


def _had_a_blip(windows: Windows) -> Bools:
    one_cycle = (windows.excess * windows.late).sum(axis=0) / windows.cycles
    far = windows.level(windows.moves) - windows.level(0 * windows.move)
    wild = far >= tuning.BLIP_DEVIATIONS * np.sqrt(windows.noise)
    had: Bools = (wild & ~windows.late & (windows.excess >= tuning.BLIP_SHARE * one_cycle)).any(
        axis=0
    )
    return had


def _still_shows(windows: Windows) -> Bools:
    """The newest third of the window holds a third of its move, or more."""
    memory = windows.view.memory
    newest = (memory.end[-1] - memory.end)[:, None] < windows.cycles / 3
    excess, mass = ((each * newest).sum(axis=0) for each in (windows.excess, windows.mass))
    shows: Bools = 3 * excess > windows.move * mass
    return shows


def comes_with_length(windows: Windows) -> Bools:
    """A few canaries' words come and go as the whole suite says more or less."""
    narrow = windows.view.lanes.of_style[windows.lane]
    if not narrow.any() or windows.view.lanes.groups.canaries < 3:
        return np.zeros(len(windows), bool)
    excess = np.maximum((windows.residuals * windows.late[:, windows.members[0]]).sum(axis=0), 0)
    carriers = windows.total(excess) ** 2 / np.maximum(windows.total(excess**2), _TINY)
    narrow &= (windows.scope != SUITE) | (3 * carriers < windows.view.lanes.groups.canaries)
    answers, words = windows.view.wordiness()
    bad = np.maximum(windows.excess, 0) * windows.late / np.maximum(windows.mass, _TINY)
    well = ~windows.late * (windows.moves <= _TINY) * 1.0
    now, before = ((part.T @ words + _TINY) / (part.T @ answers + _TINY) for part in (bad, well))
    typical = np.sort(np.log(now / before), axis=1)[:, answers.shape[1] // 2]
    along: Bools = narrow & (np.abs(typical) > tuning.LONGER)
    return along


def is_grave(windows: Windows) -> Bools:
    """Most calls of a family or the suite have just begun to fail."""
    lanes, newest = windows.view.lanes, windows.sums[:, -1] * windows.present
    calls, failed = windows.total(newest[TRIALS]), windows.total(newest[SUM])
    alone = lanes.groups.sizes[lanes.groups.around(windows.group)[FAMILY]] == 1
    scope = windows.scope - ((windows.scope == CANARY) & alone & (calls >= tuning.FAMILY_CALLS))
    several = windows.total(1.0 * windows.present) > 1  # a field may be one canary's alone
    most = np.array(tuning.GRAVE)[np.where(several | (windows.scope == CANARY), scope, CANARY)]
    old = windows.means(1.0 * windows.present)[0]
    outright = (failed / np.maximum(calls, 1) > most) & (2 * old < most)
    grave: Bools = (
        lanes.grave[windows.side, windows.lane] & outright & (not windows.view.memory.retests)
    )
    return grave


def _evidence_of_death(windows: Windows) -> Floats:
    """The least that `has_died` takes. It grows with the tests, and with the canaries that vary."""
    budget = windows.view.lanes.log_budget[windows.side, windows.group, windows.lane]
    trials, events = windows.view.memory.sums[:, : SUM + 1, :, windows.lane].sum(axis=0)
    flaky = (4 * np.minimum(events, trials - events) > trials).sum(axis=0)
    least: Floats = np.maximum(-budget - tuning.DEAD_CREDIT, tuning.DEAD_EVIDENCE)
    least += np.log(np.maximum(flaky, 1))
    return least


def has_died(windows: Windows) -> Bools:
    """A canary seldom showed a failure or a trait, and has now done so for a dozen answers.

    A short history cannot prove that within the budget, so this rule pages without the test.
    """
    trials, events = windows.total(windows.sums[: SUM + 1])
    earlier = np.arange(len(trials))[:, None] < windows.first - 1  # it may have died in mid-cycle
    before, known = (events * earlier).sum(axis=0), (trials * earlier).sum(axis=0)
    since, asked = (events * windows.late).sum(axis=0), (trials * windows.late).sum(axis=0)
    cleanly = (before == 0) & (since == asked)
    nearly = (4 * before <= known) & (8 * since >= 7 * asked) & (known <= tuning.SHORT_HISTORY)
    proven = windows.evidence >= _evidence_of_death(windows) + tuning.DEAD_DOUBT * ~cleanly
    of_text = np.array([entry.theme == TEXT for entry in windows.view.lanes.entries], bool)
    needed = np.where(of_text[windows.lane], tuning.DEAD_TEXTS, tuning.DEAD_ANSWERS)
    enough = (known >= 2) & (since >= needed) & has_lasted(windows)
    died: Bools = (cleanly | nearly) & proven & enough
    return died


def _wider(windows: Windows, standing: Floats, side: Ints) -> Floats:
    """The largest move of the alerts on this side that stand around each window."""
    around = windows.view.lanes.groups.around(windows.group)
    is_wider = np.arange(len(around))[:, None] < windows.scope
    move: Floats = (standing[side, around, windows.lane] * is_wider).max(axis=0)
    return move


def is_a_return(windows: Windows, standing: Floats) -> Bools:
    """It leads back to the golden level: from an alert, or from worse that never paged."""
    golden = windows.sums[:, windows.view.memory.start < 0].sum(axis=1)
    late = windows.sides[1] * windows.weight * (golden[TRIALS] > 0)
    beyond = late[SUM] - late[TRIALS] * golden[SUM] / np.maximum(golden[TRIALS], _TINY)
    returns = 2 * windows.total(beyond) < windows.move * windows.total(late[TRIALS])
    worse = windows.view.lanes.worse[windows.side, windows.lane]
    back: Bools = returns & (~worse | (_wider(windows, standing, 1 - windows.side) > 0))
    return back


def is_already_told(windows: Windows, standing: Floats) -> Bools:
    """It is a faint part of an alert that stands, and would only make that slow to end."""
    wider = _wider(windows, standing, windows.side)
    told: Bools = (windows.cycles > tuning.QUICKLY) & (windows.move < 2 * wider)
    return told
