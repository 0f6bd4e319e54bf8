"""The closing section, for whoever checks the statistics: guarantees, epochs, wealth and ids."""

from dedrift.engines.anytime import Wealth
from dedrift.render import wording
from dedrift.report.incidents import MOST_DETAILED, title
from dedrift.report.parts import Note
from dedrift.report.result import Report
from dedrift.text import counted, listed, shortened

READING_WEALTH = (
    "Log-wealth is anytime mode's evidence of a change; each signature shows its process nearest"
    " to the threshold. Below 0 the bets lost, which is no proof of stability. Alerts are decided"
    " over all processes together, so a threshold alone neither raises nor rules out one."
)
_MOST_EPOCHS = 3
_MOST_IDS = 12


def guarantee(report: Report) -> list[Note]:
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
    lines = [
        *((fixed, anytime) if report.chosen.inference == "fixed" else (anytime, fixed)),
        "A critical canary's rule is outside both. No alert is not proof of no change: it can be"
        " too small, too recent, or on inputs that no canary covers. Config changes are shown for"
        " their timing, not as causes.",
    ]
    return [Note(line) for line in lines]


def notes(report: Report) -> list[Note]:
    lines = [_standing(report)]
    begun = [e for e in report.epochs if e.number and e.after in report.period.index]
    lines += [
        f"NEW EPOCH {e.number} after cycle {wording.name(e.after)}: {shortened(e.cause, 300)}."
        for e in begun[-_MOST_EPOCHS:]
    ]
    if len(begun) > _MOST_EPOCHS:
        lines.append(f"The period has {counted(len(begun) - _MOST_EPOCHS, 'earlier epoch')} too.")
    ids = [
        f"{title(case.story)}: {listed(map(wording.name, signatures), _MOST_IDS)}"
        for case in report.cases[:MOST_DETAILED]
        for signatures in [sorted({m.signature for m in case.story.incident.telling})]
    ]
    if ids:
        lines.append(f"Signatures, as the config and JSON name them. {'; '.join(ids)}.")
    return [Note(line) for line in lines]


def process(wealth: Wealth) -> str:
    """`12.9 against 10.2 on refund-1 (billing)`."""
    where = wording.place(wealth.family, wealth.canary)
    return f"{wealth.log_wealth:,.1f} against {wealth.log_threshold:.1f} {where}"


def _standing(report: Report) -> str:
    """Where anytime mode stands."""
    if not report.epochs:
        return "Anytime mode makes no bets without a baseline."
    current, settings = report.epochs[-1], report.config.anytime
    text = f"Epoch {current.number} bets on the cycles after {wording.name(current.after)}"
    text += f", with the {settings.rate_model} model."
    if report.period.cycles[-1].id == current.after:
        text += " It has none yet" + (
            ": these bets are of earlier epochs." if report.wealth else "."
        )
    if report.abridged:
        text += " No anytime check has run for long, so this report bet on recent cycles alone."
    return text
