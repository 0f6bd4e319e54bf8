"""The e-BH procedure, with weights.

Wang and Ramdas (2022), False discovery rate control with e-values.
"""

import numpy as np

from dedrift.stats.arrays import Bools, Floats


def e_bh(log_wealth: Floats, log_threshold: Floats) -> Bools:
    """Which of the processes on the last axis are rejected.

    A process with weight w at level a has the threshold 1 / (a w), which is K / a for K equal
    weights. The rejected ones are the k nearest their thresholds, for the greatest k at which each
    of them has a k-th of its threshold.

    >>> e_bh(np.log([35.0, 1.0, 31.0]), np.log([60.0, 60.0, 60.0]))
    array([ True, False,  True])
    """
    margin = log_wealth - log_threshold
    ordered = -np.sort(-margin, axis=-1)
    passing = ordered >= -np.log(np.arange(1, margin.shape[-1] + 1))
    smallest = np.min(ordered, axis=-1, where=passing, initial=np.inf, keepdims=True)
    rejected: Bools = margin >= smallest
    return rejected
