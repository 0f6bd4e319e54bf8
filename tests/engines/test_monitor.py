"""The monitor, on tables of made-up records."""

import subprocess
import sys
from itertools import pairwise

import numpy as np
import pytest
from scipy.special import betaln

from dedrift import replay_counts
from dedrift.baseline.table import Golden, Layout, Table
from dedrift.config import AnytimeSettings, MaterialitySettings
from dedrift.engines.anytime import Monitor

MODELS = ["changepoint", "twosample", "frozen_cp"]
RATES = ("refusal", "format_valid", "schema_ok", "had_error")
each_model = pytest.mark.parametrize("model", MODELS)


class Agent:
    """Canary `k0` and `k1` are in family `f0`, and so on. `draw` makes one signature's values."""

    def __init__(self, signatures, canaries=6, repetitions=7, family=2, seed=0):
        family_of = np.arange(canaries) // family
        names = tuple(f"k{n}" for n in range(canaries))
        families = tuple(f"f{n}" for n in range(family_of[-1] + 1))
        self.layout = Layout(names, families, family_of, tuple(signatures))
        self.canary = np.repeat(np.arange(canaries), repetitions)
        self.rng = np.random.default_rng(seed)
        self.cycles = 0

    def table(self, values, absent=()):
        self.cycles += 1
        values = np.asarray(values, float).reshape(len(self.canary), -1)
        kept = ~np.isin(self.canary, absent)
        return Table(f"c{self.cycles}", self.canary[kept], values[kept])

    def flips(self, rate, absent=()):
        shape = len(self.layout.signatures), len(self.canary)
        return self.table((self.rng.random(shape) < rate).T, absent)

    def sizes(self, typical, deviation=0.3, absent=()):
        return self.table(typical * self.rng.lognormal(0, deviation, len(self.canary)), absent)

    def monitor(self, golden, epoch=0, state=None, **settings):
        terms = AnytimeSettings(**settings), MaterialitySettings()
        return Monitor(Golden(self.layout, tuple(golden)), *terms, epoch, state)


def standing(monitor, tables):
    return [bool(monitor.step(table).findings) for table in tables]


def watch(agent, draw, path, **settings):
    """Whether an alert stands after each of the path's levels, but for three golden ones."""
    tables = [draw(level) for level in path]
    return standing(agent.monitor(tables[:3], **settings), tables[3:])


def test_twosample_pools_28_processes_and_multiplies_its_families():
    agent = Agent([*RATES, "passed"], canaries=18, family=3)
    tables = [agent.flips(rate) for rate in [0.1] * 5 + [0.5] * 2]
    monitor = agent.monitor(tables[:5], rate_model="twosample")
    *_, evidence = map(monitor.step, tables[5:])
    counts = np.array([t.values[:, 0].reshape(6, 21).sum(axis=1) for t in tables])
    s0, s1 = counts[:5].sum(axis=0), counts[5:].sum(axis=0)
    families = (
        betaln(1 + s1, 43 - s1) + betaln(1 + s0, 106 - s0) - betaln(1 + s0 + s1, 148 - s0 - s1)
    )
    assert [wealth.signature for wealth in evidence.wealth] == list(RATES)
    assert evidence.wealth[0][3:] == pytest.approx((families.sum(), np.log(28 / 0.05)))
    suite = evidence.findings[0]
    assert (suite.scope, suite.onset, suite.direction) == ("suite", "c6", "up")
    assert (suite.baseline, suite.current) == pytest.approx((s0.sum() / 630, s1.sum() / 252))


@each_model
def test_geometric_allocation_halves_the_budget_each_epoch(model):
    agent = Agent(["refusal"], canaries=1)
    golden, table = [agent.flips(0.2)], agent.flips(0.2)
    whole, third = (
        agent.monitor(golden, 2, rate_model=model, epoch_allocation=how).step(table).wealth[0]
        for how in ("per_epoch", "geometric")
    )
    # The default halves its budget between rises and falls, and gives the first cycle a part.
    first = 0.8 / 13 * (1 - (16 / 17) ** 0.5)
    level = {"changepoint": 0.05 / 2 * first, "twosample": 0.05 / 2, "frozen_cp": 0.03 / 2}[model]
    assert whole.log_threshold == pytest.approx(-np.log(level))
    assert third.log_threshold == pytest.approx(-np.log(level / 8))


@each_model
def test_the_monitor_and_replay_counts_agree(model):
    agent = Agent(["refusal"] * 2, repetitions=21, family=1)
    tables = [agent.flips(rate) for rate in [0.1] * 15 + [0.45] * 10 + [0.1] * 15]
    counts = np.array([t.values.reshape(6, 21, 2).sum(axis=1).T for t in tables])
    expected = replay_counts(counts[None], 21, golden=5, rate_model=model)[0].tolist()
    assert standing(agent.monitor(tables[:5], rate_model=model), tables[5:]) == expected
    assert any(expected)


@each_model
def test_resuming_after_every_cycle_changes_nothing(model):
    agent = Agent(["refusal", "latency_ms"])
    rates = [0.1] * 8 + [0.9] * 8 + [0.1] * 45
    tables = [agent.flips(rate, absent=[n % 9]) for n, rate in enumerate(rates)]
    for table, rate in zip(tables, rates, strict=True):
        table.values[:, 1] = agent.rng.lognormal(6 + 2 * rate, 0.3, len(table.canary))
    steady, state, found = agent.monitor(tables[:3], rate_model=model), None, 0
    for table in tables[3:]:
        resumed = agent.monitor(tables[:3], state=state, rate_model=model)
        evidence = resumed.step(table)
        assert evidence == steady.step(table)
        state, found = resumed.dump(), found + len(evidence.findings)
    assert state == steady.dump()
    assert found


def test_state_that_is_damaged_or_of_another_model_is_never_read():
    agent = Agent(["refusal"])
    golden = [agent.flips(0.1)]
    other = agent.monitor(golden, rate_model="twosample").dump()
    for state in (b"junk", other):
        with pytest.raises(ValueError, match=r"pickled|another"):
            agent.monitor(golden, state=state)


@each_model
def test_a_cycle_without_data_leaves_the_wealth_alone(model):
    agent = Agent(["refusal"])
    monitor = agent.monitor([agent.flips(0.2)], rate_model=model)
    nothing = agent.flips(0, absent=range(6))
    assert monitor.step(nothing).wealth[0].log_wealth == 0
    before, after = (monitor.step(table).wealth[0] for table in (agent.flips(0.3), nothing))
    assert before.log_wealth == after.log_wealth or model == "changepoint"  # its windows move on
    assert after.log_wealth < after.log_threshold


@each_model
def test_missing_canaries_are_no_drift_and_do_not_blind_their_family(model):
    agent = Agent(["refusal"], repetitions=20, family=3)
    usual = np.where(agent.canary == 0, 0.98, 0.03)
    monitor = agent.monitor([agent.flips(usual) for _ in range(5)], rate_model=model)
    assert not any(standing(monitor, [agent.flips(usual, [0]) for _ in range(15)]))
    assert not any(standing(monitor, [agent.flips(usual, [1, 2]) for _ in range(15)]))
    failing = [agent.flips(usual) for _ in range(15)]
    for table in failing:
        table.values[:18] = np.nan
    assert not any(standing(monitor, failing))
    *_, evidence = (monitor.step(agent.flips(0.9, [0])) for _ in range(25))
    assert "f0" in [finding.family for finding in evidence.findings if finding.scope == "family"]


def test_an_effect_keeps_its_size_and_stands_while_most_canaries_are_missing():
    agent = Agent(["output_chars"])
    base = 100 * 2.0**agent.canary
    monitor = agent.monitor([agent.sizes(base) for _ in range(3)])
    standing(monitor, [agent.sizes(base) for _ in range(20)])
    assert standing(monitor, [agent.sizes(2 * base, absent=[4, 5]) for _ in range(5)])[-1]
    for _ in range(20):
        suite = monitor.step(agent.sizes(2 * base, absent=range(1, 6))).findings[0]
        assert suite.scope == "suite"
        assert suite.current / suite.baseline == pytest.approx(2, rel=0.15)


@each_model
@pytest.mark.parametrize("repetitions", [1, 7])
def test_awkward_baselines_stay_finite_and_quiet(model, repetitions):
    names = ["had_error", "passed", "tokens_out", "semantic", "metrics.a", "metrics.b", "retries"]
    agent = Agent(names, repetitions=repetitions)
    values = np.tile([0, 0, 0, np.nan, 0, -1e100, 0], (len(agent.canary), 1))
    values[agent.canary == 0] = [1, *[np.nan] * 6]  # a canary that always fails
    golden = agent.table(np.where((agent.canary == 5)[:, None], np.nan, values))
    monitor = agent.monitor([golden], rate_model=model)
    for cycle in range(30):
        evidence = monitor.step(agent.table(np.nan_to_num(values), absent=[cycle % 8]))
        assert not evidence.findings
        assert np.isfinite([wealth[3:] for wealth in evidence.wealth]).all()


@each_model
def test_a_baseline_without_values_watches_nothing(model):
    agent = Agent(["refusal"])
    golden = [agent.table(np.full(42, np.nan))]
    state = agent.monitor(golden, rate_model=model).dump()
    assert agent.monitor(golden, state=state, rate_model=model).step(agent.flips(1)).wealth == ()


def test_a_finding_has_its_onset_and_plain_units():
    agent = Agent(["latency_ms"])
    monitor = agent.monitor([agent.sizes(800) for _ in range(3)])
    *_, evidence = (monitor.step(agent.sizes(ms)) for ms in [800] * 37 + [2400] * 9)
    suite = evidence.findings[0]
    assert (suite.scope, suite.direction, suite.onset) == ("suite", "up", "c41")
    assert suite.onset_interval == ("c41", "c41")
    assert (suite.baseline, suite.current) == pytest.approx((800, 2400), rel=0.05)


def test_the_onset_interval_usually_holds_a_faint_change():
    held = 0
    for seed in range(10):
        agent = Agent(["refusal"], repetitions=21, seed=seed)
        monitor = agent.monitor([agent.flips(0.08) for _ in range(3)], wobble="none")
        steps = (monitor.step(agent.flips(rate)) for rate in [0.08] * 30 + [0.14] * 200)
        first, last = next(filter(None, (e.findings for e in steps)))[0].onset_interval
        held += int(first[1:]) <= 34 <= int(last[1:])
    assert held >= 9


def test_one_answer_a_day_names_a_broken_canary_within_eight_days():
    names = ["passed", *RATES, "truncated", "tool:*", "output_chars", "latency_ms", "semantic"]
    agent = Agent(names, canaries=13, repetitions=1, family=4)

    def day(broken):
        values = np.zeros((13, len(names)))
        values[:, 0] = agent.rng.random(13) < np.linspace(1, 0.7, 13)
        values[0, 0] = not broken
        return agent.table(values)

    monitor = agent.monitor([day(False) for _ in range(3)])
    assert not any(standing(monitor, [day(False) for _ in range(77)]))
    *_, evidence = (monitor.step(day(True)) for _ in range(7))
    (found,) = evidence.findings
    assert (found.canary, found.onset, found.baseline, found.current) == ("k0", "c81", 1, 0)


def test_an_outage_clears_and_does_not_blind():
    agent = Agent(["had_error"], repetitions=21)
    alerts = watch(agent, agent.flips, [0.02] * 53 + [1] + [0.02] * 99 + [0.15] * 6)
    assert alerts[:150] == [False] * 50 + [True] * 3 + [False] * 97
    assert alerts[-1]


def test_a_small_lasting_change_never_becomes_normal():
    agent = Agent(["refusal"], repetitions=21)
    alerts = watch(agent, agent.flips, [0.08] * 100 + [0.14] * 500)
    assert sum(before != after for before, after in pairwise(alerts)) == 1
    assert alerts[140]


def test_slow_ramps_are_caught():
    agent = Agent(["refusal"], repetitions=21)
    assert watch(agent, agent.flips, [0.08] * 30 + list(np.linspace(0.08, 0.28, 100)))[-1]
    agent = Agent(["output_chars"], repetitions=21)
    alerts = watch(agent, agent.sizes, np.linspace(400, 320, 400))
    assert not any(alerts[:100])
    assert alerts[-1]


@pytest.mark.parametrize("later", [300, 520])
def test_an_immaterial_step_neither_pages_nor_blinds(later):
    agent = Agent(["output_chars"])
    path = [400] * 43 + [420] * 200 + [later] * 3
    alerts = watch(agent, lambda chars: agent.sizes(chars, 0.1), path)
    assert not any(alerts[:240])
    assert alerts[-1]


@pytest.mark.parametrize("hour", range(0, 24, 4))
def test_latency_ignores_its_daily_wave_and_slow_cycles_but_not_a_lasting_rise(hour):
    agent = Agent(["latency_ms"], seed=hour)
    path = 900 * (1 + 0.25 * np.sin((hour + np.arange(68)) * np.pi / 12))
    path[[20, 35, 36, 50]] *= [1.7, 1.6, 1.6, 6]
    path[60:] *= 3
    alerts = watch(agent, agent.sizes, path)
    assert not any(alerts[:57])
    assert alerts[-1]


@pytest.mark.parametrize("repetitions", [1, 7])
def test_heavy_tails_are_no_drift_and_hide_no_change(repetitions):
    agent = Agent(["metrics.cost"], canaries=12, repetitions=repetitions)

    def draw(level):
        return agent.table(1e-6 * (level + agent.rng.standard_t(1.5, len(agent.canary))))

    tables = [draw(level) for level in [20] * 150 + [26] * 6]
    tables[100].values[0] = 1e9
    alerts = standing(agent.monitor(tables[:3]), tables[3:])
    assert not any(alerts[:147])
    assert alerts[-1]


def test_repetitions_from_a_cache_count_once():
    agent = Agent(["output_chars"], canaries=18)
    chance = np.linspace(0.03, 0.5, 18)

    def draw(_):
        return agent.table(np.where(agent.rng.random(18) < chance, 600, 300)[agent.canary])

    assert not any(watch(agent, draw, range(150)))


@pytest.mark.parametrize("seed", range(3))
def test_verdicts_on_repetitions_from_a_cache_count_once(seed):
    agent = Agent(["refusal", "output_chars"], canaries=18, family=3, seed=seed)

    def draw(rate):
        answers = np.column_stack([agent.rng.random(18) < rate, agent.rng.lognormal(6, 0.3, 18)])
        return agent.table(answers[agent.canary])

    alerts = watch(agent, draw, [0.1] * 200 + [0.7] * 10)
    assert (any(alerts[:-10]), alerts[-1]) == (False, True)


@pytest.mark.parametrize(("later", "alert"), [(0.9, True), (0.1, False)])
def test_only_a_growing_distance_is_drift(later, alert):
    agent = Agent(["semantic"])
    assert watch(agent, lambda far: agent.sizes(far, 0.03), [0.5] * 20 + [later] * 3)[-1] == alert


def test_the_default_model_does_not_import_scipy():
    code = (
        "import sys, dedrift; dedrift.replay_counts([[[[0]], [[21]], [[21]]]], 21, golden=1);"
        "sys.exit('scipy' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
