import numpy as np
import pytest

from dedrift.bursts import study as bursts
from dedrift.bursts.study import Setting, measure


def test_the_published_scales_match_their_formulas_and_table():
    learning = measure(Setting("learning", 16, 1.645), 30, seed=0)
    held = measure(Setting("held", 16, 1.85), 30, seed=0)
    assert learning.formula == pytest.approx(0.464, abs=0.001)
    assert learning.deviation == pytest.approx(0.464, rel=0.05)
    assert list(learning.horizons.values()) == pytest.approx([20] * 4, abs=3)
    assert held.ceiling == pytest.approx(56.8, abs=0.1)
    assert held.horizons[9000] == pytest.approx(55.4, abs=1)
    assert [learning.still.mean, held.still.mean] == pytest.approx([0.05, 0.05], abs=0.007)
    assert learning.settled_rise[0.1].mean == pytest.approx(0.095, abs=0.015)
    assert held.settled_rise[0.1].mean == pytest.approx(0.183, abs=0.03)


def test_limited_and_sign_keep_the_held_horizon_and_are_calmer_in_a_steep_rise():
    held, limited, sign = (
        measure(Setting(s, 16, 1.85), 20, 0) for s in ("held", "limited", "sign")
    )
    assert [limited.horizons[9000], sign.horizons[9000]] == pytest.approx([55.4, 55.4], abs=1)
    assert (
        held.settled_rise[0.4].mean > limited.settled_rise[0.4].mean > sign.settled_rise[0.4].mean
    )


def test_the_default_nears_the_oracle_and_stays_calm():
    oracle = bursts.oracle_horizons(300, np.random.default_rng(0))
    guarded = measure(Setting("guarded", 16, 1.645), 100, seed=0)
    assert [oracle[size] for size in (300, 900, 9000)] == pytest.approx([55, 80, 119], abs=5)
    assert all(guarded.horizons[size] >= 0.9 * oracle[size] for size in oracle)
    assert max(guarded.still.mean, guarded.settled_rise[0.1].mean) <= 0.055


def test_the_command_prints_tables_or_json(dedrift):
    result = dedrift("study", "bursts", "--streams", 2, "--json").json
    assert {row["setting"]["scale"] for row in result["rows"]} >= {"sign", "limited", "guarded"}
    assert [paging["episodes"] for paging in result["paging"]] == [0] * 4
    assert "| limited L*   | 64 " in dedrift("study", "bursts", "--streams", 2).out
