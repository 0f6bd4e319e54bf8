"""The top and the bottom of a report: the verdict, coverage, and what is guaranteed."""

from collections import Counter

from dedrift.incidents.verdict import CheckResult, Verdict
from dedrift.render import terminal, wording
from dedrift.report.parts import Note
from dedrift.report.result import Report
from dedrift.text import counted, listed

_FEW_CYCLES = 3


def tone(report: Report) -> Verdict:
    """The graver verdict: a report is never all clear while either mode says drift."""
    return "drift" if report.other.verdict == "drift" else report.chosen.verdict


def headline(report: Report) -> str:
    chosen, other = report.chosen, report.other
    if other.verdict != "drift" or chosen.verdict == "drift":
        return terminal.verdict_line(chosen)
    first = "No alert" if chosen.verdict == "ok" else "Inconclusive"
    return f"{first} in {chosen.inference} mode, but {terminal.verdict_line(other)}"


def scope(report: Report) -> str:
    cycles = report.period.cycles
    if not cycles:
        return "no cycles yet."
    ends = dict.fromkeys(wording.moment(cycle.id, cycle.ts) for cycle in (cycles[0], cycles[-1]))
    size = f"{counted(len(cycles), 'cycle')}, {counted(report.availability.calls, 'call')}"
    untimed = " Without time stamps, the period goes by when cycles were stored."
    return f"{' to '.join(ends)}: {size}." + (untimed if cycles[-1].ts is None else "")


def verdict_notes(report: Report) -> list[Note]:
    notes = [Note(reason.message, reason.next_step) for reason in report.chosen.reasons]
    if report.grants:
        notes += _other_mode(report.chosen, report.other)
    if report.period.cycles:
        notes.append(Note(f"In this period: {_tally(report)}."))
    if report.period.before and len(report.period.cycles) < _FEW_CYCLES:
        notes.append(
            Note("The period holds little of the history.", "A longer `--since` has more.")
        )
    begun = [e for e in report.epochs if e.number and e.after in report.period.index]
    return notes + [Note(terminal.new_epoch(epoch)) for epoch in begun[-1:]]


def _other_mode(chosen: CheckResult, other: CheckResult) -> list[Note]:
    mode = f"{other.inference.capitalize()} mode"
    if other.verdict == chosen.verdict:
        return [Note(f"{mode} agrees.")]
    if other.verdict == "drift":
        return []  # the headline has it
    if other.verdict == "inconclusive":
        return [Note(f"{mode} is inconclusive. {other.reasons[0].message}")]
    known = [incident.id for incident in other.incidents if incident.state == "acknowledged"]
    return [
        Note(f"{mode} has no alert" + (f", with {listed(known)} acknowledged." if known else "."))
    ]


def _tally(report: Report) -> str:
    states = Counter(case.story.lead.incident.state for case in report.cases)
    counts = [(number, f"{state} incident") for state, number in states.items()]
    counts += [
        (len(report.availability.outages), "outage"),
        (len(report.period.silences()), "data gap"),
        (len({event.cycle for event in report.config_events}), "config change"),
    ]
    told = [counted(number, noun) for number, noun in counts if number]
    return ", ".join(told if states else ["no incident on record", *told])


def coverage(report: Report) -> list[Note]:
    if not report.grants:
        return [Note("There is no baseline, so nothing is watched but critical canaries.")]
    golden, *later = report.grants
    cycles = listed(map(wording.name, golden.cycles))
    amended = f", amended {counted(len(later), 'time')}" if later else ""
    lines = [f"Baseline: {counted(len(golden.cycles), 'golden cycle')} ({cycles}){amended}."]
    if found := report.chosen.coverage:
        present = found.canaries - len(found.missing)
        lines.append(
            f"The newest cycle ran {present:,} of its {counted(found.canaries, 'canary')}."
        )
        lines += terminal.coverage_notes(found)
    if ignored := report.config.signatures.ignore:
        lines.append(f"Ignored by the config: {listed(map(wording.name, ignored))}.")
    return [Note(line) for line in lines]


def guarantee(report: Report) -> list[Note]:
    settings = report.config.anytime
    anytime = "Anytime mode. " + wording.guarantee("anytime", settings.alpha)
    anytime += (
        " Each epoch gets half the budget of the one before, so that it holds for all together."
        if settings.epoch_allocation == "geometric"
        else " Each new epoch spends a new budget."
    )
    if settings.rate_model == "twosample":
        anytime += " For the twosample model this is measured, not proven."
    fixed = "Fixed mode. " + wording.guarantee("fixed", report.config.detection.fdr_q)
    lines = [
        *((fixed, anytime) if report.chosen.inference == "fixed" else (anytime, fixed)),
        "Each bound is for its own mode, and assumes that an unchanged agent varies between cycles"
        " no more than the settings allow for. A critical canary's rule is outside both.",
        "No alert is not proof of no change: a change can be too small, too recent, or on inputs"
        " that no canary covers. Config changes are shown for their timing, not as causes.",
    ]
    return [Note(line) for line in lines]
