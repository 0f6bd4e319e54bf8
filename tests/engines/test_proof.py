"""Each step of the proof in docs/anytime.md has a test here that fails without it."""

from itertools import islice, product

import numpy as np
import pytest
from scipy import stats

from dedrift.baseline.groups import Groups
from dedrift.baseline.table import Golden, Layout, Table
from dedrift.config import AnytimeSettings, MaterialitySettings
from dedrift.engines.anytime import Monitor, changepoint, pages
from dedrift.engines.anytime.evidence import Facts
from dedrift.engines.anytime.lanes import Lane, Lanes
from dedrift.engines.anytime.memory import COARSE, FINE, Memory, log_weights
from dedrift.engines.anytime.tuning import MOST_RETESTS
from dedrift.engines.anytime.windows import View
from tests.benchmarks.drill_agent import DRILLS
from tests.benchmarks.drills import first_page
from tests.engines.test_lasting import Suite, failing


def layout(*family_of, signatures=("passed",)):
    names = tuple(f"k{n}" for n in range(len(family_of)))
    return Layout(names, names[: max(family_of) + 1], np.array(family_of), signatures)


def view(events, trials, groups, budget=1.0):
    """Of cycles x canaries x lanes, of which the first cycle is golden."""
    cycles, canaries, count = events.shape
    start = np.arange(-1, cycles - 1)
    memory = Memory(FINE, start, start + 1, np.stack([trials + 0 * events, events], axis=1))
    lanes = Lanes([Lane("refusal", run=n) for n in range(count)], np.full(count, budget), groups)
    tested = np.ones((groups.count, count), bool)
    return View(
        memory, lanes, np.ones((3, canaries, count), bool), tested, log_weights(memory), list
    )


@pytest.fixture
def seen(monkeypatch):
    """The windows that the engine judges."""
    every = []
    monkeypatch.setattr(changepoint, "judged", lambda *a: every.append(a[0]) or pages.judged(*a))
    return every


def test_a_look_has_mean_at_most_one_for_unlike_canaries_at_every_scope():
    """Two canaries, two answers a cycle, and every history of four cycles, each in a lane."""
    events = np.array(list(product(range(3), repeat=8)), float).T.reshape(4, 2, -1)
    windows = Facts.of(view(events, 2, Groups(layout(0, 0))), least=0)
    e_values, window = (
        np.exp(windows.exact()),
        (windows.side * 4 + windows.first) * 4 + windows.group,
    )
    assert len(set(window)) == 2 * 3 * 3
    for rates in product([0.001, 0.05, 0.4, 0.95], repeat=2):
        chances = stats.binom.pmf(events, 2, np.array(rates)[:, None]).prod(axis=(0, 1))
        assert np.bincount(window, e_values * chances[windows.lane]).max() <= 1 + 1e-7


def test_only_the_exact_e_value_rejects():
    """The quick bound is well above it here, and the threshold lies between them."""
    events = np.zeros((2, 12, 1))
    events[1] = 1
    groups = Groups(layout(*[0] * 12))
    windows = Facts.of(view(events, 1, groups), least=0)
    suite = windows.only(windows.group == 0)
    assert suite.evidence > suite.exact() + 1
    for offset, rejected in ((-0.01, True), (0.01, False)):
        budget = np.exp(suite.threshold - suite.exact() - offset)[0]
        windows = Facts.of(view(events, 1, groups, budget), least=0)
        assert pages.rejected(windows.only(windows.group == 0)).tolist() == [rejected]


@pytest.mark.parametrize("grain", [FINE, COARSE])
def test_the_windows_of_all_cycles_and_retests_share_one_budget(grain):
    memory, spent, most = Memory.of(grain, np.zeros((grain.golden, 1)), 3), 0, 0
    for cycle in range(2000):
        memory.add(cycle, np.ones(1))
        spent += np.exp(log_weights(memory)).sum()
        spent += MOST_RETESTS * np.exp(log_weights(memory.with_retest(np.ones(1)))).sum()
        most = max(most, len(memory.start))
        assert (memory.sums[:, 0] == (memory.end - memory.start) * (memory.start >= 0)).all()
    assert 0.4 < spent <= 1
    assert most < 80


def test_all_that_is_tested_shares_alpha(seen):
    """Rates, numbers and traits, on both sides and at every scope."""
    first_page(islice(DRILLS["stray_word"].cycles(0), 35))
    last = [np.exp(windows.view.lanes.log_budget).sum() for windows in seen[-3:]]
    assert last[0] > 0.015 and last[1] > 0.005 and last[2] > 0
    assert sum(last[:2]) + 0.05 * 18 / 60 <= 0.05 * 1.02
    assert last[2] <= 0.05 * 18 / 60


def test_a_retest_counts_only_for_groups_that_were_asked_whole(seen):
    suite = Suite(repetitions=2)
    suite.monitor.step(suite.table(failing(0)), [suite.table(failing(0), asked=[0, 3, 4, 5])])
    tested = seen[-1].view.tested
    assert np.flatnonzero(tested[:, 0]).tolist() == [2, 7, 10, 11, 12]  # family b, and the four
    assert not tested[:, 1].any()  # failed calls take the whole suite


def test_a_retest_is_forgotten_after_its_cycle():
    one, other = Suite(repetitions=2), Suite(repetitions=2)
    table = one.table()
    one.monitor.step(table, [one.table(asked=[15])])
    other.monitor.step(table)
    assert one.monitor.dump() == other.monitor.dump()


@pytest.mark.parametrize(("gate", "pages"), [(2, True), (30, False)])
def test_a_change_below_the_gate_is_no_page(gate, pages):
    canary = np.repeat(np.arange(6), 20)
    tables = [
        Table(f"c{n}", canary, (np.arange(120) % 10 >= (n > 30))[:, None] * 1.0) for n in range(40)
    ]
    golden = Golden(layout(*[0] * 6), tuple(tables[:3]))
    monitor = Monitor(golden, AnytimeSettings(), MaterialitySettings(rate_points=gate), 0)
    assert any(monitor.step(table).findings for table in tables[3:]) == pages


def test_a_rate_that_the_baseline_happened_not_to_show_keeps_the_budget():
    """Of agents that are blank 1.5% of the time, these are the lucky ones with none in 150."""
    canary, paged = np.repeat(np.arange(10), 5), 0
    for seed in range(20):
        blank = np.random.default_rng(seed).random((60, 50, 1)) < 0.015
        tables = [Table(f"c{n}", canary, blank[n] * float(n > 2)) for n in range(60)]
        golden = Golden(layout(*[0] * 10, signatures=("blank",)), tuple(tables[:3]))
        monitor = Monitor(golden, AnytimeSettings(), MaterialitySettings(rate_points=0), 0)
        paged += any(monitor.step(table).findings for table in tables[3:])
    assert paged == 0
