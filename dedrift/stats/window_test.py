"""The one test for anything that is yes or no: has it become more common in a recent window?

If a canary's answers are exchangeable then, given its total of events, the number in the window is
hypergeometric, whatever its rate. So `odds ** events`, over its mean under that law, is an e-value
for any odds that depend on the totals alone. Canaries are independent, so their e-values multiply.

The bet is that some share of the window's calls has been spoiled. The total then implies an earlier
rate, and the two give the odds: long on a steady canary, and short on a flaky one.

Six wrong answers of seven, after 200 with none, and after 200 with 80:

>>> split = Split(np.array([6.0, 86.0]), np.array(207.0), np.array(6.0), np.array(7.0))
>>> log_e_value(split, log_odds(split, 0.9)).round()
array([23.,  3.])
"""

from typing import NamedTuple

import numpy as np

from dedrift.stats.arrays import Floats
from dedrift.stats.special import log_gamma

SHARES = np.array([0.025, 0.05, 0.1, 0.2, 0.45, 0.9])
"""Of the calls that are spoiled. The bets on them are averaged."""

_FEWEST_EVENTS = 0.25  # that the earlier answers are taken to hold
_TYPICAL_SHARE = 0.03
_TINY = 1e-300


class Split(NamedTuple):
    """Whole numbers, in arrays that broadcast together: of all answers, and of the window's."""

    events: Floats
    trials: Floats
    late_events: Floats
    late_trials: Floats

    def reversed(self) -> "Split":
        """With yes and no exchanged."""
        events, trials, late_events, late_trials = self
        return Split(trials - events, trials, late_trials - late_events, late_trials)


def log_odds(split: Split, share: Floats | float) -> Floats:
    """The log odds ratio to bet on. It must never read `late_events`."""
    trials = np.maximum(split.trials, 1)
    spoiled = share * split.late_trials / trials
    earlier = (split.events / trials - spoiled) / (1 - spoiled)
    least = _FEWEST_EVENTS / np.maximum(split.trials - split.late_trials, 1)
    odds: Floats = np.log1p(share / (1 - share) / np.maximum(earlier, least))
    return odds


def log_e_value(split: Split, odds: Floats) -> Floats:
    """Exact, but for terms of the mean that are below the rounding error."""
    shape = np.broadcast(*split, odds).shape
    *counts, odds = (np.broadcast_to(part, shape).ravel() for part in (*split, odds))
    events, trials, late_events, late_trials = counts
    centre = _expected(Split(*counts), odds)
    reach = 20 + 10 * np.sqrt(np.minimum(centre, late_trials - centre).clip(0))
    low = np.maximum(np.maximum(events + late_trials - trials, 0), np.floor(centre - reach))
    high = np.minimum(np.minimum(events, late_trials), np.ceil(centre + reach))
    sizes = np.maximum(high - low + 1, 1).astype(int)
    starts, own = np.cumsum(sizes) - sizes, np.repeat(np.arange(len(sizes)), sizes)
    late = low[own] + np.arange(len(own)) - starts[own]
    terms = odds[own] * (late - late_events[own]) + _log_choose(late_trials[own], late)
    terms += _log_choose((trials - late_trials)[own], events[own] - late)
    top = np.maximum.reduceat(terms, starts)
    total = top + np.log(np.add.reduceat(np.exp(terms - top[own]), starts))
    exact: Floats = (_log_choose(trials, events) - total).reshape(shape)
    return exact


def log_e_bound(split: Split, odds: Floats) -> Floats:
    """The likelihood ratio at these odds, which is quick, and a little above `log_e_value`."""
    events, trials, late_events, late_trials = split
    late, early_trials = _expected(split, odds), trials - late_trials
    table = late, late_trials - late, events - late, early_trials - events + late
    margins = events, trials - events, late_trials, early_trials
    divergence = sum(map(_x_log_x, (*table, trials))) - sum(map(_x_log_x, margins))
    bound: Floats = odds * (late_events - late) + divergence
    return bound


def excess(split: Split) -> tuple[Floats, Floats]:
    """A score for a rise, and its variance, weighted much as the bets are. Both add up."""
    trials = np.maximum(split.trials, 1)
    rate = split.events / trials
    weight = 1 / (rate + _TYPICAL_SHARE)
    spread = weight * weight * rate * (1 - rate) / np.maximum(trials - 1, 1)
    variance = split.late_trials * (split.trials - split.late_trials) * spread
    return weight * (split.late_events - split.late_trials * rate), variance


def odds_terms(split: Split) -> Floats:
    """Two terms, whose sums over canaries have their common odds ratio (Mantel and Haenszel)."""
    events, trials, late_events, late_trials = split
    early_events = events - late_events
    rises = late_events * (trials - late_trials - early_events)
    return np.stack([rises, early_events * (late_trials - late_events)]) / np.maximum(trials, 1)


def _expected(split: Split, odds: Floats) -> Floats:
    """The window's events in the table that has these margins and these odds (Cornfield, 1956)."""
    ratio, both = np.exp(odds), split.events + split.late_trials
    product, linear = ratio * split.events * split.late_trials, (ratio - 1) * both + split.trials
    root = np.sqrt(np.maximum(linear * linear - 4 * (ratio - 1) * product, 0))
    expected: Floats = 2 * product / np.maximum(linear + root, _TINY)
    return expected


def _x_log_x(x: Floats) -> Floats:
    value: Floats = x * np.log(np.maximum(x, 1e-12))
    return value


def _log_choose(n: Floats, k: Floats) -> Floats:
    ways: Floats = log_gamma(n + 1) - log_gamma(k + 1) - log_gamma(np.maximum(n - k, 0) + 1)
    return ways
