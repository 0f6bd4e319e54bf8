"""A canary whose calls all fail. An engine may need a dozen calls to be sure of that."""

from collections.abc import Iterator
from itertools import islice, takewhile

from dedrift.baseline.finding import Finding
from dedrift.baseline.golden import unanswered
from dedrift.baseline.reference import Reference, latest
from dedrift.baseline.screen import Calls, total
from dedrift.records.cycle import Cycle
from dedrift.verdict.blindness import LATELY, critical_canaries

_REVIEWED_CYCLES = 48
_CHANCE = 1e-4  # that any canary would fail so often running, at the usual rate of errors


def dead_canaries(reference: Reference, cycle: Cycle) -> Iterator[Finding]:
    """For three cycles running or, if it is critical, for two calls."""
    if not cycle.failed or cycle.outage:
        return
    baseline, layout = reference.baseline, reference.baseline.layout
    failed = list(filter(baseline.knows, unanswered(reference.history.frame(cycle))))
    critical = critical_canaries(reference, cycle) if failed else set()
    for info in failed:
        place, urgent = layout.canaries.index(info.id), info.id in critical
        run = _failing_run(reference, place, cycle)
        calls = sum(_calls(reference, place, each).made for each in run)
        if calls < 2 or (len(run) < LATELY and not urgent):
            continue
        golden = float(baseline.levels.means[place, layout.signatures.index("had_error")])
        usual = max(golden, _usual_rate(reference, place, run))
        if len(critical if urgent else layout.canaries) * usual**calls < _CHANCE:
            change = golden, 1.0, run[-1].id
            yield Finding("had_error", "canary", info.family, info.id, "up", *change)


def _calls(reference: Reference, canary: int, cycle: Cycle) -> Calls:
    table = reference.table(cycle)
    errors = reference.baseline.layout.values_of(table, "had_error")[table.canary == canary]
    return Calls(len(errors), int((errors == 1).sum()))


def _failing_run(reference: Reference, canary: int, cycle: Cycle) -> list[Cycle]:
    def all_failed(each: Cycle) -> bool:
        made, failed = _calls(reference, canary, each)
        return failed == made > 0

    return list(takewhile(all_failed, latest(reference.history, cycle, _REVIEWED_CYCLES)))


def _usual_rate(reference: Reference, canary: int, run: list[Cycle]) -> float:
    """The highest of three: its own before the run, and the other calls' before and during it."""
    lately = islice(reference.history.before(run[-1]), _REVIEWED_CYCLES)
    before = [each for each in lately if not each.outage]
    made, failed = total(_calls(reference, canary, each) for each in before)
    own = (failed + 1) / (made + 1) if failed else 0.0
    return max(own, *(_rate_of_others(reference, canary, cycles) for cycles in (before, run)))


def _rate_of_others(reference: Reference, canary: int, cycles: list[Cycle]) -> float:
    own = total(_calls(reference, canary, each) for each in cycles)
    every = total(Calls(each.calls, each.failed) for each in cycles)
    return (every.failed - own.failed) / max(every.made - own.made, 1)
