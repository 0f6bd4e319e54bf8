"""The two special functions that the e-processes need, without the cost of importing scipy."""

import numpy as np

from dedrift.stats.arrays import Floats

_SHIFT = 8  # Stirling's series is accurate to 1e-11 from here up


def log_gamma(x: Floats) -> Floats:
    """For positive x: Stirling's series at x + 8, brought back by the recurrence."""
    rising = x * (x + 7)
    rising = rising * (rising + 6) * (rising + 10) * (rising + 12)  # x (x + 1) ... (x + 7)
    y = x + _SHIFT
    r = 1 / (y * y)
    series = (1 / 12 - r * (1 / 360 - r * (1 / 1260 - r / 1680))) / y
    value: Floats = (y - 0.5) * np.log(y) - y + series + np.log(np.sqrt(2 * np.pi) / rising)
    return value


def log_beta_binomial(successes: Floats, failures: Floats, a: Floats, b: Floats) -> Floats:
    """The log probability of one sequence with these counts, when its rate is Beta(a, b)."""
    a, b, after_a, after_b = np.broadcast_arrays(a, b, a + successes, b + failures)
    terms = log_gamma(np.stack([after_a, after_b, a + b, a, b, after_a + after_b]))
    value: Floats = (terms[0] - terms[3]) + (terms[1] - terms[4]) + (terms[2] - terms[5])
    return value


def log_sum_exp(x: Floats) -> Floats:
    """Over the first axis, of finite values."""
    top = x.max(axis=0)
    total: Floats = top + np.log(np.exp(np.maximum(x - top, -80)).sum(axis=0))
    return total
