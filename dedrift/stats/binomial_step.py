"""An exact e-process for a step in a rate: a mixture likelihood over the maximised null one.

Wasserman, Ramdas and Balakrishnan (2020), Universal inference.
"""

import numpy as np

from dedrift.stats.arrays import Floats
from dedrift.stats.special import log_beta_binomial, log_sum_exp
from dedrift.stats.twosample import Counts

_JEFFREYS = np.array(0.5)
# The new rate is either anything, or as near the old one as this many trials would put it.
_PULLS = np.array([0.0, 30.0])[:, None, None]


def log_wealth(before: Counts, total: Counts, log_prior: Floats) -> Floats:
    """`total` has all counts, golden ones too. `before` has those before each candidate onset.

    Candidates are on the first axis of `before` and `log_prior`, and channels on the last.
    """
    after = total.successes - before.successes, total.failures - before.failures
    rate = (before.successes + 0.5) / (before.successes + before.failures + 1)
    priors = _JEFFREYS + _PULLS * rate, _JEFFREYS + _PULLS * (1 - rate)
    new = log_sum_exp(log_beta_binomial(*after, *priors)) - np.log(len(_PULLS))
    old = log_beta_binomial(*before, _JEFFREYS, _JEFFREYS)
    trials = np.maximum(total.successes + total.failures, 1e-300)
    best_null = sum(count * np.log(np.maximum(count / trials, 1e-300)) for count in total)
    return log_sum_exp(log_prior + old + new) - best_null
