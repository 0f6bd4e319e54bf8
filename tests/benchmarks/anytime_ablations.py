"""The published comparisons that are not options of `dedrift study`, and agents with gaps.

python tests/benchmarks/anytime_ablations.py
"""

from itertools import islice

import numpy as np
from scipy.special import ndtr

from dedrift import replay_counts
from dedrift.stats.bh import benjamini_hochberg
from dedrift.stats.ebh import e_bh
from dedrift.stats.twosample import Counts, log_e_value
from dedrift.study.results import Alerts, Scenario
from dedrift.study.scenario import GOLDEN_CYCLES, RECORDS, first_alerts, scenario_cycles

SEED, QUIET, ALPHA = 2027, 10, 0.05
GOLDEN_TRIALS = GOLDEN_CYCLES * RECORDS


def cycles(shift, runs):
    """The golden successes, and those of each later cycle, as runs x 24."""
    stream = scenario_cycles(Scenario(shift), QUIET, runs, np.random.default_rng(SEED))
    successes = (hits.reshape(runs, -1).astype(float) for hits, _ in stream)
    return sum(islice(successes, GOLDEN_CYCLES)), successes


def bh_every_cycle(golden, later, correction=0.0):
    """Two-proportion z tests of each cycle against the golden ones."""
    inverse = 1 / RECORDS + 1 / GOLDEN_TRIALS
    for hits in later:
        pooled = (hits + golden) / (RECORDS + GOLDEN_TRIALS)
        gap = np.maximum(np.abs(hits / RECORDS - golden / GOLDEN_TRIALS) - correction * inverse, 0)
        z = gap / np.sqrt(np.maximum(pooled * (1 - pooled), 1e-12) * inverse)
        yield benjamini_hochberg(2 * ndtr(-z), ALPHA).any(axis=1)


def corrected_bh_every_cycle(golden, later):
    return bh_every_cycle(golden, later, correction=0.5)


def twosample_without_products(golden, later):
    total, nothing = np.zeros_like(golden), Counts(0.0, 0.0)
    for number, hits in enumerate(later, 1):
        total += hits  # the bets telescope, so the wealth is one bet on all cycles so far
        counts = Counts(total, number * RECORDS - total), Counts(golden, GOLDEN_TRIALS - golden)
        wealth = log_e_value(counts[0], nothing, counts[1])
        yield e_bh(wealth, np.log(np.full(24, 24 / ALPHA))).any(axis=1)


def show(name, alerts):
    low, high = alerts.interval
    share = f"{len(alerts.delays)}/{alerts.runs} ({low:.0%} to {high:.0%})"
    print(f"{name}: {share} in {alerts.cycles} cycles, median {alerts.median_delay}", flush=True)


def measure(method, shift, runs, horizon):
    standing = islice(method(*cycles(shift, runs)), QUIET if shift else 0, None)
    delays = first_alerts(islice(standing, horizon))
    show(f"{method.__name__}, {shift:+} points", Alerts(runs, horizon, tuple(delays)))


def frozen_cp(shift):
    """Every rate is 0.30, and one of them shifts."""
    rates = np.full((GOLDEN_CYCLES + QUIET + 60, 4, 6), 0.3)
    rates[-60:, 0, 0] += shift / 100
    successes = np.random.default_rng(SEED).binomial(RECORDS, rates, (30, *rates.shape))
    standing = replay_counts(successes, RECORDS, golden=GOLDEN_CYCLES, rate_model="frozen_cp")
    delays = first_alerts(standing[:, QUIET:].T)
    show(f"frozen_cp, one family, {shift:+} points", Alerts(30, 60, tuple(delays)))


def gaps():
    """Stable, unlike families. A tenth of the records are lost, and families go for 100 cycles."""
    rng, runs, length = np.random.default_rng(SEED), 200, 1000
    present = np.repeat(rng.random((runs, length // 100, 1, 6)) < 0.6, 100, axis=1)
    present = np.concatenate([np.ones_like(present[:, :GOLDEN_CYCLES]), present], axis=1)
    trials = rng.binomial(RECORDS * present, 0.9)
    successes = rng.binomial(trials, [0.02, 0.1, 0.3, 0.5, 0.8, 1.0])
    delays = first_alerts(replay_counts(successes, trials, golden=GOLDEN_CYCLES).T)
    show("changepoint with gaps", Alerts(runs, length, tuple(delays)))


if __name__ == "__main__":
    for method in (bh_every_cycle, corrected_bh_every_cycle):
        measure(method, 0, 500, 100)
        measure(method, 0, 500, 1000)
        for points in (2, 5, 10, 20):
            measure(method, points, 200, 400)
    measure(twosample_without_products, 10, 200, 400)
    for points in (5, 10, 20):
        frozen_cp(points)
    gaps()
