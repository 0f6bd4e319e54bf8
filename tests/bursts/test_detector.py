import doctest
import json
import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dedrift import BurstDetector, DedriftError
from dedrift.bursts import cadence, detector
from dedrift.bursts.published import PublishedGauge

YEAR = 365 * 86400


def events(*pieces, seed=0):
    """Poisson arrivals, from pieces of (rate, start, end)."""
    rng = np.random.default_rng(seed)
    parts = [rng.uniform(a, b, rng.poisson(rate * (b - a))) for rate, a, b in pieces]
    return np.sort(np.concatenate(parts)).tolist()


def episodes(watcher, rows):
    news = [episode for row in rows for episode in watcher.add(*row)] + list(watcher.finish())
    return [e for e in news if not e.ongoing] + [watcher.episode] * bool(watcher.episode)


def in_events(stamps):
    interval = cadence.reading_interval(
        dict(list(Counter(stamps).items())[: cadence.ENOUGH_STAMPS])
    )
    return episodes(BurstDetector(interval), zip(stamps))


def in_counts(counts, stamps=None):
    stamps = range(0, 300 * len(counts), 300) if stamps is None else stamps
    rows = zip(stamps, map(float, counts), strict=True)
    return episodes(BurstDetector(300, per_interval=True), rows)


SCENES = {
    "still": ([(10, 0, 3000)], []),
    "rare and still": ([(1 / 60, 0, 7 * 86400)], []),
    "one second": ([(10, 0, 1200), (300, 600, 601)], [("burst", 600)]),
    "a vast second": ([(10, 0, 1200), (50_000, 600, 601)], [("burst", 600)]),
    "a minute": ([(10, 0, 1200), (20, 600, 660)], [("burst", 600)]),
    "just after the start": ([(10, 0, 600), (300, 70, 71)], [("burst", 70)]),
    "one in the calibration": ([(10, 0, 900), (900, 3, 4), (300, 400, 401)], [("burst", 400)]),
    "a doubling": ([(10, 0, 3000), (10, 1000, 3000)], [("shift", 1000)]),
    "a storm after a shift has passed": (
        [(2, 0, 5000), (8, 1000, 3000), (8, 4000, 4060)],
        [("shift", 1000), ("burst", 4000)],
    ),
    "a storm among rare errors": ([(1 / 60, 0, 9000), (0.5, 6000, 6060)], [("burst", 6000)]),
    "a storm among hourly errors": ([(1 / 3600, 0, 4e5), (1, 2e5, 2e5 + 60)], [("burst", 2e5)]),
    "traffic resumes": ([(10, 0, 600), (10, YEAR, YEAR + 600)], []),
    "a storm ends a silence": ([(10, 0, 600), (500, YEAR, YEAR + 1)], [("burst", YEAR)]),
    "a dip recovers": ([(10, 0, 1000), (1, 1000, 1600), (10, 1600, 2500)], []),
    "the log opens in a storm": ([(5, 0, 60), (5, 5000, 5060)], [("burst", 5000)]),
    "ten storms": (
        [(1, 0, 7000), *((5, 600 * k, 600 * k + 30) for k in range(1, 11))],
        [("burst", 600 * k) for k in range(1, 11)],
    ),
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("scene", SCENES)
def test_scene(scene, seed):
    pieces, expected = SCENES[scene]
    found = in_events(events(*pieces, seed=seed))
    assert [e.kind for e in found] == [kind for kind, _ in expected]
    assert all(0 <= e.start - start < 60 for e, (_, start) in zip(found, expected, strict=True))


def test_an_episode_gives_the_storm_s_own_end_and_rates():
    (storm,) = in_events(events((10, 0, 1200), (90, 600, 660)))
    assert storm.end == pytest.approx(660, abs=5)
    assert storm.peak_rate == pytest.approx(100, rel=0.15)
    assert storm.background_rate == pytest.approx(10, rel=0.05)


def test_a_storm_is_told_by_the_event_that_crosses_and_ended_by_passing_time():
    watcher = BurstDetector()
    assert not any(map(watcher.add, range(600)))
    told = [len(watcher.add(600.5)) for _ in range(100)]
    assert sum(told) == 1 and told.index(1) < 40
    assert [e.ongoing for e in watcher.add(700, count=0)] == [False]


def test_jitter_and_a_coarse_clock_change_nothing():
    stamps = np.array(events((10, 0, 3600), (100, 2400, 2460)))
    jitter = np.random.default_rng(1).uniform(-3, 3, len(stamps))
    for spelled in stamps + jitter, stamps // 1, stamps // 60 * 60:
        (storm,) = in_events(spelled.tolist())
        assert storm.start == pytest.approx(2400, abs=6)


def test_a_stream_that_starts_at_zero():
    found = in_counts([0] * 500 + [1] + [0] * 99 + [2, 1] + [0] * 98 + [12] + [0] * 99 + [30] * 200)
    assert [(e.kind, e.start / 300) for e in found] == [("burst", 700), ("shift", 800)]


def test_a_background_of_zero_can_rise():
    trickle = np.random.default_rng(0).poisson(0.5, 3000)
    *_, storm = found = in_counts([0] * 10 + [*trickle, 40])
    assert len(found) <= 2
    assert storm.background_rate * 300 == pytest.approx(0.5, rel=0.25)


def test_fractions_are_not_held_to_poisson_noise():
    load = np.random.default_rng(0).normal(0.4, 0.02, 1000)
    load[700] = 0.9
    assert [e.start / 300 for e in in_counts(load)] == [700]


def test_a_daily_wave_is_quiet():
    rates = 100 * (1.1 + np.sin(np.arange(4032) * 2 * np.pi / 288))
    assert in_counts(np.random.default_rng(0).poisson(rates)) == []


@pytest.mark.parametrize(("usual", "storm"), [(0, 1), (1 / 60, 1), (1, 4), (1, 20)])
def test_a_storm_that_keeps_coming_back_is_reported_each_time(usual, storm):
    storms = [(storm, 600 * k, 600 * k + 30) for k in range(1, 50)]
    rows = [(ts, 1) for ts in events((usual, 0, 30_000), *storms)]
    found = episodes(BurstDetector(), [(0, 0), *rows])
    assert {e.start // 600 for e in found if e.start % 600 < 30} == set(range(1, 50))


def test_a_recurring_storm_is_not_lost_among_habitual_spikes():
    rng = np.random.default_rng(0)
    counts = rng.poisson(20, 3000)
    counts[11::12] += rng.integers(20, 200, 250)
    counts[5::96] = 3000
    found = {e.start / 300 for e in in_counts(counts)}
    assert found >= set(range(101, 3000, 96)) and len(found) < 70


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("usual", "more"), [(0, 5), (0, 20), (1, 20)])
def test_a_steady_rise_in_rare_events_is_one_shift_each_time(usual, more, seed):
    rises = [(more / 60, start, start + 1200) for start in (3600, 7200)]
    rows = [(ts, 1) for ts in events((usual / 60, 0, 9000), *rises, seed=seed)]
    first, second = (e for e in episodes(BurstDetector(), [(0, 0), *rows]) if e.kind == "shift")
    assert 3600 <= first.start < 3900 and 7200 <= second.start < 7500


def test_swapped_missing_and_drifting_rows_are_no_spikes():
    rng = np.random.default_rng(0)
    stamps = np.delete(np.arange(1000) * 307.0 + rng.uniform(0, 20, 1000), range(700, 720))
    stamps[[500, 501]] = stamps[[501, 500]]
    counts = rng.poisson(5000, len(stamps))
    counts[730] = 7000
    assert [e.start for e in in_counts(counts, stamps.tolist())] == [stamps[730]]


@pytest.mark.parametrize("scale", detector.SCALES)
def test_a_silence_costs_a_bounded_number_of_readings(scale):
    watcher, readings = BurstDetector(1, scale=scale), []
    for ts in events((10, 0, 300), (900, 299, 300)):
        watcher.add(ts)
    watcher.on_reading = lambda *reading: readings.append(reading)
    watcher.add(100 * YEAR)
    assert len(readings) < 300


@pytest.mark.parametrize("scale", detector.SCALES)
def test_a_restored_detector_goes_on_exactly(scale):
    stamps = events((2, 0, 1500), (30, 300, 320), (8, 600, 1100), (50, 1300, 1305))
    whole, parts = BurstDetector(1, scale=scale), BurstDetector(1, scale=scale)
    told = 0
    for index, ts in enumerate(stamps):
        if index % 37 == 0:
            parts = BurstDetector.restore(json.loads(json.dumps(parts.state(), allow_nan=False)))
        news = whole.add(ts)
        assert parts.add(ts) == news
        told += len(news)
    assert told >= 4 and parts.state() == whole.state()


@settings(max_examples=150)
@given(
    st.sampled_from(detector.SCALES),
    st.booleans(),
    st.lists(
        st.tuples(
            st.sampled_from([0, 0.3, 1, 1, 1, 1, 1, -1, -100, 70, 1e7]),
            st.sampled_from([0, 1e-9, 0.5, 1, 1, 3, 400, 1e18]),
            st.integers(1, 60),
        ),
        max_size=12,
    ),
)
def test_any_stream_gives_paired_news_and_a_strict_state(scale, per_interval, runs):
    watcher, ts, news = BurstDetector(1, per_interval=per_interval, scale=scale), 1e9, []
    for gap, count, times in runs:
        for _ in range(times):
            ts += gap
            news += watcher.add(ts, count)
    news += watcher.finish()
    assert [e.ongoing for e in news] == [index % 2 == 0 for index in range(len(news))]
    assert all(e.start <= e.end for e in news)
    json.dumps(watcher.state(), allow_nan=False)


@pytest.mark.parametrize(
    "misuse",
    [
        lambda: BurstDetector(0),
        lambda: BurstDetector(scale="loud"),
        lambda: BurstDetector(threshold=math.nan),
        lambda: BurstDetector().add(math.nan),
        lambda: BurstDetector().add(0, -1),
        lambda: BurstDetector.restore({"version": 1}),
        lambda: BurstDetector.restore({**BurstDetector().state(), "version": 2}),
    ],
)
def test_misuse_is_named(misuse):
    with pytest.raises(DedriftError):
        misuse()


def test_the_docstring_runs():
    failed, tried = doctest.testmod(detector)
    assert tried and not failed


def test_readings_agree_with_counters_that_decay_event_by_event():
    stamps = np.array(events((10, 0, 3000)))
    gauge = PublishedGauge(13.3, 16, 1.85, "held")
    for count in np.bincount(stamps.astype(int)).tolist():
        gauge.read(count)
    for value, half_life in (gauge.rate, 13.3), (gauge.background, 16 * 13.3):
        k = math.log(2) / half_life
        assert value == pytest.approx(k * np.exp(-k * (3000 - stamps)).sum(), abs=0.03)


@pytest.mark.parametrize("ratio", [2, 16])
def test_a_published_silence_in_one_step_equals_its_readings(ratio):
    stepped, jumped = (PublishedGauge(13.3, ratio, 1.85, "held") for _ in range(2))
    for count in [10] * 100 + [0] * 5:
        stepped.read(count), jumped.read(count)
    assert not any(stepped.read(0) for _ in range(300))
    jumped.rest(300)
    for name in "rate", "background", "variance":
        assert getattr(jumped, name) == pytest.approx(getattr(stepped, name))
