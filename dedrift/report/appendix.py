"""The appendix, for whoever checks the statistics: guarantees, epochs, wealth and ids."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from dedrift.engines.anytime import Wealth
from dedrift.render import wording
from dedrift.report.incidents import MOST_DETAILED, title
from dedrift.report.parts import names
from dedrift.report.result import Report
from dedrift.stats.arrays import Floats
from dedrift.text import counted, shortened

TITLE = "Statistical details (appendix)"
READING_WEALTH = (
    "Log-wealth is anytime mode's evidence of a change; each signature shows its process nearest"
    " to the threshold. Below 0 the bets lost, which is no proof of stability. Alerts are decided"
    " over all processes together, so a threshold alone neither raises nor rules out one."
)
_MOST_EPOCHS = 3
_MOST_IDS = 12
_MOST_TRAJECTORIES = 3


class Trajectory(NamedTuple):
    """At each cycle, the signature's process that was nearest its threshold. NaN is no bet."""

    latest: Wealth
    peak: Wealth  # the furthest towards, or past, its threshold; perhaps of another process
    log_wealth: Floats
    threshold: Floats


def trajectories(report: Report) -> list[Trajectory]:
    """First those past their threshold, then by their peak."""
    by_signature: defaultdict[str, dict[int, Wealth]] = defaultdict(dict)
    for index, bet in enumerate(report.bets):
        for wealth in bet.wealth if bet else ():
            by_signature[wealth.signature][index] = wealth
    found = []
    for rows in by_signature.values():
        path, wealths = np.full((2, len(report.bets)), np.nan), list(rows.values())
        path[:, list(rows)] = np.array([(w.log_wealth, w.log_threshold) for w in wealths]).T
        found.append(Trajectory(wealths[-1], max(reversed(wealths), key=_margin), *path))
    found.sort(key=lambda one: (_margin(one.latest) < 0, -_margin(one.peak)))
    return found[:_MOST_TRAJECTORIES]


def _margin(wealth: Wealth) -> float:
    return wealth.log_wealth - wealth.log_threshold


def process(wealth: Wealth) -> str:
    """`12.9 against 10.2 on refund-1 (billing)`."""
    where = wording.place(wealth.family, wealth.canary)
    return f"{wealth.log_wealth:,.1f} against {wealth.log_threshold:.1f} {where}"


def notes(report: Report) -> list[str]:
    lines = [*_guarantees(report), *_epochs(report)]
    for incident in report.incidents[:MOST_DETAILED]:
        signatures = names(sorted({finding.signature for finding in incident.telling}), _MOST_IDS)
        lines.append(f"{title(report, incident)}, by the names of its signatures: {signatures}.")
    return [
        *lines,
        "`dedrift signatures` prints every value, and each canary's with `--by canary`.",
    ]


def _guarantees(report: Report) -> list[str]:
    settings = report.config.anytime
    anytime = (
        f"Anytime mode has a false-alert budget of {100 * settings.alpha:g}% per epoch, however"
        " often it is checked. "
    )
    anytime += (
        "For the twosample model that is measured, not proven."
        if settings.rate_model == "twosample"
        else "That is proven for rates that do not wobble between cycles, and measured on"
        " simulated agents for the rest."
    )
    anytime += (
        " Each epoch gets half the budget of the one before."
        if settings.epoch_allocation == "geometric"
        else " Each new epoch spends a new budget."
    )
    fixed = (
        f"Fixed mode aims at a false discovery rate of {100 * report.config.detection.fdr_q:g}% per"
        " check, which adds up over checks. That is measured, not proven."
    )
    return [
        f"The verdict is that of {report.check.inference} mode.",
        fixed,
        anytime,
        "A critical canary's rule is outside both. No alert is not proof of no change: it can be"
        " too small, too recent, or on inputs that no canary covers. Config changes are shown for"
        " their timing, not as causes.",
    ]


def _epochs(report: Report) -> list[str]:
    if not report.epochs:
        return ["Anytime mode has made no bets."]
    current, model = report.epochs[-1], report.config.anytime.rate_model
    after = wording.name(current.after)
    lines = [f"Epoch {current.number} bets on the cycles after {after}, with the {model} model."]
    if report.period.cycles[-1].id == current.after:
        lines[0] += " It has none yet, so any bets below are of earlier epochs."
    begun = [e for e in report.epochs if e.number and e.after in report.period.index]
    lines += [
        f"NEW EPOCH {e.number} after cycle {wording.name(e.after)}: {shortened(e.cause, 300)}."
        for e in begun[-_MOST_EPOCHS:]
    ]
    if len(begun) > _MOST_EPOCHS:
        lines.append(f"The period has {counted(len(begun) - _MOST_EPOCHS, 'earlier epoch')} too.")
    return lines
