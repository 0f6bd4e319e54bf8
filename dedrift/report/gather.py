"""`report`: both modes evaluated in memory, and the period around them. It stores nothing."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from dedrift.baseline.finding import Finding
from dedrift.check.feed import after_restoring
from dedrift.check.session import Session, last_check
from dedrift.config import Inference
from dedrift.errors import DedriftError
from dedrift.progress import Progress, silent
from dedrift.project.arrival import FAILED_RUN
from dedrift.project.files import write_atomically
from dedrift.project.workspace import Workspace, open_workspace
from dedrift.render.wording import telling_first
from dedrift.report import Format
from dedrift.report.availability import availability_of
from dedrift.report.examples import Examples, evidence_of
from dedrift.report.incidents import MOST_DETAILED, title
from dedrift.report.period import Period
from dedrift.report.result import Case, Report, trajectories_of
from dedrift.report.stories import Story, stories_of
from dedrift.report.survey import Roster, survey
from dedrift.times import parse_duration
from dedrift.verdict.coverage import USUAL_GAP_CYCLES, failed_run
from dedrift.verdict.result import Coverage

# Anytime mode, as a second opinion, bets on no more of the cycles that no check has bet on.
_SECOND_OPINION_CYCLES = 200
_CYCLES_OF_RECORDS_KEPT = 8


def write_report(
    directory: Path,
    out: Path,
    inference: Inference | None = None,
    since: str = "7d",
    progress: Progress = silent,
) -> None:
    form: Format = "html" if out.suffix.lower() in (".html", ".htm") else "markdown"
    write_atomically(out, report_text(directory, inference, since, form, progress))


def report_text(
    directory: Path,
    inference: Inference | None = None,
    since: str = "7d",
    form: Format = "markdown",
    progress: Progress = silent,
) -> str:
    try:
        seconds = parse_duration(since)
    except ValueError as error:
        raise DedriftError(f"--since: {error}.") from error
    with open_workspace(directory) as workspace, workspace.store.reading():
        mode = inference or workspace.config.detection.inference
        report = _gather(workspace, mode, _period(workspace, seconds), progress)
    if form == "html":
        from dedrift.report.html import html

        return html(report)
    from dedrift.report.markdown import markdown

    return markdown(report)


def _period(workspace: Workspace, seconds: float) -> Period:
    """It ends at the newest cycle, not at the clock."""
    newest = workspace.store.cycles.newest()
    if newest is None:
        return Period((), ())
    start = newest.position[0] - seconds
    cycles = [cycle for cycle in workspace.since(start) if cycle.position[0] > start] or [newest]
    before = list(islice(workspace.before(cycles[0]), USUAL_GAP_CYCLES))
    return Period(tuple(cycles), tuple(reversed(before)))


def _gather(workspace: Workspace, mode: Inference, period: Period, progress: Progress) -> Report:
    store, config = workspace.store, workspace.config
    # The chosen mode goes first, and so says just what its check would.
    first = Session(workspace, mode)
    chosen = first.evaluate(progress)
    second = Session(workspace, "anytime" if mode == "fixed" else "fixed", after=first)
    other = second.evaluate(progress, _SECOND_OPINION_CYCLES)
    if first.reference is None and (told := last_check(store)) and told[1]:
        chosen = replace(chosen, reasons=tuple(told[1]))  # `monitor` knows what it is waiting for
    failure = store.load(FAILED_RUN)
    doubts = *([failed_run(*failure)] if failure else []), *after_restoring(store)
    chosen, other = (replace(one, reasons=(*one.reasons, *doubts)) for one in (chosen, other))
    reference, watch = second.reference, first.anytime or second.anytime
    stories = stories_of(
        store.incidents.all(),
        (*chosen.incidents, *other.incidents),
        store.incidents.actions(),
        workspace,
        period.cycles[0].position if period.cycles else (math.inf, 1),
    )
    cases = [_case(workspace, story, n < MOST_DETAILED) for n, story in enumerate(stories)]
    findings = [case.finding for case in cases[:MOST_DETAILED]]
    found = survey(period, workspace, reference, findings, config, progress)
    for each in (each for cycle in period.cycles for each in store.cycles.rounds(cycle)):
        if each.calls:
            found.usage.read_round(each, workspace.frame(each))
    baseline = reference.baseline if reference else None
    remarks = _remarks(chosen.coverage, found.roster)
    unsaved = {bet.cycle.id: bet for bet in watch.bets} if watch else {}
    return Report(
        config=config,
        chosen=chosen,
        other=other,
        period=period,
        cases=tuple(cases),
        config_events=period.config_events(),
        grants=tuple(reference.grants) if reference else (),
        replaced=tuple(store.baselines.earlier()),
        epochs=(*store.epochs.all(), *(watch.opened if watch else ())),
        canaries=tuple(found.rates.rows(baseline, _alerted(stories), remarks, store.records.of)),
        blips=_untold(found.blips, stories, workspace),
        roster=found.roster,
        usage=found.usage,
        availability=availability_of(period, store.records.of, found.trends, stories),
        trends=found.trends,
        wealth=trajectories_of([unsaved.get(c.id) or store.epochs.bet(c) for c in period.cycles]),
        abridged=second.skipped,
    )


def _case(workspace: Workspace, story: Story, detailed: bool) -> Case:
    findings = telling_first(story.incident.telling)
    if not detailed:
        return Case(story, findings[0], ())
    examples = Examples(workspace)
    affected = examples.of(
        findings, lambda finding: evidence_of(finding, workspace, workspace.reference())
    )
    return Case(story, findings[0], affected)


def _alerted(stories: Sequence[Story]) -> dict[str, str]:
    """By canary, its most urgent incident. One about the whole suite singles out no canary."""
    return {
        canary: title(story) if story.ids else "changed"
        for story in reversed(stories)
        if story.incident.active
        for finding in story.incident.telling
        if not finding.echo and finding.scope != "suite"
        for canary in finding.canaries
    }


def _remarks(coverage: Coverage | None, roster: Roster) -> dict[str, str]:
    remarks = dict.fromkeys(roster.never_answered, "every call failed")
    if coverage:
        remarks = dict.fromkeys(coverage.warming, "warming up") | remarks
        remarks |= dict.fromkeys(coverage.missing, "not run")
    return remarks


def _untold(
    blips: dict[str, list[Finding]], stories: Sequence[Story], workspace: Workspace
) -> dict[str, list[Finding]]:
    untold = {}
    for name, findings in blips.items():
        cycle = workspace.cycle(name)
        if own := [
            finding
            for finding in findings
            if not finding.echo and not any(story.tells_of(finding, cycle) for story in stories)
        ]:
            untold[name] = own
    return untold
