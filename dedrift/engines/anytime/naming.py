"""Where a change is: in the narrowest groups that account for it, and in wider ones beyond them."""

import numpy as np

from dedrift.engines.anytime import tuning
from dedrift.engines.anytime.looks import Looks
from dedrift.stats.arrays import Bools, Ints


def strongest(looks: Looks, among: Ints) -> Ints:
    """Of these looks, the one with most evidence for each lane, side and group."""
    among = among[np.argsort(-looks.evidence[among], kind="stable")]
    keys = looks.lane[among], looks.side[among], looks.group[among]
    return among[np.unique(np.stack(keys), axis=1, return_index=True)[1]]


def parts_of(looks: Looks, whole: int) -> Ints:
    """The families and canaries that stand out inside one look, in the same window."""
    groups, scope = looks.view.lanes.groups, looks.scope[whole]
    alike = [field == field[whole] for field in (looks.lane, looks.side, looks.first)]
    inside = (looks.scope > scope) & (groups.around(looks.group)[scope] == looks.group[whole])
    clear = looks.evidence >= tuning.STANDS_OUT + np.log(groups.sizes[looks.group[whole]])
    return np.flatnonzero(np.all([*alike, inside, clear], axis=0))


def is_explained(looks: Looks, whole: int, parts: Ints) -> bool:
    """Whether a few of its canaries, which these parts hold, carry nearly all of the change."""
    look, groups = looks.only(np.array([whole])), looks.view.lanes.groups
    excess = (look.residuals * look.late).sum(axis=0)
    for scope in np.unique(looks.scope[parts])[::-1]:
        narrow = parts[looks.scope[parts] >= scope]
        named: Bools = np.isin(look.members[1], groups.pairs(looks.group[narrow])[1])
        few = 2 * (named & look.present).sum() <= look.present.sum()
        if few and excess[named].sum() >= tuning.EXPLAINS * excess.sum():
            return True
    return False
