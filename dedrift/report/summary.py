"""What a report says first, and what it covers. The words are an owner's, not a statistician's."""

from collections import Counter

from dedrift.render import terminal, wording
from dedrift.report.parts import Note
from dedrift.report.result import Report
from dedrift.text import counted, listed
from dedrift.verdict.result import CheckResult, Verdict

_FEW_CYCLES = 3


def tone(report: Report) -> Verdict:
    """The graver verdict: a report is never all clear while either mode says drift."""
    return "drift" if report.other.verdict == "drift" else report.chosen.verdict


def headline(report: Report) -> str:
    chosen, other = report.chosen, report.other
    if chosen.verdict == "drift":
        return "DRIFT: the agent's behaviour has changed."
    if other.verdict == "drift":
        first = "No alert" if chosen.verdict == "ok" else "Inconclusive"
        return (
            f"{first} in {chosen.inference} mode, but DRIFT in {other.inference} mode:"
            " the agent's behaviour has changed."
        )
    if chosen.verdict == "inconclusive":
        return "INCONCLUSIVE: dedrift cannot tell whether the agent is fine."
    known = {i.id: i for i in (*chosen.incidents, *other.incidents) if i.state == "acknowledged"}
    if known:
        return f"OK apart from {listed(known)}: acknowledged, but not yet over."
    return "OK: the agent looks fine."


def scope(report: Report) -> str:
    cycles = report.period.cycles
    if not cycles:
        return "no cycles yet."
    ends = dict.fromkeys(wording.moment(cycle.id, cycle.ts) for cycle in (cycles[0], cycles[-1]))
    untimed = " Without time stamps, the period goes by when cycles were stored."
    size = counted(len(cycles), "cycle")
    return f"{' to '.join(ends)}: {size}. {_usage(report)}" + (
        untimed if cycles[-1].ts is None else ""
    )


def _usage(report: Report) -> str:
    usage = report.usage
    calls = report.availability.calls + usage.extra
    made = counted(calls, "call") + f" ({usage.extra:,} in extra rounds)" * bool(usage.extra)
    if not usage.calls:
        return f"Used: {made}, with no count of tokens."
    ways = (usage.tokens_in, "input"), (usage.tokens_out, "output")
    used = [made, *(counted(round(n), f"{way} token") for n, way in ways if n)]
    silent = calls - report.availability.failed - usage.extra_failed - usage.calls
    return f"Used: {', '.join(used)}." + f" {silent:,} gave no count of tokens." * (silent > 0)


def verdict_notes(report: Report) -> list[Note]:
    chosen, cycles = report.chosen, report.period.cycles
    notes = [Note(reason.message, reason.next_step) for reason in chosen.reasons]
    if not cycles:
        return notes
    if odd := report.blips.get(cycles[-1].id):
        change = wording.changes(odd, plain=True)[0]
        notes.append(Note(f"The newest cycle is odd, and may be a blip: {change}."))
    notices = {notice.text: notice for notice in (*chosen.notices, *report.other.notices)}
    notes += [Note(f"Notice: {text}.") for text in notices]
    notes.append(Note(f"In this period: {_tally(report)}."))
    if report.grants and (second := _other_mode(chosen, report.other)):
        notes.append(Note(f"This is {chosen.inference} mode's verdict. {second}"))
    if report.period.before and len(cycles) < _FEW_CYCLES:
        notes.append(
            Note("The period holds little of the history.", "A longer `--since` has more.")
        )
    return notes


def _other_mode(chosen: CheckResult, other: CheckResult) -> str:
    mode = f"{other.inference.capitalize()} mode"
    if chosen.verdict == "drift":
        modes = {finding.inference for i in other.incidents if i.active for finding in i.standing}
        if modes.isdisjoint((other.inference, None)):
            return f"{mode} has no alert of its own."
    if other.verdict == chosen.verdict:
        return f"{mode} agrees."
    if other.verdict == "drift":
        return ""  # the headline has it
    if other.verdict == "inconclusive":
        return f"{mode} is inconclusive. {other.reasons[0].message}"
    return f"{mode} has no alert."


def _tally(report: Report) -> str:
    states = Counter(case.story.incident.state for case in report.cases)
    counts = [(number, f"{state} incident") for state, number in states.items()]
    counts += [
        (len(report.availability.outages), "outage"),
        (len(report.blips), "odd cycle"),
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
