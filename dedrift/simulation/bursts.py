"""The burst study: horizons and alarm rates on Poisson streams, read once a second."""

import math
from collections import Counter
from copy import deepcopy
from dataclasses import dataclass

import numpy as np

from dedrift.model.progress import Progress, silent
from dedrift.stats.arrays import Floats, Ints
from dedrift.stats.bursts import BurstDetector
from dedrift.stats.bursts.cadence import ENOUGH_STAMPS, reading_interval
from dedrift.stats.bursts.gauge import Gauge
from dedrift.stats.bursts.guarded import GuardedGauge
from dedrift.stats.bursts.published import HALF_LIFE, PublishedGauge, ceiling, poisson_variance

RATE = 10.0
BURSTS = (300, 900, 3000, 9000)
RISES = (0.1, 0.4)
PAGING_RATES = (1 / 60, 1.0, 10.0, 1000.0)
_WARM_UP = 12  # slow half-lives
_SETTLING = 6
_WINDOW = 1000
_LAGS = 160
_DAY = 86400


@dataclass(frozen=True)
class Setting:
    scale: str
    ratio: int
    z: float
    limit: float | None = None

    def gauge(self) -> Gauge:
        if self.scale == "guarded":
            return GuardedGauge(HALF_LIFE, self.ratio, self.z)
        return PublishedGauge(HALF_LIFE, self.ratio, self.z, self.scale, self.limit)


SETTINGS = (
    Setting("learning", 4, 1.645),
    *(
        Setting(scale, ratio, z, limit)
        for ratio in (16, 64)
        for scale, z, limit in (
            ("learning", 1.645, None),
            ("held", 1.645, None),
            ("held", 1.85, None),
            ("limited", 1.85, 60),
            ("limited", 1.85, None),
            ("sign", 1.85, None),
            ("guarded", 1.645, None),
        )
    ),
)


@dataclass(frozen=True)
class Share:
    """A share of readings that alarm, with its standard error over the streams."""

    mean: float
    error: float


@dataclass(frozen=True)
class Row:
    setting: Setting
    deviation: float
    formula: float
    ceiling: float
    still: Share
    horizons: dict[int, float]
    fresh_rise: dict[float, Share]
    settled_rise: dict[float, Share]


@dataclass(frozen=True)
class Paging:
    rate: float
    days: float
    episodes: int


@dataclass(frozen=True)
class Study:
    streams: int
    oracle: dict[int, float]
    rows: list[Row]
    paging: list[Paging]


def study(streams: int, seed: int, progress: Progress = silent) -> Study:
    rows = []
    for setting in SETTINGS:
        rows.append(measure(setting, streams, seed))
        progress(len(rows), len(SETTINGS))
    rng = np.random.default_rng(seed)
    paging = [false_episodes(rate, streams, rng) for rate in PAGING_RATES]
    return Study(streams, oracle_horizons(10 * streams, rng), rows, paging)


def measure(setting: Setting, streams: int, seed: int) -> Row:
    """Warm a gauge on each stream, then branch it into every future. Settings share streams."""
    rng = np.random.default_rng([seed, setting.ratio])
    slow = HALF_LIFE * setting.ratio
    gauges = [setting.gauge() for _ in range(streams)]
    for gauge in gauges:
        _alarms(gauge, rng.poisson(RATE, int(_WARM_UP * slow)))

    def future(rates: Floats) -> Floats:
        return np.array([_alarms(deepcopy(gauge), rng.poisson(rates)) for gauge in gauges], float)

    seconds = np.arange(int(_SETTLING * slow) + _WINDOW)
    rises = {rise: future(RATE * (1 + rise * seconds / 1000)) for rise in RISES}
    return Row(
        setting,
        deviation=math.sqrt(sum(gauge.variance for gauge in gauges) / streams),
        formula=math.sqrt(poisson_variance(RATE, HALF_LIFE, setting.ratio)),
        ceiling=ceiling(HALF_LIFE, setting.ratio),
        still=_share(future(np.full(3 * _WINDOW, RATE))),
        horizons={size: _horizon(future(_with_burst(size))) for size in BURSTS},
        fresh_rise={rise: _share(alarms[:, :_WINDOW]) for rise, alarms in rises.items()},
        settled_rise={rise: _share(alarms[:, -_WINDOW:]) for rise, alarms in rises.items()},
    )


def oracle_horizons(streams: int, rng: np.random.Generator) -> dict[int, float]:
    """The horizons of the fast rate, against its 95th percentile on burst-free streams."""

    def fast_rates(rates: Floats) -> Floats:
        warm_up = np.full(_LAGS, RATE)
        paths = []
        for counts in rng.poisson(np.append(warm_up, rates), (streams, 2 * _LAGS)).tolist():
            gauge = SETTINGS[0].gauge()
            paths.append([gauge.rate for _ in map(gauge.read, counts)])
        return np.array(paths)[:, _LAGS:]

    threshold = np.quantile(fast_rates(np.full(_LAGS, RATE)), 0.95)
    return {size: _horizon(1.0 * (fast_rates(_with_burst(size)) > threshold)) for size in BURSTS}


def false_episodes(rate: float, days: int, rng: np.random.Generator) -> Paging:
    """Episodes at the paging defaults on still streams, each a day long and calibrated afresh."""
    episodes = 0
    for _ in range(days):
        first_stamps = rng.exponential(1 / rate, ENOUGH_STAMPS).cumsum().tolist()
        interval = reading_interval(Counter(first_stamps))
        detector = BurstDetector(interval)
        for reading, count in enumerate(
            rng.poisson(rate * interval, int(_DAY / interval)).tolist()
        ):
            if count:
                episodes += sum(news.ongoing for news in detector.add(reading * interval, count))
    return Paging(rate, days, episodes)


def _alarms(gauge: Gauge, counts: Ints) -> list[bool]:
    return list(map(gauge.read, counts.astype(float).tolist()))


def _with_burst(size: int) -> Floats:
    rates = np.full(_LAGS, RATE)
    rates[0] += size
    return rates


def _share(alarms: Floats) -> Share:
    shares = alarms.mean(axis=1)
    return Share(float(shares.mean()), float(shares.std(ddof=1) / math.sqrt(len(shares))))


def _horizon(alarms: Floats) -> float:
    """The lag at which the share of streams that alarm falls through a half."""
    shares = alarms.mean(axis=0)
    lag = int(np.argmax(shares < 0.5))
    if not lag:
        return 0.0
    return float(lag - 1 + (shares[lag - 1] - 0.5) / (shares[lag - 1] - shares[lag]))
