"""What a report says first, and what it covers. The words are an owner's, not a statistician's."""

from collections import Counter
from dataclasses import replace

from dedrift.render import terminal, wording
from dedrift.report.parts import names
from dedrift.report.result import Report
from dedrift.report.timeline import announced, events
from dedrift.text import counted, listed

_FEW_CYCLES = 3
_TALLIED = {  # by kind of event
    "outage": "outage",
    "blip": "blip",
    "change": "unpaged change",
    "gap": "data gap",
    "config": "config change",
}


def headline(report: Report) -> str:
    check = report.check
    if check.verdict == "drift":
        return "DRIFT: the agent's behaviour has changed."
    if check.verdict == "inconclusive":
        return "INCONCLUSIVE: dedrift cannot tell whether the agent is fine."
    if known := [incident.id for incident in check.incidents if incident.state == "acknowledged"]:
        return f"OK apart from {listed(known)}: acknowledged, but not yet over."
    return "OK: the agent looks fine."


def scope(report: Report) -> str:
    cycles = report.period.cycles
    if not cycles:
        return "no cycles yet."
    ends = dict.fromkeys(wording.moment(cycle.id, cycle.ts) for cycle in (cycles[0], cycles[-1]))
    text = f"{' to '.join(ends)}: {counted(len(cycles), 'cycle')}. {_usage(report)}"
    if cycles[-1].ts is None:
        text += " Without time stamps, the period goes by when cycles were stored."
    return text


def _usage(report: Report) -> str:
    usage = report.usage
    calls = counted(usage.calls, "call")
    if usage.retested:
        calls += f" ({usage.retested:,} in retests)"
    ways = (usage.tokens_in, "input"), (usage.tokens_out, "output")
    tokens = [counted(round(number), f"{way} token") for number, way in ways if number]
    if not tokens:
        return f"Used: {calls}, with no count of tokens."
    uncounted = f" {usage.uncounted:,} gave no count of tokens." if usage.uncounted else ""
    return f"Used: {', '.join([calls, *tokens])}.{uncounted}"


def verdict_notes(report: Report) -> list[str]:
    check, cycles = report.check, report.period.cycles
    notes = list(map(str, check.reasons))
    if not cycles:
        return notes
    if lasting := [f for blip in report.blips.values() for f in blip if f.seen == cycles[-1].id]:
        change = wording.changes(lasting, plain=True)[0]
        notes.append(f"The newest cycle is unusual, and may be a blip: {change}.")
    notes += [f"Notice: {notice.text}." for notice in check.notices]
    notes += [
        f"The release {wording.name(release.name)} begins with the next cycle. {announced(release)}"
        for release in report.releases
        if not release.cycle
    ]
    notes.append(f"In this period: {_tally(report)}.")
    if report.grants and check.inference == "fixed":
        notes.append("This verdict tests the newest cycles. `--inference anytime` weighs them all.")
    if report.period.before and len(cycles) < _FEW_CYCLES:
        notes.append("The period holds little of the history. A longer `--since` has more.")
    return notes


def _tally(report: Report) -> str:
    states = Counter(f"{incident.state} incident" for incident in report.incidents)
    kinds = Counter(_TALLIED[kind] for _, kind, _ in events(report) if kind in _TALLIED)
    kinds["release"] = sum(bool(release.cycle) for release in report.releases)
    told = [counted(number, noun) for noun, number in (states + kinds).items()]
    return ", ".join(told if states else ["no incident on record", *told])


def coverage(report: Report) -> list[str]:
    if not report.grants:
        return ["There is no baseline, so nothing is watched but critical canaries."]
    golden, *later = report.grants
    amended = f", with {counted(len(later), 'amendment')}" if later else ""
    size = counted(len(golden.cycles), "golden cycle")
    lines = [f"Baseline: {size} ({names(golden.cycles)}){amended}."]
    if found := report.check.coverage:
        present = found.canaries - len(found.missing)
        lines.append(f"The newest cycle ran {present:,} of {counted(found.canaries, 'canary')}.")
        lines += terminal.coverage_notes(replace(found, lost=(), unwatched=()))
        if found.lost:
            lines.append(
                f"Missing from the newest cycle: {listed(map(wording.label, found.lost))}."
            )
        if found.unwatched:
            measures = listed(map(wording.label, found.unwatched))
            lines.append(f"Not in the baseline, and so not watched: {measures}.")
    if ignored := report.config.signatures.ignore:
        lines.append(f"Ignored by the config: {names(ignored)}.")
    return lines
