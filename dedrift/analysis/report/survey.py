"""One pass over a period's frames, so that each is loaded once and none is kept."""

from collections.abc import Sequence

from dedrift.analysis.baseline import Baseline
from dedrift.analysis.history import History
from dedrift.analysis.reference import Reference
from dedrift.analysis.report.period import Period
from dedrift.analysis.report.roster import Roster
from dedrift.analysis.report.trends import NO_TRENDS, TrendReader, Trends
from dedrift.model.config import Config
from dedrift.model.finding import Finding
from dedrift.model.progress import Progress


def survey(
    period: Period,
    history: History,
    reference: Reference | None,
    findings: Sequence[Finding],
    config: Config,
    progress: Progress,
) -> tuple[Trends, Roster]:
    """`reference` has reached the newest cycle. Each finding gets a series for its own scope."""
    roster = Roster()
    if not period.cycles:
        return NO_TRENDS, roster
    final = reference.baseline if reference else _stand_in(period, history, config)
    reader = TrendReader(final, findings, config.materiality)
    past = reference and Reference(reference.grants, history, config.signatures.ignore)
    for number, cycle in enumerate(period.cycles):
        if past:
            past.reach(cycle)
        baseline, frame = past.baseline if past else final, history.frame(cycle)
        tested_against = baseline if past and past.follows_baseline(cycle) else None
        if number == 0:
            roster.recall(map(history.frame, period.before), tested_against)
        roster.read(cycle, frame, tested_against)
        reader.read(baseline, baseline.table(cycle.id, frame))
        progress(number + 1, len(period.cycles))
    return reader.trends(golden=reference is not None), roster


def _stand_in(period: Period, history: History, config: Config) -> Baseline:
    """Without a baseline, the fullest cycle names the canaries. Distances would mean nothing."""
    fullest = max(reversed(period.cycles), key=lambda cycle: cycle.calls - cycle.failed)
    ignore = [*config.signatures.ignore, "semantic", "tool_sequence"]
    return Baseline.of({fullest.id: history.frame(fullest)}, ignore)
