"""`report`: a check evaluated in memory, and the period before it. It stores nothing."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice, pairwise
from pathlib import Path

from dedrift.baseline.finding import Finding
from dedrift.baseline.grant import Grant, Release
from dedrift.check.feed import after_restoring
from dedrift.check.session import Session, last_check
from dedrift.config import Inference
from dedrift.errors import DedriftError
from dedrift.incidents.incident import Incident
from dedrift.incidents.release import COVERED_CYCLES
from dedrift.incidents.style import measures_style
from dedrift.progress import Progress, silent
from dedrift.project.arrival import FAILED_RUN
from dedrift.project.files import write_atomically
from dedrift.project.releases import ANNOUNCED, RELEASES
from dedrift.project.workspace import Workspace, open_workspace
from dedrift.render.wording import telling_first
from dedrift.report import Format
from dedrift.report.availability import availability_of
from dedrift.report.examples import Affected, evidence_of, examples_of
from dedrift.report.incidents import MOST_DETAILED, ids, lead
from dedrift.report.on_record import explains, incidents_in
from dedrift.report.period import Period
from dedrift.report.result import Report
from dedrift.report.survey import Roster, survey
from dedrift.times import parse_duration
from dedrift.verdict.coverage import USUAL_GAP_CYCLES, failed_run
from dedrift.verdict.result import CheckResult, Coverage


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
        period = _period(workspace, seconds)
        report = _gather(workspace, inference or _usual_mode(workspace, period), period, progress)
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
    shown = {cycle.id for cycle in (*before, *cycles)}
    neighbours = pairwise(workspace.store.cycles.finished())
    after_pruning = frozenset(later.id for earlier, later in neighbours if earlier.id not in shown)
    return Period(tuple(cycles), tuple(reversed(before)), after_pruning)


def _usual_mode(workspace: Workspace, period: Period) -> Inference:
    """Cron may run anytime checks with no word in the config, and a person a fixed one between."""
    last = last_check(workspace.store)
    if (last and last[0] == "anytime") or any(map(workspace.store.epochs.bet, period.cycles)):
        return "anytime"
    return workspace.config.detection.inference


def _gather(workspace: Workspace, mode: Inference, period: Period, progress: Progress) -> Report:
    store, session = workspace.store, Session(workspace, mode)
    check = _with_doubts(session.evaluate(progress), session)
    reference, watch = session.reference, session.anytime
    stored = store.incidents.all()
    incidents = incidents_in(period, [*stored, *check.incidents], workspace)
    detailed = incidents[:MOST_DETAILED]
    found = survey(period, workspace, reference, list(map(lead, detailed)), progress)
    releases = [release for release in store.load(RELEASES) if release.cycle in period.index]
    baseline, grants = (reference.baseline, reference.grants) if reference else (None, [])
    planned = _planned_cycles(period, releases, grants)
    alerted, remarks = _alerted(incidents, stored), _remarks(check.coverage, found.roster)
    unsaved = {bet.cycle.id: bet for bet in watch.bets} if watch else {}
    return Report(
        config=workspace.config,
        check=check,
        period=period,
        incidents=incidents,
        stored=stored,
        affected={incident.number: _affected(workspace, incident) for incident in detailed},
        actions=store.incidents.actions(),
        releases=[*releases, *filter(None, [store.load(ANNOUNCED)])],
        grants=grants,
        replaced=store.baselines.earlier(),
        canaries=found.rates.rows(baseline, alerted, remarks, workspace),
        blips=_blips(found.trends.unusual, incidents, planned, workspace),
        roster=found.roster,
        usage=found.usage,
        availability=availability_of(period, workspace, found.trends, incidents),
        trends=found.trends,
        epochs=[*store.epochs.all(), *(watch.opened if watch else ())],
        bets=[unsaved.get(cycle.id) or store.epochs.bet(cycle) for cycle in period.cycles],
    )


def _with_doubts(check: CheckResult, session: Session) -> CheckResult:
    """Add what a check knows besides the cycles, but for the time of day."""
    store, reasons = session.store, list(check.reasons)
    if session.reference is None and (last := last_check(store)) and last[1]:
        reasons = list(last[1])  # `monitor` knows what it is waiting for
    if failure := store.load(FAILED_RUN):
        reasons.append(failed_run(*failure))
    return replace(check, reasons=(*reasons, *after_restoring(store)))


def _affected(workspace: Workspace, incident: Incident) -> tuple[Affected, ...]:
    return examples_of(
        telling_first(incident.telling),
        lambda finding: evidence_of(finding, workspace, workspace.reference()),
        workspace,
    )


def _alerted(incidents: Sequence[Incident], stored: Sequence[Incident]) -> dict[str, str]:
    """By canary, its most urgent incident. One about the whole suite singles out no canary."""
    alerted: dict[str, str] = {}
    for incident in (each for each in reversed(incidents) if each.active):
        narrow = (f for f in incident.telling if not f.echo and f.scope != "suite")
        canaries = (name for finding in narrow for name in finding.canaries)
        alerted |= dict.fromkeys(canaries, ids(incident, stored) or "changed")
    return alerted


def _remarks(coverage: Coverage | None, roster: Roster) -> dict[str, str]:
    remarks = dict.fromkeys(roster.never_answered, "every call failed")
    if coverage:
        remarks = dict.fromkeys(coverage.warming, "warming up") | remarks
        remarks |= dict.fromkeys(coverage.missing, "not run")
    return remarks


def _planned_cycles(
    period: Period, releases: Sequence[Release], grants: Sequence[Grant]
) -> set[str]:
    """Those in which a release may change the style, and those that one made golden."""
    starts = (period.index[release.cycle] for release in releases if not release.undone)
    covered = {cycle.id for n in starts for cycle in period.cycles[n : n + COVERED_CYCLES]}
    return covered.union(*(grant.cycles for grant in grants if grant.release))


def _blips(
    unusual: Sequence[Finding], incidents: Sequence[Incident], planned: set[str], history: Workspace
) -> dict[str, list[Finding]]:
    blips: dict[str, list[Finding]] = {}
    for finding in unusual:
        meant = finding.onset in planned and measures_style(finding.signature)
        if not meant and not any(explains(incident, finding, history) for incident in incidents):
            blips.setdefault(finding.onset, []).append(finding)
    return blips
