"""The default detector, which keeps bursts out of its background as well as its scale."""

import math
from statistics import fmean, median

from dedrift.bursts.gauge import Gauge

HALF_LIFE = 1.5
RATIO = 256.0
THRESHOLD = 6.0

# In deviations of the rate.
_CLIP = 3.0
_LEAST_PAUSE = 4.0
# In fast half-lives.
_CALIBRATION = 2.5
_DOUBT = 6.0
_LONGEST = 32.0

_SLOPE_GAIN = 0.5  # times the slow gain squared: the quickest with no resonance
_FINEST_CHANGE = 0.01  # of the background: the least deviation granted to any stream
_OUTAGE = 12.0  # events expected in a silence; a Poisson stream is that quiet once in 160,000 gaps
_MAD_TO_DEVIATION = 1.4826

# Rare events. Rates are in events a reading.
_SPARSE = 3.0
_RAREST = 0.02  # the least background granted
_UNSEEN = 3.0  # events that a stretch with none may well have had: the rule of three
_RISE = 8.0  # times the background: the rise whose likelihood is summed
_CLUMP = 2.0  # the most that one reading counts for, since errors come in clumps
_MISSED = 6.0  # events short of half the raised rate, after which the rise is over


class GuardedGauge(Gauge):
    """Alarms when the rate exceeds a background with a slope by z learned deviations.

    Updates are clipped, and paused during a large excursion. An excursion that outlasts any burst
    is a shift: the gauge calibrates afresh, and keeps the old background in case it returns.

    Where events are rare, no single reading of a steady rise stands out. There Page's cumulative
    sum adds up the evidence of many readings, against the background from before they began.
    """

    def __init__(self, half_life: float, ratio: float, z: float) -> None:
        super().__init__(half_life, ratio, z)
        self.longest = _LONGEST * half_life
        self.slope = 0.0
        self.age = 0
        """Readings learned from."""
        self.paused_for = 0
        self.deviation = 0.0
        self.whole = True
        """Whether the stream is of counts, which are at least as noisy as Poisson's."""
        self.grain = 1.0
        """The size of one event: 1, or the smallest step in a stream of fractions."""
        self._previous = 0.0
        self.former: list[float] = []
        """The background, variance, deviation and age from before a shift."""
        self.evidence = 0.0
        """The log of the likelihood ratio for a rise in rare events."""
        self.rising: list[float] = []
        """The latest readings of that evidence."""
        self.before: list[float] = []
        """What `former` would have been when that evidence began."""
        self.missed = 0.0
        """How many events short of half the raised rate the stream has fallen."""
        # From a reading's variance to the rate's.
        self._noise_gain = self.fast_gain / (2 - self.fast_gain)
        # The Cornish-Fisher term of a decayed Poisson count. It rules where events are rare.
        self._skew = (z * z - 1) * self.fast_gain / 9

    def read(self, count: float) -> bool:
        if count % 1 or not self.whole:
            self.grain = min(self.grain, abs(count - self._previous) or 1.0)
            self.whole, self._previous = False, count
        if not self.ready:
            self._calibrate(count)
            return False
        self.rate += self.fast_gain * (count - self.rate)
        if self.background < _SPARSE and self.whole and self._creeps(count):
            return True
        excess = self.rate - self.background
        alarm = excess > self.margin
        pause = self.margin if self.z >= _LEAST_PAUSE else self.margin * _LEAST_PAUSE / self.z
        if excess > (pause / 2 if self.paused_for else pause):
            self.paused_for += 1
            if self.paused_for > self.longest and count > self.background + pause / 2:
                self._shift()
                return True
        else:
            self.paused_for = 0
            self._learn(excess)
            if excess < 0 and (self.former or self.age < self.longest):
                self._fall_back()
        return alarm

    def rest(self, readings: int) -> None:
        # Past what chance allows, a silence is an outage and says nothing about the usual rate.
        self.rate *= (1 - self.fast_gain) ** readings
        self._drop_evidence()
        if self.former and self.background < _SPARSE:
            self.missed += readings * self.background / 2
            self._fall_back()
        if self.background * readings > _OUTAGE:
            readings = int(_OUTAGE / self.background)
        kept = min((1 - self.slow_gain) ** readings, self.age / (self.age + readings))
        self.variance = kept * (self.variance + (1 - kept) * self.background**2)
        self.background *= kept
        self.slope = 0.0
        self.age += readings
        self._set_margin()

    def forget(self) -> None:
        self.rate, self.paused_for = min(self.rate, self.background), 0

    def _creeps(self, count: float) -> bool:
        """Whether rare events have risen, and keep coming."""
        if self.creeping or self.former:
            level = min(fmean(self.rising), _CLUMP) if self.creeping else self.background
            self.missed = max(0.0, self.missed + level / 2 - count)
        if not (count or self.evidence):
            return False
        if not self.evidence:
            self.before = self._learned()
        self.rising.append(count)
        if not self.creeping:
            self._weigh_evidence(count)
        elif count and len(self.rising) > self.longest and self.missed < _MISSED / 2:
            self.opening = self.rising if fmean(self.rising) < _SPARSE else []
            self._shift()
            return True
        if self.evidence <= 0 or (self.creeping and self.missed > _MISSED):
            self._drop_evidence()
        return self.creeping

    def _weigh_evidence(self, count: float) -> None:
        """One step of Page's sum. Where events come in clumps, it takes more to alarm."""
        del self.rising[: -int(self.longest)]
        background, variance, _, age = self.before
        usual = max(background + _UNSEEN / age, _RAREST)
        self.evidence += min(count, _CLUMP) * math.log(_RISE) - (_RISE - 1) * usual
        clumping = max(1.0, variance / (usual * self._noise_gain))
        if self.evidence > (clumping * max(self.z, THRESHOLD)) ** 2 / 2:
            self._return_to(self.before)
            self.creeping, self.missed = True, 0.0

    def _drop_evidence(self) -> None:
        self.creeping, self.evidence, self.rising = False, 0.0, []

    def _learned(self) -> list[float]:
        return [self.background, self.variance, self.deviation, self.age]

    def _return_to(self, learned: list[float]) -> None:
        self.background, self.variance, _, age = learned
        self.age, self.slope = int(age), 0.0
        self._set_margin()

    def _learn(self, excess: float) -> None:
        self.age += 1
        # One event always passes the clip, or a background of zero could never rise.
        gain, bound = self.slow_gain, _CLIP * self.deviation + self.grain * self.fast_gain
        step = bound if excess > bound else -bound if excess < -bound else excess
        if self.age * gain < 1:  # a plain mean, until there is enough to forget
            gain = 1 / self.age
        else:
            self.slope += _SLOPE_GAIN * gain * gain * step
        self.variance += gain * (step * step - self.variance)
        self.background += gain * step + self.slope
        if self.background < 0:
            self.background = self.slope = 0.0
        self._set_margin()

    def _set_margin(self) -> None:
        least = (_FINEST_CHANGE * self.background) ** 2
        if self.whole and self.background * self._noise_gain > least:
            least = self.background * self._noise_gain
        self.deviation = math.sqrt(self.variance if self.variance > least else least)
        doubt = 1 + _DOUBT * self.half_life / self.age
        self.margin = (self.z * self.deviation + self._skew * self.grain) * doubt

    def _calibrate(self, count: float) -> None:
        """Start from the median and the median deviation, which an early burst does not move."""
        self.shifted = False
        self.opening.append(count)
        if len(self.opening) < max(5, _CALIBRATION * self.half_life):
            return
        middle = median(self.opening)
        spread = _MAD_TO_DEVIATION * median(abs(count - middle) for count in self.opening)
        cap = middle + _CLIP * max(spread, self.grain)
        self.age = len(self.opening)
        self.rate = self.background = sum(min(count, cap) for count in self.opening) / self.age
        self.variance = spread**2 * self._noise_gain
        self.opening, self.ready, self.slope = [], True, 0.0
        self._set_margin()

    def _shift(self) -> None:
        self.former = self.former or self._learned()
        self.shifted, self.ready, self.paused_for = True, False, 0
        self.missed = 0.0
        self._drop_evidence()

    def _fall_back(self) -> None:
        """Drop a background that turns out to have been a storm, so that the next one alarms."""
        if self.former:
            background, _, deviation, _ = self.former
            near = min(background + _CLIP * deviation, (background + self.background) / 2)
            chance = self.whole and self.background < _SPARSE and self.missed <= _MISSED
            if not chance and (self.rate <= near or self.rate < self.background / 100):
                self._return_to(self.former)
                self.former = []
        elif self.background > 1 and self.rate < self.background / 20:
            self.ready = False
