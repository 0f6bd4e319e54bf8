"""An exact e-value for a surge of rare events in a recent window, one stratum at a time.

If a stratum's trials are exchangeable, then given its total of events, the number that fall in the
window is hypergeometric, whatever the rate. Any other law for that number, over the hypergeometric
one, is an e-value. The law may depend on the totals, so they can decide how boldly to bet: boldly
where they fit a steady stratum that has begun to fail, and not at all where events are common.
Independent strata multiply.
"""

from typing import NamedTuple

import numpy as np

from dedrift.stats.arrays import Floats
from dedrift.stats.special import log_gamma

_STAKE = 0.9  # the most of its wealth that one stratum risks
_SOME_EVENTS = 0.3  # that are expected before the window even if the total leaves none for it


class Tally(NamedTuple):
    events: Floats
    trials: Floats


def log_e_value(before: Tally, window: Tally, steady: Floats, surged: Floats) -> Floats:
    """The bet is that events had at most the rate `steady` before, and have `surged` since.

    >>> quiet, broken = Tally(np.array(0.0), np.array(200.0)), Tally(np.array(6.0), np.array(7.0))
    >>> round(float(log_e_value(quiet, broken, np.array(0.002), np.array(0.9))))
    23
    """
    total = before.events + window.events
    most_before, due = before.trials * steady, window.trials * surged + 1e-9
    too_many = np.maximum(total - most_before - due, 0) ** 2 / (most_before + due)
    log_stake = np.log(_STAKE) - too_many / 2
    due_before = np.minimum(most_before, np.maximum(total - due, 0) + _SOME_EVENTS) + 1e-9
    share = due / (due + due_before)
    # Binomial over hypergeometric: the ways to order the events cancel.
    ratio = window.events * np.log(share) + before.events * np.log1p(-share)
    ratio = ratio + _log_falling(Tally(total, before.trials + window.trials))
    ratio = ratio - _log_falling(before) - _log_falling(window)
    mixed: Floats = np.logaddexp(np.log1p(-np.exp(log_stake)), log_stake + ratio)
    return mixed


def _log_falling(tally: Tally) -> Floats:
    """The log of trials x (trials - 1) x ..., with one factor for each event."""
    value: Floats = log_gamma(tally.trials + 1) - log_gamma(tally.trials - tally.events + 1)
    return value
