"""Steps, ramps, recurring faults and seasons, on suites of any flakiness."""

import math
from itertools import pairwise

import numpy as np
import pytest

from tests.engines.test_monitor import Agent, standing
from tests.histories import check, cycle, write

MONDAY = 1_767_571_200


def alerts(agent, tables, hours=None):
    monitor = agent.monitor(tables[:3])
    if hours is None:
        return standing(monitor, tables[3:])
    times = (MONDAY + 3600 * hour for hour in hours[3:])
    return [bool(monitor.step(t, ts=ts).findings) for t, ts in zip(tables[3:], times, strict=True)]


def changes(found):
    return sum(one != other for one, other in pairwise(found))


@pytest.mark.parametrize("steady", [0.9, 0.97, 0.998])
def test_a_small_loss_is_found_however_steady_the_canaries_are(steady):
    agent = Agent(["passed"], canaries=18, family=3)
    rates = np.array([steady] * 12 + [0.96, 0.93, 0.88, 0.75, 0.65, 0.5])[agent.canary]
    found = alerts(agent, [agent.flips(rates * (1 if n < 63 else 0.9)) for n in range(100)])
    assert not any(found[:60]) and found[-1] and changes(found) == 1


def test_a_pass_rate_that_slides_is_found():
    agent = Agent(["passed"], canaries=8, repetitions=5)
    path = [0.9] * 33 + list(np.linspace(0.9, 0.72, 60)) + [0.72] * 20
    found = alerts(agent, list(map(agent.flips, path)))
    assert not any(found[:30]) and found[-1]


@pytest.mark.parametrize("period", [2, 3, 4])
@pytest.mark.parametrize(
    ("signature", "usual", "bad"),
    [("passed", 0.9, 0.5), ("output_chars", 400, 200), ("latency_ms", 900, 3600)],
)
def test_a_fault_that_recurs_pages_at_most_twice_and_ends(signature, usual, bad, period):
    agent = Agent([signature], canaries=8, repetitions=5, seed=period)
    draw = agent.flips if signature == "passed" else lambda size: agent.sizes(size, 0.2)
    path = [bad if 33 <= n < 120 and n % period == 0 else usual for n in range(160)]
    found = alerts(agent, list(map(draw, path)))
    assert not any(found[:30]) and all(found[65:115]) and changes(found) in (2, 4)


def test_a_fault_that_comes_every_day_stands_from_the_third():
    agent = Agent(["passed"], canaries=16, repetitions=2)
    found = alerts(agent, [agent.flips(0.4 if n > 23 and n % 24 < 8 else 0.98) for n in range(200)])
    assert all(found[75:])


def seasonal(hour):
    return 900 * 2.8 ** (math.sin(hour * math.pi / 12) / 2) * (0.6 if hour % 168 >= 120 else 1)


@pytest.mark.parametrize("start", [0, 18, 115, 138, 165])
@pytest.mark.parametrize("every", [1, 6, 24])
def test_daily_and_weekly_seasons_are_no_page_from_any_hour(start, every):
    agent, hours = (
        Agent(["latency_ms"], canaries=12, repetitions=3, seed=start),
        range(start, 9000, every)[:200],
    )
    assert not any(alerts(agent, [agent.sizes(seasonal(hour)) for hour in hours], hours))


@pytest.mark.parametrize("onset", [9, 40, 130, 200, 306])
def test_a_threefold_slowdown_is_paged_within_hours_in_any_season_and_stands(onset):
    agent, hours = Agent(["latency_ms"], canaries=12, repetitions=3), range(onset + 120)
    wave = [
        900 * math.exp(0.3 * math.sin(h * math.pi / 12)) * (0.6 if h % 168 >= 120 else 1)
        for h in hours
    ]
    tables = [agent.sizes(ms * (3 if onset <= h < onset + 70 else 1)) for h, ms in enumerate(wave)]
    found = [False] * 3 + alerts(agent, tables, hours)
    assert not any(found[:onset]) and all(found[onset + 5 : onset + 70]) and changes(found) == 2


@pytest.mark.parametrize("repetitions", [1, 2, 3, 5, 7])
@pytest.mark.parametrize("quiet", [0, 4, 100])
def test_a_canary_that_dies_is_paged_within_fifteen_wrong_answers(repetitions, quiet):
    agent = Agent(["passed"], canaries=60, repetitions=repetitions)
    tables = [agent.flips(np.where(agent.canary == 0, 1, 0.95)) for _ in range(3 + quiet)]
    tables += [agent.flips(np.where(agent.canary == 0, 0, 0.95)) for _ in range(15 // repetitions)]
    monitor = agent.monitor(tables[:3])
    *_, evidence = map(monitor.step, tables[3:])
    assert [finding.canary for finding in evidence.findings] == ["k0"]


def test_a_change_that_only_partly_passes_still_stands():
    agent = Agent(["passed"], canaries=12)
    found = alerts(agent, [agent.flips(rate) for rate in [0.99] * 30 + [0.1] * 5 + [0.8] * 40])
    assert changes(found) == 1


@pytest.mark.parametrize(("wrong", "warned"), [(0, False), (3, True)])
def test_baseline_set_says_when_its_cycles_disagree(dedrift, wrong, warned):
    records = [record for number in (1, 2, 3) for record in cycle(number)]
    for record in records:
        record["passed"] = record["cycle_id"] != "c003" or record["repetition"] >= wrong
    dedrift("log", write(records))
    said = dedrift("baseline", "set", "--first", 3)
    assert (
        "disagree: in c003 passed fell from 100% to 57%" in " ".join((said.out + said.err).split())
    ) == warned
    check(dedrift, code=3)


@pytest.mark.parametrize("seed", [0, 5, 6])
def test_the_end_of_a_loss_that_was_never_paged_is_no_finding(seed):
    """The rate returns to the golden one, which against its own past is a rise."""
    agent = Agent(["passed"], canaries=18, family=3, seed=seed)
    assert not any(alerts(agent, list(map(agent.flips, [0.97] * 3 + [0.9] * 40 + [0.97] * 25))))


@pytest.mark.parametrize(("third", "pages"), [(7, False), (38, True)])
def test_the_tail_of_a_burst_of_errors_does_not_make_it_last(third, pages):
    agent = Agent(["had_error"], canaries=1, repetitions=126)
    tables = [agent.table(np.arange(126) < errors) for errors in [0] * 33 + [38, 38, third, 0, 0]]
    assert any(alerts(agent, tables)) == pages
