"""A Bayes factor for "the rate has left its golden value", one cycle at a time.

Both sides predict the cycle from a uniform prior and the epoch's earlier counts. Only the null also
learns from the golden counts. Its mean is 1 over that prior, but not at each rate.

Grünwald, de Heide and Koolen, Safe Testing; Turner, Ly and Grünwald, arXiv:2106.02693.
"""

from typing import NamedTuple

from dedrift.stats.arrays import Floats
from dedrift.stats.special import log_beta_binomial


class Counts(NamedTuple):
    successes: Floats
    failures: Floats


def log_e_value(cycle: Counts, earlier: Counts, golden: Counts) -> Floats:
    """One cycle's bet. A cycle without trials gives exactly 0."""
    a, b = 1 + earlier.successes, 1 + earlier.failures
    pooled = log_beta_binomial(*cycle, a + golden.successes, b + golden.failures)
    return log_beta_binomial(*cycle, a, b) - pooled
