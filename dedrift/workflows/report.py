"""`report`: both modes evaluated in memory, and the period around them. It stores nothing."""

from itertools import islice
from pathlib import Path

from dedrift.config import Inference
from dedrift.errors import DedriftError
from dedrift.incidents.coverage import USUAL_GAP_CYCLES
from dedrift.progress import Progress, silent
from dedrift.render.wording import telling_first
from dedrift.report import Format
from dedrift.report.availability import availability_of
from dedrift.report.examples import Examples
from dedrift.report.incidents import MOST_DETAILED
from dedrift.report.period import Period
from dedrift.report.result import Case, Report, trajectories_of
from dedrift.report.stories import Story, accounts_of, stories_of
from dedrift.report.survey import survey
from dedrift.times import parse_duration
from dedrift.workflows.files import write_atomically
from dedrift.workflows.session import Session
from dedrift.workflows.workspace import Workspace, open_workspace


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
    sessions = Session(workspace, "fixed"), Session(workspace, "anytime")
    fixed, anytime = (session.evaluate(progress) for session in sessions)
    reference, watch = sessions[1].reference, sessions[1].anytime
    evaluated = (*fixed.incidents, *anytime.incidents)
    accounts = accounts_of(store.incidents.all(), evaluated, store.incidents.actions(), workspace)
    stories = stories_of(accounts, mode, period.cycles[0].position) if period.cycles else []
    cases = [_case(workspace, story, n < MOST_DETAILED) for n, story in enumerate(stories)]
    findings = [case.finding for case in cases[:MOST_DETAILED]]
    trends, roster = survey(period, workspace, reference, findings, config, progress)
    unsaved = {bet.cycle.id: bet for bet in watch.bets} if watch else {}
    return Report(
        config=config,
        chosen=fixed if mode == "fixed" else anytime,
        other=anytime if mode == "fixed" else fixed,
        period=period,
        cases=tuple(cases),
        config_events=period.config_events(),
        grants=tuple(reference.grants) if reference else (),
        replaced=tuple(store.baselines.earlier()),
        epochs=(*store.epochs.all(), *(watch.opened if watch else ())),
        roster=roster,
        availability=availability_of(period, store.records.of, trends, stories),
        trends=trends,
        wealth=trajectories_of([unsaved.get(c.id) or store.epochs.bet(c) for c in period.cycles]),
    )


def _case(workspace: Workspace, story: Story, detailed: bool) -> Case:
    marks = telling_first(story.lead.incident.telling)
    examples = Examples(workspace, workspace.store.records.of, workspace.reference)
    affected = examples.of(marks) if detailed else ()
    return Case(story, marks[0].finding, affected)
