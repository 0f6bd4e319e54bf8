"""How the changepoint model divides the budget among its channels."""

import numpy as np

from dedrift.engines.anytime.pool import Pool
from dedrift.signatures.registry import TOOL, entry_of
from dedrift.stats.arrays import Bools, Floats

_SCOPE_SHARES = np.array([0.65, 0.15, 0.2])  # suite, family, canary
_TOOL_SHARES = 2  # between them


def weights(pool: Pool, known: Bools) -> Floats:
    """As runs x channels. A run's weights sum to 1 over the channels with golden data.

    Each signature's weight is divided among its scopes, then evenly within each.
    """
    is_tool = np.array([name.startswith(TOOL) for name in pool.layout.signatures])
    of_signature = np.where(is_tool, min(1, _TOOL_SHARES / max(is_tool.sum(), 1)), 1.0)
    of_signature *= [entry_of(name).shares for name in pool.layout.signatures]
    weight = np.zeros(known.shape)
    for part in pool.by_signature:
        scope, live = pool.scope[part], known[:, part]
        peers = live.astype(int) @ (scope[:, None] == np.arange(len(_SCOPE_SHARES)))
        shares = live * _SCOPE_SHARES[scope] / np.maximum(peers[:, scope], 1)
        weight[:, part] = _normalised(shares) * of_signature[pool.signature[part]]
    return _normalised(weight)


def _normalised(weight: Floats) -> Floats:
    total = weight.sum(axis=1, keepdims=True)
    shares: Floats = weight / np.where(total > 0, total, 1)
    return shares
