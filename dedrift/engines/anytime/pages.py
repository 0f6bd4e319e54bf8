"""From looks to pages: the rejections that the rules let pass, each where it is narrowest."""

from collections.abc import Callable
from functools import partial

import numpy as np

from dedrift.baseline.finding import CANARY, SUITE
from dedrift.engines.anytime import tuning
from dedrift.engines.anytime.lanes import FALL, Lane
from dedrift.engines.anytime.looks import TRIALS, Looks
from dedrift.engines.anytime.rules import Rules, has_died
from dedrift.signatures.traits.trait import telling_weight
from dedrift.stats.arrays import Bools, Floats, Ints
from dedrift.stats.ebh import e_bh

_MOST_TOGETHER = 3.0  # in logs: e-BH is not asked about looks further below their thresholds
_MAY_HAVE_DIED = 4.0  # the least log evidence of a canary that has


def rejected(looks: Looks) -> Bools:
    """Weighted e-BH, within each lane."""
    exact, threshold, found = looks.exact(), looks.threshold, np.zeros(len(looks), bool)
    for lane in set(looks.lane.tolist()):
        own = looks.lane == lane
        found[own] = e_bh(exact[own], threshold[own])
    return found


def judged(looks: Looks, rules: Rules, standing: Floats) -> tuple[Ints, Ints]:
    """The looks to page, and the surest one that is true of a trait but too faint for that.

    A page must pass every step, so their order only saves work: the exact test comes last.
    """

    def passing(places: Ints, *steps: Callable[[Looks], Bools]) -> Ints:
        for step in steps:
            places = places[step(looks.only(places))] if len(places) else places
        return places

    lanes, are_news = looks.view.lanes, partial(rules.are_news, standing=standing)
    near = np.flatnonzero(looks.evidence >= looks.threshold - _MOST_TOGETHER)
    if lanes.are_traits:
        true = passing(near, are_news, rules.beat_wobble, rejected)
        paged = passing(true, rules.are_material)
    else:
        true = paged = passing(near, rules.are_material, are_news, rules.beat_wobble, rejected)
        failing = lanes.grave[looks.side, looks.lane] & (looks.scope == CANARY) & (looks.cycles > 1)
        dead = np.flatnonzero(failing & (looks.evidence >= _MAY_HAVE_DIED))
        paged = np.append(paged, passing(dead, has_died, rules.are_material, are_news))

    named = []
    for whole in _strongest(looks, paged).tolist():
        named.append(whole)
        # The style of a few canaries must be rejected by itself. All else need only stand out.
        if not lanes.of_style[looks.lane[whole]]:
            named += passing(_parts_of(looks, whole), rules.are_material, are_news).tolist()
    kept = [n for n in set(named) if not _is_explained(looks, n, _parts_of(looks, n))]
    pages = _strongest(looks, np.array(sorted(kept), int))
    if not lanes.are_traits:
        return pages, true[:0]
    true = true[lanes.of_style[looks.lane[true]]]
    return _leading(looks, pages), true[np.argsort(-looks.evidence[true])[:1]]


def suspected(looks: Looks, rules: Rules, standing: Floats, largest: float) -> list[int]:
    """The groups with some evidence, to which the newest answers have added, and no alert yet.

    A lane with less than the `largest` budget is one of many, and needs more.
    """
    lanes, scope = looks.view.lanes, looks.scope
    least = np.array(tuning.SUSPECT)[scope] + np.log(largest / lanes.budget[looks.lane])
    some = (looks.evidence >= least) & (looks.cycles <= tuning.SUSPECT_CYCLES)
    some &= ~lanes.worse[1 - looks.side, looks.lane] & (
        (scope == SUITE) | ~lanes.operational[looks.lane]
    )
    some &= ~standing[looks.side, lanes.groups.around(looks.group), looks.lane].any(axis=0) | (
        scope == CANARY
    ) & ~standing[looks.side, :, looks.lane].any(axis=1)
    if not some.any():
        return []
    looks = looks.only(some)
    worth_asking = (looks.excess[-1] > 1e-9) & ~_is_settled(looks, rules)
    wholes = _strongest(looks, np.flatnonzero(worth_asking)).tolist()
    parts = (_parts_of(looks, whole, least=0) for whole in wholes)
    return [
        int(looks.group[w])
        for w, own in zip(wholes, parts, strict=True)
        if not _is_explained(looks, w, own)
    ]


def _is_settled(looks: Looks, rules: Rules) -> Bools:
    """More answers are of no use to a change that is proven already, and too small for a page."""
    proven = looks.evidence >= looks.threshold
    if not proven.any():
        return proven
    small = ~rules.are_material(looks)
    settled: Bools = np.isin(looks.lane, looks.lane[proven & small])
    return settled & (small | looks.view.lanes.are_traits)


def _strongest(looks: Looks, among: Ints) -> Ints:
    """Of these looks, the one with most evidence for each lane, side and group."""
    among = among[np.argsort(-looks.evidence[among], kind="stable")]
    keys = (looks.lane[among] * 2 + looks.side[among]) * looks.view.lanes.groups.count
    return among[np.unique(keys + looks.group[among], return_index=True)[1]]


def _parts_of(looks: Looks, whole: int, least: float | None = None) -> Ints:
    """The families and canaries that stand out inside one look, in the same window."""
    groups, scope, group = looks.view.lanes.groups, looks.scope[whole], looks.group[whole]
    if scope == CANARY:
        return np.zeros(0, int)
    least = tuning.STANDS_OUT + np.log(groups.sizes[group]) if least is None else least
    alike = [field == field[whole] for field in (looks.lane, looks.side, looks.first)]
    inside = (looks.scope > scope) & (groups.around(looks.group)[scope] == group)
    return np.flatnonzero(np.all([*alike, inside, looks.evidence >= least], axis=0))


def _is_explained(looks: Looks, whole: int, parts: Ints) -> bool:
    """Whether a few of its canaries, which these parts hold, carry nearly all of the change."""
    if not len(parts):
        return False
    look, groups = looks.only(np.array([whole])), looks.view.lanes.groups
    excess = (look.residuals * look.late).sum(axis=0)
    mass = look.weight * look.sides[1][TRIALS]
    for scope in set(looks.scope[parts].tolist()):
        narrow = parts[looks.scope[parts] >= scope]
        named = np.isin(look.members[1], groups.pairs(looks.group[narrow])[1])
        few = 2 * mass[named].sum() <= mass.sum() * (1 + 1e-9) or look.present[named].sum() == 1
        if few and excess[named].sum() >= tuning.EXPLAINS * excess.sum():
            return True
    return False


def _leading(looks: Looks, pages: Ints) -> Ints:
    """One change moves many traits. Of each topic, the widest and surest speaks for them all."""
    lanes, taken, kept = looks.view.lanes, dict[Lane, set[int]](), []
    traits = (lanes.all[lane].trait for lane in looks.lane[pages])
    telling = looks.evidence[pages] * list(map(telling_weight, traits, looks.side[pages] == FALL))
    for n in pages[np.lexsort((-telling, looks.scope[pages]))].tolist():
        groups = taken.setdefault(lanes.all[looks.lane[n]].topic, set())
        if groups.isdisjoint(
            lanes.groups.around(looks.group[[n]])[: looks.scope[n] + 1, 0].tolist()
        ):
            groups.add(int(looks.group[n]))
            kept.append(n)
    return np.array(kept, int)
