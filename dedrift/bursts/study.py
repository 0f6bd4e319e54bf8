"""The burst study: horizons and alarm rates on Poisson streams, as Markdown tables."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from copy import deepcopy
from dataclasses import dataclass

import numpy as np

from dedrift.bursts import BurstDetector
from dedrift.bursts.cadence import ENOUGH_STAMPS, reading_interval
from dedrift.bursts.gauge import Gauge
from dedrift.bursts.guarded import GuardedGauge
from dedrift.bursts.output import spell_rate
from dedrift.bursts.published import HALF_LIFE, PublishedGauge, ceiling, poisson_variance
from dedrift.progress import Progress, silent
from dedrift.stats.arrays import Floats, Ints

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
class StudyRow:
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
    rows: list[StudyRow]
    paging: list[Paging]


def study(streams: int, seed: int, progress: Progress = silent) -> Study:
    rows = []
    for setting in SETTINGS:
        rows.append(measure(setting, streams, seed))
        progress(len(rows), len(SETTINGS))
    rng = np.random.default_rng(seed)  # the oracle's figures depend on the draws before them
    paging = [false_episodes(rate, streams, rng) for rate in PAGING_RATES]
    return Study(streams, oracle_horizons(10 * streams, rng), rows, paging)


def measure(setting: Setting, streams: int, seed: int) -> StudyRow:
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
    return StudyRow(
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
        counts = rng.poisson(rate * interval, int(_DAY / interval)).tolist()
        for reading, count in enumerate(counts):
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


def lines(study: Study) -> list[str]:
    oracle = ["oracle", "", "", "", *(f"{study.oracle[size]:.1f}" for size in BURSTS)]
    rises = [f"{rise:.0%} {when}" for rise in RISES for when in ("fresh", "settled")]
    return [
        f"{study.streams} Poisson streams at {RATE:g} events a second.",
        *_table(
            "The learned scale, and the variance formula",
            ["R", "sqrt(v)", "Formula"],
            (
                [str(row.setting.ratio), f"{row.deviation:.3f}", f"{row.formula:.3f}"]
                for row in study.rows
                if row.setting.scale == "learning"
            ),
        ),
        *_table(
            "Horizon in seconds, by the size of the burst",
            ["Scale", "R", "z", "L*", *(f"{size:,}" for size in BURSTS)],
            [oracle, *map(_horizons, study.rows)],
        ),
        *_table(
            "Percent of readings alarmed, with standard errors, by the rise per 1,000 s",
            ["Scale", "R", "z", "Still", *rises],
            map(_shares, study.rows),
        ),
        *_table(
            "False episodes at the paging defaults, on still streams",
            ["Rate", "Days", "Episodes"],
            ([spell_rate(p.rate), f"{p.days:g}", str(p.episodes)] for p in study.paging),
        ),
    ]


def _name(setting: Setting) -> list[str]:
    name = setting.scale
    if setting.scale == "limited":
        name += f" {setting.limit:g} s" if setting.limit else " L*"
    return [name, str(setting.ratio), f"{setting.z:g}"]


def _horizons(row: StudyRow) -> list[str]:
    ceiling = "" if row.setting.scale == "guarded" else f"{row.ceiling:.1f}"
    return [*_name(row.setting), ceiling, *(f"{row.horizons[size]:.1f}" for size in BURSTS)]


def _shares(row: StudyRow) -> list[str]:
    shares: list[Share] = [row.still]
    for rise in RISES:
        shares += [row.fresh_rise[rise], row.settled_rise[rise]]
    return [*_name(row.setting), *(f"{100 * s.mean:.1f} ± {100 * s.error:.1f}" for s in shares)]


def _table(title: str, heading: list[str], body: Iterable[Sequence[str]]) -> list[str]:
    rows = [heading, ["---"] * len(heading), *body]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["", f"{title}:", "", *(f"| {' | '.join(map(str.ljust, r, widths))} |" for r in rows)]
