"""The published detector: a fast rate minus a slow one, against a learned scale."""

import math

from dedrift.bursts.gauge import Gauge

HALF_LIFE = 13.3
RATIO = 16.0
THRESHOLDS = {"learning": 1.645, "held": 1.85, "limited": 1.85, "sign": 1.85}
_CALIBRATION = 60


def ceiling(half_life: float, ratio: float) -> float:
    """L*: the lag at which any burst has brought the fast rate below the slow one."""
    return half_life * math.log2(ratio) * ratio / (ratio - 1)


def poisson_variance(rate: float, half_life: float, ratio: float) -> float:
    """The variance of the fast rate minus the slow one, on a Poisson stream."""
    fast = math.log(2) / half_life
    slow = fast / ratio
    return rate * (fast / 2 + slow / 2 - 2 * fast * slow / (fast + slow))


class PublishedGauge(Gauge):
    """Alarms when d = rate - background exceeds z times the root of the decayed mean of d squared.

    The `scale` says when that mean learns: `learning` always, `held` only outside alarms, `limited`
    also once an alarm has lasted `limit` readings, and `sign` also once d has been positive for as
    long. The limit is L* unless given.
    """

    def __init__(
        self, half_life: float, ratio: float, z: float, scale: str, limit: float | None = None
    ) -> None:
        super().__init__(half_life, ratio, z)
        self.ratio = ratio
        self.scale = scale
        self.longest = ceiling(half_life, ratio)
        self.limit = self.longest if limit is None else limit
        self.alarmed_for = 0
        self.positive_for = 0

    def read(self, count: float) -> bool:
        if not self.ready:
            self._calibrate(count)
            return False
        self.rate += self.fast_gain * (count - self.rate)
        self.background += self.slow_gain * (count - self.background)
        excess = self.rate - self.background
        alarm = excess > self.margin
        self.alarmed_for = self.alarmed_for + 1 if alarm else 0
        self.positive_for = self.positive_for + 1 if excess > 0 else 0
        self.shifted = self.alarmed_for > self.longest
        if not alarm or self._learns_in_alarm():
            self._set_variance(self.variance + self.slow_gain * (excess**2 - self.variance))
        return alarm

    def rest(self, readings: int) -> None:
        # d is a difference of two geometric series, so the decayed sum of its squares is three.
        fast, slow = 1 - self.fast_gain, 1 - self.slow_gain

        def decayed_sum(step: float) -> float:
            if step == slow:
                return readings * slow**readings
            return step * (slow**readings - step**readings) / (slow - step)

        squares = (
            self.rate**2 * decayed_sum(fast**2)
            - 2 * self.rate * self.background * decayed_sum(fast * slow)
            + self.background**2 * decayed_sum(slow**2)
        )
        self._set_variance(self.variance * slow**readings + self.slow_gain * max(squares, 0.0))
        self.rate *= fast**readings
        self.background *= slow**readings
        self.alarmed_for = self.positive_for = 0

    def room(self) -> float:
        if not self.ready:
            return math.inf
        carried = self.rate * (1 - self.fast_gain) - self.background * (1 - self.slow_gain)
        return (self.margin - carried) / (self.fast_gain - self.slow_gain)

    def _learns_in_alarm(self) -> bool:
        if self.scale == "limited":
            return self.alarmed_for > self.limit
        if self.scale == "sign":
            return self.positive_for > self.limit
        return self.scale == "learning"

    def _calibrate(self, count: float) -> None:
        self.opening.append(count)
        if len(self.opening) == _CALIBRATION:
            self.rate = self.background = sum(self.opening) / _CALIBRATION
            self._set_variance(poisson_variance(self.rate, self.half_life, self.ratio))
            self.opening, self.ready = [], True

    def _set_variance(self, variance: float) -> None:
        self.variance = variance
        self.margin = self.z * math.sqrt(variance)
