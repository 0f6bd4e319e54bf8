"""Which rejections are worth a page. These rules only remove and name, but for `has_died`."""

from typing import NamedTuple

import numpy as np

from dedrift.baseline.finding import CANARY, FAMILY, SUITE
from dedrift.config import MaterialitySettings
from dedrift.engines.anytime import tuning
from dedrift.engines.anytime.evidence import Facts
from dedrift.engines.anytime.looks import SUM, TRIALS, Looks
from dedrift.engines.materiality import gates_crossed, is_rare_to_common
from dedrift.signatures.registry import to_plain
from dedrift.stats.arrays import Bools, Floats, Ints
from dedrift.stats.wobble import Wobble

_TINY = 1e-12


class Figures(NamedTuple):
    """What a finding would say of each look, with falls still turned."""

    weight: Floats  # of each member in them
    old: Floats
    new: Floats
    gates: Floats  # the change, as a multiple of the least that is material
    steady: Bools  # whether the weights favour the steady canaries


class Rules(NamedTuple):
    materiality: MaterialitySettings
    wobbles: tuple[Wobble, ...]

    def are_news(self, looks: Looks, standing: Floats) -> Bools:
        """`standing` is sides x groups x lanes: the moves of the alerts that stand, or 0."""
        excused = is_a_return(looks, standing) | is_already_told(looks, standing)
        excused |= comes_with_length(looks)
        return (is_grave(looks) | has_lasted(looks)) & ~excused

    def are_material(self, looks: Looks) -> Bools:
        material: Bools = self.figures(looks).gates >= 1
        if isinstance(looks, Facts) and looks.view.lanes.are_traits:
            sizes = zip(*looks.means(looks.weight), looks.odds_ratio, strict=True)
            for n, size in enumerate(sizes):
                trait = looks.view.lanes.all[looks.lane[n]].trait
                material[n] &= is_rare_to_common(trait, *size, suite=looks.scope[n] == SUITE)
        return material

    def beat_wobble(self, looks: Looks) -> Bools:
        left = looks.after_wobble(self.wobbles)[0]
        return is_grave(looks) | (left >= looks.threshold)

    def figures(self, looks: Looks) -> Figures:
        """Plain means, unless flaky canaries drown in them what the steady ones show."""
        plain, weighted = (self._figures(looks, w) for w in (1.0 * looks.present, looks.weight))
        drowned = (plain.gates < 1) | (2 * (plain.new - plain.old) < weighted.new - weighted.old)
        steady = drowned & (weighted.gates > plain.gates) & ~looks.view.lanes.are_traits
        weight = np.where(steady[looks.members[0]], weighted.weight, plain.weight)
        old, new, gates = np.where(steady, weighted[1:4], plain[1:4])
        return Figures(weight, old, new, gates, steady)

    def _figures(self, looks: Looks, weight: Floats) -> Figures:
        """A number that is bad in some cycles only is gated by what it is in those."""
        old, new = looks.means(weight)
        names = np.array([entry.name for entry in looks.view.lanes.entries])[looks.lane]
        bad = old + (new - old) * (
            1 if looks.is_rate else np.minimum(looks.spacing, tuning.MOST_SPACING)
        )
        values, gates = looks.plain(np.stack([old, bad])), np.zeros(len(looks))
        for name in set(names.tolist()):
            before, after = to_plain(name, values[:, names == name])
            gates[names == name] = gates_crossed(name, before, after, self.materiality)
        return Figures(weight, old, new, gates * (new > old), np.zeros(len(looks), bool))


def has_lasted(looks: Looks) -> Bools:
    """More cycles are bad than blips would make in so long a window, and the change is not over."""
    needed = 1 + tuning.BAD_CYCLES_A_DOUBLING * np.log2(looks.cycles)
    operational, retests = looks.view.lanes.operational[looks.lane], looks.view.memory.retests
    wary = operational | _had_a_blip(looks) | (retests > 0)
    needed = np.maximum(needed, wary * tuning.THIRD_CYCLE)
    needed = np.maximum(needed, (operational & (retests > 0)) * tuning.FIFTH_RETEST)
    lasted: Bools = (looks.cycles > 1) & (looks.bad_cycles >= needed) & _still_shows(looks)
    return lasted


def _had_a_blip(looks: Looks) -> Bools:
    one_cycle = (looks.excess * looks.late).sum(axis=0) / looks.cycles
    far = looks.level(looks.moves) - looks.level(0 * looks.move)
    wild = far >= tuning.BLIP_DEVIATIONS * np.sqrt(looks.noise)
    had: Bools = (wild & ~looks.late & (looks.excess >= tuning.BLIP_SHARE * one_cycle)).any(axis=0)
    return had


def _still_shows(looks: Looks) -> Bools:
    """The newest third of the window holds a third of its move, or more."""
    memory = looks.view.memory
    newest = (memory.end[-1] - memory.end)[:, None] < looks.cycles / 3
    excess, mass = ((each * newest).sum(axis=0) for each in (looks.excess, looks.mass))
    shows: Bools = 3 * excess > looks.move * mass
    return shows


def comes_with_length(looks: Looks) -> Bools:
    """A few canaries' words come and go as the whole suite says more or less."""
    narrow = looks.view.lanes.of_style[looks.lane]
    if not narrow.any() or looks.view.lanes.groups.canaries < 3:
        return np.zeros(len(looks), bool)
    excess = np.maximum((looks.residuals * looks.late[:, looks.members[0]]).sum(axis=0), 0)
    carriers = looks.total(excess) ** 2 / np.maximum(looks.total(excess**2), _TINY)
    narrow &= (looks.scope != SUITE) | (3 * carriers < looks.view.lanes.groups.canaries)
    answers, words = looks.view.wordiness()
    bad = np.maximum(looks.excess, 0) * looks.late / np.maximum(looks.mass, _TINY)
    well = ~looks.late * (looks.moves <= _TINY) * 1.0
    now, before = ((part.T @ words + _TINY) / (part.T @ answers + _TINY) for part in (bad, well))
    typical = np.sort(np.log(now / before), axis=1)[:, answers.shape[1] // 2]
    along: Bools = narrow & (np.abs(typical) > tuning.LONGER)
    return along


def is_grave(looks: Looks) -> Bools:
    """Most calls of a family or the suite have just begun to fail."""
    lanes, newest = looks.view.lanes, looks.sums[:, -1] * looks.present
    calls, failed = looks.total(newest[TRIALS]), looks.total(newest[SUM])
    alone = lanes.groups.sizes[lanes.groups.around(looks.group)[FAMILY]] == 1
    scope = looks.scope - ((looks.scope == CANARY) & alone & (calls >= tuning.FAMILY_CALLS))
    several = looks.total(1.0 * looks.present) > 1  # a field may be one canary's alone
    most = np.array(tuning.GRAVE)[np.where(several | (looks.scope == CANARY), scope, CANARY)]
    old = looks.means(1.0 * looks.present)[0]
    outright = (failed / np.maximum(calls, 1) > most) & (2 * old < most)
    grave: Bools = lanes.grave[looks.side, looks.lane] & outright & (not looks.view.memory.retests)
    return grave


def has_died(looks: Looks) -> Bools:
    """A canary had never failed, and has now done nothing else for a dozen answers.

    A short history cannot prove that within the budget, so this rule pages without the test.
    """
    trials, events = looks.total(looks.sums[: SUM + 1])
    earlier = np.arange(len(trials))[:, None] < looks.first - 1  # it may have died in mid-cycle
    never = ((events * earlier).sum(axis=0) == 0) & ((trials * earlier).sum(axis=0) >= 2)
    wrong, asked = (events * looks.late).sum(axis=0), (trials * looks.late).sum(axis=0)
    always = (wrong == asked) & (wrong >= tuning.DEAD_ANSWERS) & has_lasted(looks)
    died: Bools = never & always
    return died


def _wider(looks: Looks, standing: Floats, side: Ints) -> Floats:
    """The largest move of the alerts on this side that stand around each look."""
    around = looks.view.lanes.groups.around(looks.group)
    is_wider = np.arange(len(around))[:, None] < looks.scope
    move: Floats = (standing[side, around, looks.lane] * is_wider).max(axis=0)
    return move


def is_a_return(looks: Looks, standing: Floats) -> Bools:
    """It leads back to the golden level: from an alert, or from worse that never paged."""
    golden = looks.sums[:, looks.view.memory.start < 0].sum(axis=1)
    late = looks.sides[1] * looks.weight * (golden[TRIALS] > 0)
    beyond = late[SUM] - late[TRIALS] * golden[SUM] / np.maximum(golden[TRIALS], _TINY)
    returns = 2 * looks.total(beyond) < looks.move * looks.total(late[TRIALS])
    worse = looks.view.lanes.worse[looks.side, looks.lane]
    back: Bools = returns & (~worse | (_wider(looks, standing, 1 - looks.side) > 0))
    return back


def is_already_told(looks: Looks, standing: Floats) -> Bools:
    """It is a faint part of an alert that stands, and would only make that slow to end."""
    wider = _wider(looks, standing, looks.side)
    told: Bools = (looks.cycles > tuning.QUICKLY) & (looks.move < 2 * wider)
    return told
