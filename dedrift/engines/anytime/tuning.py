"""Every tuned number of the default engine, with what it was measured on.

None of them can void the theorem of docs/anytime.md: they divide the budget, or remove pages.
`python tests/benchmarks/rules.py` switches each rule off in turn.
"""

import numpy as np

from dedrift.stats.wobble import Wobble

# The budget. Measured on the published scenario's delays, and on losses drawn from ranges.
SCOPE_SHARES = (0.55, 0.2, 0.25)  # suite, family, canary
WORSE_SHARE = 0.85  # of a signature's, for the direction in which it is bad
ONSET_SCALE = 16  # cycles: a later onset has less of the budget, but not much less
LENGTH_SCALE = 12  # and so has a longer window, counted in the lengths that are tested
RETESTS_SHARE = 0.2  # for the windows that end in a retest
MOST_RETESTS = 6

# Work that is spared. Measured to change no delay.
WORTH_A_BET, WORTH_A_RETEST = 3.0, 2.0  # deviations
WORTH_A_TRAIT = 5.0  # log evidence by a quick measure, less the log of the number of its like
MOST_TRAITS = 8  # of one signature, bet on in one cycle
FEWEST_EVENTS = 3  # for a trait to have a part of the budget
MOST_RARE_CELLS, MOST_RARE_FIELDS = 50_000, 2000  # words over the suite; others on one canary

# Wobble. Measured on the five published rows, and on real endpoints for the numbers.
RATE_UNIT = 0.25  # probits
# A kind's credit is by how much the log evidence that it leaves may fall short of the threshold.
# Neighbouring windows share their wobble, the more so if it lasts, and a rate has its exact test.
_BRIEF = ((0, 0), (0.5, 0), (1, 0))  # each sigma, in units, with its phi
_LARGE = ((1.7, 0), (3, 0), (6, 0), (15, 0))
_LASTING = ((1, 0.6), (1, 0.9), (1, 0.97))


def _kinds(*kinds: tuple[float, float], credit: float, ordinary: bool = True) -> list[Wobble]:
    return [Wobble(sigma, phi, credit, ordinary) for sigma, phi in kinds]


_OF_RATES = (
    *_kinds(*_BRIEF, credit=5.3),
    *_kinds((0.4, 0.9), credit=7.7),
    *_kinds(*_LARGE, credit=5.3, ordinary=False),
)
RATE_WOBBLES = {
    "auto": _OF_RATES,
    "persistent": (*_OF_RATES, *_kinds((1, 0.6), (1, 0.9), credit=4.8)),
    "none": (*_kinds((0, 0), credit=np.inf),),
}
_OF_NUMBERS = (
    *_kinds(*_BRIEF, *_LASTING, credit=4),
    *_kinds((3, 0.7), credit=4, ordinary=False),
    *_kinds((4, 0), credit=0),  # two backends
    *_kinds(*_LARGE, credit=0, ordinary=False),
)
NUMBER_WOBBLES = {
    "auto": _OF_NUMBERS,
    "persistent": _OF_NUMBERS,
    "none": (*_kinds((0, 0), credit=0),),
}

# The noise of a number's standard scores. Measured on heavy tails, and on cached repetitions.
PRIOR_JUMPS = 3  # how many differences between blocks the golden spread counts as
LARGEST_JUMP = 6.0  # in variances, so that a step adds little
LEAST_NOISE = 0.4  # for a large group. For one canary it is 1.

# What lasts. Measured on agents with a blip in 1% to 2% of their cycles.
BAD_CYCLES_A_DOUBLING = 0.8  # a window twice as long needs so many more bad cycles
THIRD_CYCLE, FIFTH_RETEST = 2.3, 4.3  # bad cycles, as they are counted: unequal ones count for less
BLIP_DEVIATIONS, BLIP_SHARE = 3.5, 1 / 3  # an earlier block this far out was a blip
GRAVE = (0.5, 0.8, np.inf)  # by scope, the share of failures that pages at once
FAMILY_CALLS = 20  # in a cycle, for a lone canary to speak for its family
LONGER = 0.04  # in logs. Measured on two backends, of which one serves each cycle.
MOST_SPACING = 6  # cycles for each bad one

# A canary that dies young. Measured on suites of 8 to 1,500 with every pass rate.
DEAD_ANSWERS, SHORT_HISTORY = 12, 48  # answers
DEAD_TEXTS = 24  # real endpoints reword a poem for a dozen runs
# In logs: the least evidence, by how much it may fall short of its budget, and what is added to
# both if some answers did not go with the rest.
DEAD_EVIDENCE, DEAD_CREDIT, DEAD_DOUBT = 4.0, 6.0, 1.5

# Naming. Measured on faults in one canary, in one family and in the suite.
STANDS_OUT = 5.0  # log evidence, plus the log of the number of canaries
EXPLAINS = 0.8  # of a wider change
QUICKLY = 4  # cycles

# Recovery. Measured on faint losses that must stand, and on outages that must clear.
RECOVERED = 6.0  # log evidence, plus the log of the alert's length
WELL_CYCLES, MOST_WELL_CYCLES = 3, 24
# A change that has partly passed is taken to leave the most of: so many deviations of one cycle,
# this share of itself, and so many gates.
REMAINDER, LEAST_LEFT, GATES_LEFT = 4.0, 0.1, 1.6
DOUBT = 4.0  # standard errors of the quiet level
RELAPSE = 4.5  # log evidence of one cycle
RELAPSE_CYCLES = 8  # after an alert. The second time, it is `MOST_WELL_CYCLES`.
FADE, LEAST_FADED = 0.8, 0.3  # of an alert's level: each cycle, and in all

# Retests. Measured as calls against delay, with two repetitions.
SUSPECT = (4.0, 4.0, 2.0)  # log evidence, by scope
SUSPECT_CYCLES = 12

# Seasons. Measured on daily swings of up to threefold, and weekends of up to 0.55.
SEASON_MARGIN = 1.28  # times the latency gate: a smaller jump in the first week is a season
SEASON_PACE, MOST_PACE = 0.1, 0.6  # and more in logs, for each further hour between two cycles
