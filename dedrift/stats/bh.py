"""The Benjamini-Hochberg step-up procedure.

Benjamini and Hochberg (1995), Controlling the false discovery rate.
"""

import numpy as np

from dedrift.stats.arrays import Bools, Floats


def benjamini_hochberg(p: Floats, q: float) -> Bools:
    """Which of the m p-values on the last axis are rejected at false discovery rate `q`.

    They are the k smallest, for the greatest k whose k-th smallest is at most q k / m.

    >>> benjamini_hochberg(np.array([0.03, 0.5, 0.02]), 0.05)
    array([ True, False,  True])
    """
    m = p.shape[-1]
    ordered = np.sort(p, axis=-1)
    passing = ordered * m <= q * np.arange(1, m + 1)
    largest = np.max(ordered, axis=-1, where=passing, initial=-1.0, keepdims=True)
    rejected: Bools = p <= largest
    return rejected
