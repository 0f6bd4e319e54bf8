"""`replay_counts`, the published scenario and `dedrift study`."""

from itertools import islice

import numpy as np
import pytest
from scipy import stats

from dedrift import DedriftError, replay_counts
from dedrift.study.results import Alerts, Scenario
from dedrift.study.scenario import RATES, scenario_cycles

ONES = np.ones((2, 6, 1, 3), int)


def successes(scenario, quiet, runs, cycles):
    stream = scenario_cycles(scenario, quiet, runs, np.random.default_rng(0))
    return np.stack([hits for hits, _ in islice(stream, cycles)], axis=1)


@pytest.mark.parametrize(
    ("hits", "trials", "options", "message"),
    [
        (ONES[0], 5, {}, "runs, cycles, signatures, families"),
        (ONES, [5, 5], {}, "does not broadcast"),
        (6 * ONES, 5, {}, r"more successes than trials at \(0, 0, 0, 0\)"),
        (-ONES, 5, {}, "successes must hold whole numbers"),
        (ONES * np.nan, 5, {}, "successes must hold whole numbers"),
        (ONES, 5.5, {}, "trials must hold whole numbers"),
        (ONES, "5", {}, "trials must hold whole numbers"),
        ([[1], [1, 2]], 5, {}, "not a rectangular array"),
        (0 * ONES, 0, {}, "no trials in its golden cycles"),
        (ONES, 5, {"golden": 0}, "from 1 to 6"),
        (ONES, 5, {"golden": 2.5}, "whole number"),
        (ONES, 5, {"rate_model": "cusum"}, "rate_model is 'cusum'.*changepoint"),
        (ONES, 5, {"alpha": 5}, "alpha is 5"),
        (ONES, 5, {"alpha": 0.01, "rate_model": "frozen_cp"}, "below alpha"),
    ],
)
def test_replay_counts_names_bad_input(hits, trials, options, message):
    with pytest.raises(DedriftError, match=message):
        replay_counts(hits, trials, **{"golden": 3, **options})


@pytest.mark.parametrize("model", ["changepoint", "twosample", "frozen_cp"])
def test_runs_do_not_affect_each_other(model):
    hits = successes(Scenario(shift=35), 5, 6, 25)
    trials = np.full(hits.shape, 21)
    trials[0, :5, :, 2] = trials[1, 8::2] = trials[2, :, 1:] = 0
    hits = np.minimum(hits, trials)
    together = replay_counts(hits, trials, golden=5, rate_model=model)
    for run in range(6):
        alone = replay_counts(hits[[run]], trials[[run]], golden=5, rate_model=model)
        assert (alone == together[run]).all()
    assert together[:, -1].all()


def test_the_scenario_has_the_published_rates_shift_and_wobble():
    rates = successes(Scenario(shift=10), 2, 2000, 8).mean(axis=0) / 21
    assert rates[6] == pytest.approx(np.array(RATES), abs=0.006)
    assert rates[7, 0] == pytest.approx(np.array(RATES[0]) + 0.1, abs=0.008)
    scenario = Scenario(0, 0.25, 0.9, only_refusal_wobbles=True, golden_wobbles=False, rate=0.5)
    probits = stats.norm.ppf(successes(scenario, 0, 2000, 7).sum(axis=3) / 126)
    noise = np.pi / 2 / 126
    assert probits[:, 4, 0].var() == pytest.approx(noise, rel=0.1)
    assert probits[:, 6, 1].var() == pytest.approx(noise, rel=0.1)
    assert np.cov(probits[:, 5:, 0].T)[0] == pytest.approx([0.0625 + noise, 0.05625], rel=0.1)


@pytest.mark.parametrize("alerted", [0, 7, 50])
def test_wilson_intervals_agree_with_scipy(alerted):
    expected = stats.binomtest(alerted, 50).proportion_ci(method="wilson")
    assert Alerts(50, 9, (1,) * alerted).interval == pytest.approx(tuple(expected), abs=1e-6)


def test_the_study_is_replay_counts_on_the_scenario(dedrift):
    found = dedrift("study", "--shift", 20, "--runs", 30, "--cycles", 3, "--json").json
    alerts = replay_counts(successes(Scenario(shift=20), 10, 30, 18), 21, golden=5)[:, 10:]
    delays = alerts.argmax(axis=1)[alerts.any(axis=1)] + 1
    assert (found["alerted"], found["median_delay"]) == (len(delays), np.median(delays))


@pytest.mark.parametrize(
    ("options", "delay"),
    [("--shift 10", 50), ("--shift 10 --wobble none", 5), ("--shift 10 --quiet 200", 5)],
)
def test_the_default_model_is_quick(dedrift, options, delay):
    found = dedrift("study", *options.split(), "--runs", 40, "--json").json
    assert found["share"] == 1
    assert found["median_delay"] <= delay


def test_persistent_wobble_rarely_alerts(dedrift):
    options = "--sigma", 0.25, "--phi", 0.9, "--runs", 60, "--cycles", 200, "--json"
    assert dedrift("study", *options, "--wobble", "persistent").json["share"] <= 0.05
    assert dedrift("study", *options).json["share"] > 0.3  # by default, such a swing is a change


def test_quiet_cycles_blind_twosample_but_not_changepoint(dedrift):
    options = "study", "--shift", 20, "--quiet", 1000, "--runs", 10, "--json"
    assert dedrift(*options, "--model", "twosample").json["share"] <= 0.2
    assert dedrift(*options, "--cycles", 3).json["share"] == 1


def test_the_study_reads_plainly(dedrift):
    out = dedrift("study", "--runs", 10, "--cycles", 5, "--sigma", 0.1).out
    assert "Wobble: sigma 0.1, phi 0, in every signature, golden cycles too." in out
    assert "ever alerted within 5 cycles: 0 of 10, 0.0% (95% interval 0.0% to 27.8%)." in out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--shift 99", "outside 0% to 100%"),
        ("--sigma nan", "not a number"),
        ("--model cusum", "changepoint"),
        ("--repetitions 3 --repetitions 20", "`dedrift suite audit`"),
        ("--project . --sigma 0.1", "`dedrift suite audit`"),
        ("drills --runs 3", "`python -m tests.benchmarks.drills`"),
        ("monitor --help", "`python -m tests.benchmarks.monitor`"),
        ("--seed 1 bursts", "after `bursts`"),
    ],
)
def test_the_study_names_bad_options(dedrift, options, message):
    assert message in dedrift("study", *options.split(), code=1).err
