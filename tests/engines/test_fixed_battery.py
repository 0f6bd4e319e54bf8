"""The battery on tables of values. The whole product is tested in test_simulated_agent.py."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from dedrift.baseline.table import Golden, Layout, Table
from dedrift.config import Config
from dedrift.engines.fixed import HISTORY_CYCLES, battery

AUTO = Config()
OFF = Config.model_validate({"detection": {"cycle_effect": "off"}})


class Bench:
    """Cycles of one signature, in families of three canaries."""

    def __init__(self, signature, canaries=18, repetitions=7, family_size=3):
        self.rng = np.random.default_rng(0)
        self.canary = np.repeat(np.arange(canaries), repetitions)
        family_of = np.arange(canaries) // family_size
        self.layout = Layout(
            tuple(f"k{n}" for n in range(canaries)),
            tuple(f"f{n}" for n in range(family_of[-1] + 1)),
            family_of,
            (signature,),
        )

    def rates(self, rate):
        return self.rng.random(len(self.canary)) < rate

    def sizes(self, factor=1.0, deviation=0.2):
        noise = self.rng.lognormal(0, deviation, len(self.canary))
        return 200 * (1 + self.canary) * factor * noise

    def run(self, golden, recent, *current, config=AUTO):
        golden, recent, current = (
            [Table("now", self.canary, np.array(values, float)[:, None]) for values in cycles]
            for cycles in (golden, recent[-HISTORY_CYCLES:], current)
        )
        return battery(Golden(self.layout, tuple(golden)), recent, current, config)

    def findings(self, history, current, config=AUTO):
        return self.run(history[:3], history[3:], current, config=config).findings


@pytest.mark.parametrize("signature", ["refusal", "output_chars", "semantic", "metrics.score"])
def test_constant_data_leaves_nothing_to_test(signature):
    bench = Bench(signature)
    same = bench.canary % 2
    result = bench.run([same] * 3, [same] * 5, same)
    assert (result.findings, result.tests) == ((), 0)


@pytest.mark.parametrize("canaries", [1, 18, 200])
def test_a_canary_that_breaks_outright_is_named_in_its_first_cycle(canaries):
    bench = Bench("passed", canaries)
    rate = np.where(bench.canary == 0, 1, 0.9)
    found = bench.findings([bench.rates(rate) for _ in range(3)], bench.rates(rate * (rate < 1)))
    [named] = [finding for finding in found if finding.scope == "canary"]
    assert named.channel == ("passed", "f0", "k0")
    assert (named.direction, named.baseline, named.current, named.onset) == ("down", 1, 0, "now")


def test_one_odd_answer_among_fixed_ones_is_no_finding():
    bench = Bench("output_chars")
    fixed = np.full(126, 2)
    assert not bench.findings([fixed] * 30, np.append(fixed[1:], 900), OFF)


def test_a_missing_canary_does_not_change_the_mix():
    bench = Bench("output_chars")
    current = np.where(bench.canary < 9, bench.sizes(), np.nan)
    assert not bench.findings([bench.sizes() for _ in range(8)], current)


def test_single_answers_are_a_paired_test_and_one_family_is_tested_once():
    bench = Bench("passed", canaries=100, repetitions=1, family_size=100)
    before, after = bench.canary < 21, (bench.canary >= 17) & (bench.canary < 22)
    result = bench.run([before], [], after, config=OFF)
    assert result.tests == 2
    assert result.findings[0].p_value == pytest.approx(19 / 2**18)
    [finding] = bench.run([before], [], after).findings
    assert (finding.scope, finding.baseline, finding.current) == ("suite", 0.21, 0.05)


def test_a_family_of_one_is_reported_as_its_canary():
    bench = Bench("passed", canaries=4, family_size=1)
    found = bench.findings([np.ones(28)] * 3, bench.canary > 0)
    assert {finding.scope for finding in found} == {"suite", "canary"}


def test_lengths_are_geometric_means_and_small_changes_are_gated():
    bench = Bench("output_chars", repetitions=100)
    history = [bench.sizes() for _ in range(3)]
    assert not bench.findings(history, bench.sizes(1.03), OFF)
    suite = bench.findings(history, bench.sizes(0.8))[0]
    assert suite.baseline == pytest.approx(np.exp(np.log(history).mean()), rel=0.01)
    assert suite.current / suite.baseline == pytest.approx(0.8, abs=0.02)


def test_distances_count_only_when_they_rise():
    bench = Bench("semantic")
    near, far = np.full(126, 0.1), np.full(126, 0.6)
    assert bench.findings([near] * 3, far)
    assert not bench.findings([far] * 3, near)


@pytest.mark.parametrize("unit", [1e-4, 1, 1e12])
def test_a_metric_may_have_any_scale(unit):
    bench = Bench("metrics.score")
    history = [unit * bench.rng.normal(-5, 1, 126) for _ in range(10)]
    assert not bench.findings(history[:-1], history[-1])
    suite = bench.findings(history, unit * bench.rng.normal(-6.5, 1, 126))[0]
    assert (suite.scope, suite.direction) == ("suite", "down")


def test_spread_is_found_where_the_level_holds():
    bench = Bench("output_chars")
    found = bench.findings([bench.sizes() for _ in range(10)], bench.sizes(deviation=0.5))
    [suite] = [finding for finding in found if finding.scope == "suite"]
    assert (suite.aspect, suite.direction) == ("spread", "up")
    assert suite.current / suite.baseline == pytest.approx(2.7, abs=0.6)


def test_a_slow_tail_is_found():
    bench = Bench("latency_ms")
    slow = np.where(np.arange(126) % 7 == 0, 4, 1)
    suite = bench.findings([bench.sizes() for _ in range(10)], bench.sizes(slow))[0]
    assert (suite.scope, suite.aspect, suite.direction) == ("suite", "tail", "up")
    assert suite.current > 2 * suite.baseline


def test_one_slow_cycle_is_no_drift_at_any_scope():
    bench = Bench("latency_ms")
    history = [bench.sizes() for _ in range(30)]
    assert not any(bench.findings(history, bench.sizes(1.65)) for _ in range(10))
    assert bench.findings(history, bench.sizes(2.5))
    strict = Config.model_validate({"materiality": {"latency_percent": 30.0}})
    assert bench.findings(history, bench.sizes(1.65), strict)


@pytest.mark.parametrize("start", [0, 12])
def test_busy_afternoons_are_learned_in_a_day_and_a_lasting_slowdown_is_still_found(start):
    bench = Bench("latency_ms")
    cycles = [bench.sizes(2.3 if (start + hour) % 24 < 6 else 1) for hour in range(54)]
    assert not any(bench.findings(cycles[:now], cycles[now]) for now in range(30, 54))
    assert bench.findings(cycles, bench.sizes(8))
    lasting = [bench.sizes(1 if start else 2.3) for _ in range(3)]
    lasting += [bench.sizes(2.3 if start else 1) for _ in range(26)]
    assert bench.findings(lasting[:-1], lasting[-1])


def test_a_signature_and_its_double_are_no_more_evidence_against_a_family():
    bench = Bench("output_chars", repetitions=1, family_size=9)
    twice = replace(bench.layout, signatures=("output_chars", "tokens_out"))
    old, new = bench.sizes(), bench.sizes()
    new[:9] = old[:9] / 2  # p = 1 / 512, which two equal tests would together get past the bar
    golden, now = (Table("c", bench.canary, np.column_stack([v, v])) for v in (old, new))
    found = battery(Golden(twice, (golden,)), [], [now], OFF).findings
    assert "family" not in {finding.scope for finding in found}


def test_one_canary_is_never_the_suite():
    bench = Bench("semantic")
    near, far = (np.where(bench.canary == 0, distance, np.nan) for distance in (0.1, 0.9))
    assert [finding.scope for finding in bench.findings([near] * 3, far)] == ["canary"]


def test_a_history_of_wobble_widens_the_allowance():
    bench = Bench("output_chars")
    wobbly = [bench.sizes(factor) for factor in bench.rng.lognormal(0, 0.15, 30)]
    current = bench.sizes(0.75)
    assert not bench.findings(wobbly, current)
    assert bench.findings(wobbly, current, OFF)
    assert bench.findings([bench.sizes() for _ in range(30)], current)


@pytest.mark.parametrize(
    ("signature", "draw", "well", "unwell"),
    [("refusal", Bench.rates, 0.05, 0.4), ("output_chars", Bench.sizes, 1, 0.8)],
)
def test_a_regression_is_found_while_it_lasts_and_no_longer(signature, draw, well, unwell):
    bench = Bench(signature)
    cycles = [draw(bench, level) for level in [well] * 20 + [unwell] * 40 + [well] * 6]
    for now in range(20, 60):
        first = bench.findings(cycles[:now], cycles[now])[0]
        assert (first.scope, first.reference) == ("suite", "golden")
    assert not any(bench.findings(cycles[:now], cycles[now]) for now in range(60, 66))


def test_a_daily_wave_is_learned_as_wobble():
    bench = Bench("metrics.cost")
    cycles = [bench.sizes(1 + 0.25 * math.sin(hour * math.tau / 24)) for hour in range(54)]
    assert not any(bench.findings(cycles[:now], cycles[now]) for now in range(30, 54))


def test_a_ramp_is_not_learned_as_wobble():
    bench = Bench("output_chars")
    cycles = [bench.sizes(0.99**age) for age in range(30)]
    assert bench.findings(cycles[:-1], cycles[-1])


def test_the_rolling_window_sees_what_a_small_baseline_cannot():
    bench = Bench("passed", canaries=1, repetitions=4)
    [finding] = bench.run([np.ones(4)], [np.ones(4)] * 5, np.zeros(4)).findings
    assert finding.reference == "rolling"


def test_several_current_cycles_are_pooled():
    bench = Bench("passed", canaries=3, repetitions=1)
    good, bad = [1, 1, 1], [0, 1, 1]
    assert not bench.run([good] * 10, [], bad).findings
    assert "k0" in {f.canary for f in bench.run([good] * 10, [], *[bad] * 10).findings}


def test_an_outage_is_found_even_where_errors_wobble():
    bench = Bench("had_error")
    history = [bench.rates(rate) for rate in bench.rng.uniform(0, 0.1, 30)]
    assert bench.findings(history, np.ones(126))[0].channel == ("had_error", None, None)


VALUES = {
    "refusal": st.sampled_from([0.0, 1.0]),
    "latency_ms": st.floats(0, 1e300),
    "steps": st.floats(0, 1e300),
    "semantic": st.floats(0, 1),
    "metrics.score": st.floats(allow_nan=False, allow_infinity=False),
}


@given(st.sampled_from(sorted(VALUES)), st.data())
def test_any_values_give_finite_findings_and_no_warning(signature, data):
    bench = Bench(signature, canaries=4, family_size=2)
    cycle = arrays(float, 28, elements=VALUES[signature] | st.just(np.nan))
    golden, recent = data.draw(st.lists(cycle, min_size=1, max_size=3)), data.draw(st.lists(cycle))
    for finding in bench.run(golden, recent, data.draw(cycle)).findings:
        assert math.isfinite(finding.baseline + finding.current)
        assert (finding.current > finding.baseline) == (finding.direction == "up")
        assert 0 < finding.p_value <= 0.05


def test_a_cycle_without_a_known_canary_has_no_findings():
    bench = Bench("latency_ms")
    golden = Golden(bench.layout, (Table("old", bench.canary, bench.sizes()[:, None]),))
    empty = Table("now", np.zeros(0, int), np.zeros((0, 1)))
    assert not battery(golden, [empty], [empty], AUTO).findings
