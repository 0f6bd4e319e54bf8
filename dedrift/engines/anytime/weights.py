"""How the changepoint model divides the budget: by signature, then scope, then evenly."""

import numpy as np

from dedrift.baseline.finding import CANARY
from dedrift.baseline.groups import Groups
from dedrift.baseline.table import Layout
from dedrift.engines.anytime.pool import Pool
from dedrift.signatures.registry import TOOL, entry_of, unit_of
from dedrift.stats.arrays import Bools, Floats, Ints

SURGE_SHARE = 0.15  # of a rate's weight. Its steps have the rest.
_SCOPE_SHARES = np.array([0.65, 0.15, 0.2])  # suite, family, canary
_TOOL_SHARES = 2  # between them


def signature_shares(layout: Layout, known: Bools) -> Floats:
    """As runs x signatures, like `known`. They sum to 1 over those with golden data."""
    is_tool = np.array([name.startswith(TOOL) for name in layout.signatures], bool)
    shares = np.where(is_tool, min(1, _TOOL_SHARES / max(is_tool.sum(), 1)), 1.0)
    return _normalised(known * shares * [entry_of(name).shares for name in layout.signatures])


def step_weights(pool: Pool, known: Bools) -> Floats:
    """As runs x channels, like `known`."""
    layout, weight = pool.layout, np.zeros(known.shape)
    for part in pool.by_signature:
        weight[:, part] = _by_scope(pool.scope[part], known[:, part])
    is_rate = np.array([unit_of(name) == "rate" for name in layout.signatures], bool)
    shares = signature_shares(layout, pool.any_of_signature(known)) * (1 - SURGE_SHARE * is_rate)
    weights: Floats = weight * shares[:, pool.signature]
    return weights


def group_shares(groups: Groups, known: Bools) -> Floats:
    """From the canaries that are `known`, on the first axis, to each group's part of a weight."""
    size = groups.total(known)
    live = (size > (groups.scope != CANARY)[:, None]) & groups.distinct[:, None]
    return _by_scope(groups.scope, live.T).T


def _by_scope(scope: Ints, live: Bools) -> Floats:
    peers = live.astype(int) @ (scope[:, None] == np.arange(len(_SCOPE_SHARES)))
    return _normalised(live * _SCOPE_SHARES[scope] / np.maximum(peers[:, scope], 1))


def _normalised(weight: Floats) -> Floats:
    total = weight.sum(axis=1, keepdims=True)
    shares: Floats = weight / np.where(total > 0, total, 1)
    return shares
