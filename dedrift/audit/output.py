"""An audit on one screen, and as JSON."""

from collections.abc import Iterator
from dataclasses import asdict

from dedrift.audit.command import Audit
from dedrift.audit.problems import ADVICE
from dedrift.render.documents import SCHEMA, Document
from dedrift.text import counted, listed, shortened

_PROBLEM_LINES = 10  # for canaries, shared between the problems
_LONGEST_ID, _WIDTH = 40, 100


def document(audit: Audit) -> Document:
    return {"schema": SCHEMA, **asdict(audit), "advice": ADVICE}


def lines(audit: Audit) -> list[str]:
    poor = sum(bool(canary.problems) for canary in audit.canaries)
    verdict = f"{poor:,} {'needs' if poor == 1 else 'need'} work" if poor else "none needs work"
    size = counted(len(audit.canaries), "canary"), counted(audit.answers, "stored answer")
    return [f"Read {size[1]} of {size[0]}: {verdict}.", *_problems(audit), "", *_faults(audit)]


def _problems(audit: Audit) -> Iterator[str]:
    found: dict[str, dict[str, str]] = {problem: {} for problem in ADVICE}
    for canary in audit.canaries:
        for problem, why in zip(canary.problems, canary.why, strict=True):
            found[problem][canary.id] = why
    found = {problem: canaries for problem, canaries in found.items() if canaries}
    if found:
        yield ""
    for problem, canaries in found.items():
        yield f"{len(canaries):,} {problem}. {ADVICE[problem]}"
        room = _PROBLEM_LINES // len(found)
        told = list(canaries)[: room if len(canaries) <= room else room - 1]
        if problem == "unchecked":  # they all have the same reason
            told = []
        for name in told:
            yield shortened(f"  {shortened(name, _LONGEST_ID)}: {canaries[name]}", _WIDTH)
        if rest := [shortened(name, _LONGEST_ID) for name in canaries if name not in told]:
            lists = (f"  {listed(rest, most)}" for most in range(8, 0, -1))
            yield next(line for line in lists if len(line) <= _WIDTH)


def _faults(audit: Audit) -> Iterator[str]:
    title = "Cycles until a fault is paged"
    width = max(len(title), *(len(fault.fault) for fault in audit.faults))
    now, more = (
        f"{counted(audit.repetitions, 'repetition')} (now)",
        f"with {audit.more_repetitions}",
    )
    yield f"{title:<{width + 2}}{now:>23}{more:>12}"
    for fault in audit.faults:
        first, second = (each or "not paged" for each in (fault.cycles, fault.cycles_with_more))
        yield f"  {fault.fault:<{width}}{first:>23}{second:>12}"
    yield ""
    yield (
        f"Each was planted in your own answers, {counted(audit.quiet, 'cycle')} after the baseline,"
        f" and watched for {audit.horizon}."
    )
    missed = {fault.kind for fault in audit.faults if fault.cycles is None}
    if missed - {"slower"}:
        yield "Not paged: too few answers tell it from chance. Add cycles, repetitions or checks."
    if "slower" in missed:
        yield "A slowdown must also exceed materiality.latency_floor_ms. Lower it for a fast agent."
