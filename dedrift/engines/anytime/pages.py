"""From windows to pages: the rejections that the rules let pass, each where it is narrowest."""

from collections.abc import Callable
from functools import partial

import numpy as np

from dedrift.baseline.finding import CANARY, SUITE
from dedrift.engines.anytime import tuning
from dedrift.engines.anytime.lanes import FALL, Lane
from dedrift.engines.anytime.rules import Rules, has_died
from dedrift.engines.anytime.windows import TRIALS, Windows
from dedrift.signatures.traits.trait import telling_weight
from dedrift.stats.arrays import Bools, Floats, Ints
from dedrift.stats.ebh import e_bh

_MOST_TOGETHER = 3.0  # in logs: e-BH is not asked about windows further below their thresholds


def rejected(windows: Windows) -> Bools:
    """Weighted e-BH, within each lane."""
    exact, threshold, found = windows.exact(), windows.threshold, np.zeros(len(windows), bool)
    for lane in set(windows.lane.tolist()):
        own = windows.lane == lane
        found[own] = e_bh(exact[own], threshold[own])
    return found


def judged(windows: Windows, rules: Rules, standing: Floats) -> tuple[Ints, Ints]:
    """The windows to page, and the surest one that is true of a trait but too faint for that.

    A page must pass every step, so their order only saves work: the exact test comes last.
    """

    def passing(places: Ints, *steps: Callable[[Windows], Bools]) -> Ints:
        for step in steps:
            places = places[step(windows.only(places))] if len(places) else places
        return places

    lanes, are_news = windows.view.lanes, partial(rules.are_news, standing=standing)
    near = np.flatnonzero(windows.evidence >= windows.threshold - _MOST_TOGETHER)
    if lanes.are_traits:
        true = passing(near, are_news, rules.beat_wobble, rejected)
        paged = passing(true, rules.are_material)
    else:
        true = paged = passing(near, rules.are_material, are_news, rules.beat_wobble, rejected)
    dead = passing(_may_have_died(windows), has_died, rules.are_material, are_news)
    paged = np.append(paged, dead)

    named = []
    for whole in _strongest(windows, paged).tolist():
        named.append(whole)
        # The style of a few canaries must be rejected by itself. All else need only stand out.
        if not lanes.of_style[windows.lane[whole]]:
            named += passing(_parts_of(windows, whole), rules.are_material, are_news).tolist()
    kept = [n for n in set(named) if not _is_explained(windows, n, _parts_of(windows, n))]
    pages = _strongest(windows, np.array(sorted(kept), int))
    if not lanes.are_traits:
        return pages, true[:0]
    true = true[lanes.of_style[windows.lane[true]]]
    return _leading(windows, pages), true[np.argsort(-windows.evidence[true])[:1]]


def _may_have_died(windows: Windows) -> Ints:
    """Facts about one canary, but for its style and its improvements, with some evidence."""
    lanes = windows.view.lanes
    telling = ~lanes.of_style[windows.lane] & ~lanes.worse[1 - windows.side, windows.lane]
    narrow = (windows.scope == CANARY) & (windows.cycles > 1) & windows.is_rate
    return np.flatnonzero(telling & narrow & (windows.evidence >= tuning.DEAD_EVIDENCE))


def suspected(windows: Windows, rules: Rules, standing: Floats, largest: float) -> list[int]:
    """The groups with some evidence, to which the newest answers have added, and no alert yet.

    A lane with less than the `largest` budget is one of many, and needs more.
    """
    lanes, scope = windows.view.lanes, windows.scope
    least = np.array(tuning.SUSPECT)[scope] + np.log(largest / lanes.budget[windows.lane])
    some = (windows.evidence >= least) & (windows.cycles <= tuning.SUSPECT_CYCLES)
    some &= ~lanes.worse[1 - windows.side, windows.lane] & (
        (scope == SUITE) | ~lanes.operational[windows.lane]
    )
    some &= ~standing[windows.side, lanes.groups.around(windows.group), windows.lane].any(
        axis=0
    ) | (scope == CANARY) & ~standing[windows.side, :, windows.lane].any(axis=1)
    if not some.any():
        return []
    windows = windows.only(some)
    worth_asking = (windows.excess[-1] > 1e-9) & ~_is_settled(windows, rules)
    wholes = _strongest(windows, np.flatnonzero(worth_asking)).tolist()
    parts = (_parts_of(windows, whole, least=0) for whole in wholes)
    return [
        int(windows.group[w])
        for w, own in zip(wholes, parts, strict=True)
        if not _is_explained(windows, w, own)
    ]


def _is_settled(windows: Windows, rules: Rules) -> Bools:
    """More answers are of no use to a change that is proven already, and too small for a page."""
    proven = windows.evidence >= windows.threshold
    if not proven.any():
        return proven
    small = ~rules.are_material(windows)
    settled: Bools = np.isin(windows.lane, windows.lane[proven & small])
    return settled & (small | windows.view.lanes.are_traits)


def _strongest(windows: Windows, among: Ints) -> Ints:
    """Of these windows, the one with most evidence for each lane, side and group."""
    among = among[np.argsort(-windows.evidence[among], kind="stable")]
    keys = (windows.lane[among] * 2 + windows.side[among]) * windows.view.lanes.groups.count
    return among[np.unique(keys + windows.group[among], return_index=True)[1]]


def _parts_of(windows: Windows, whole: int, least: float | None = None) -> Ints:
    """The families and canaries that stand out inside one test, over the same cycles."""
    groups, scope, group = windows.view.lanes.groups, windows.scope[whole], windows.group[whole]
    if scope == CANARY:
        return np.zeros(0, int)
    least = tuning.STANDS_OUT + np.log(groups.sizes[group]) if least is None else least
    alike = [field == field[whole] for field in (windows.lane, windows.side, windows.first)]
    inside = (windows.scope > scope) & (groups.around(windows.group)[scope] == group)
    return np.flatnonzero(np.all([*alike, inside, windows.evidence >= least], axis=0))


def _is_explained(windows: Windows, whole: int, parts: Ints) -> bool:
    """Whether a few of its canaries, which these parts hold, carry nearly all of the change."""
    if not len(parts):
        return False
    window, groups = windows.only(np.array([whole])), windows.view.lanes.groups
    excess = (window.residuals * window.late).sum(axis=0)
    mass = window.weight * window.sides[1][TRIALS]
    for scope in set(windows.scope[parts].tolist()):
        narrow = parts[windows.scope[parts] >= scope]
        named = np.isin(window.members[1], groups.pairs(windows.group[narrow])[1])
        few = 2 * mass[named].sum() <= mass.sum() * (1 + 1e-9) or window.present[named].sum() == 1
        if few and excess[named].sum() >= tuning.EXPLAINS * excess.sum():
            return True
    return False


def _leading(windows: Windows, pages: Ints) -> Ints:
    """One change moves many traits. Of each topic, the widest and surest speaks for them all."""
    lanes, taken, kept = windows.view.lanes, dict[Lane, set[int]](), []
    traits = (lanes.all[lane].trait for lane in windows.lane[pages])
    telling = windows.evidence[pages] * list(
        map(telling_weight, traits, windows.side[pages] == FALL)
    )
    for n in pages[np.lexsort((-telling, windows.scope[pages]))].tolist():
        groups = taken.setdefault(lanes.all[windows.lane[n]].topic, set())
        if groups.isdisjoint(
            lanes.groups.around(windows.group[[n]])[: windows.scope[n] + 1, 0].tolist()
        ):
            groups.add(int(windows.group[n]))
            kept.append(n)
    return np.array(kept, int)
