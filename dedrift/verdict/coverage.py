"""Whether a cycle says enough for an "ok"."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise
from statistics import median

import numpy as np

from dedrift.baseline.golden import Baseline
from dedrift.baseline.reference import Reference
from dedrift.records.cycle import Cycle
from dedrift.signatures.frame import Frame
from dedrift.signatures.registry import METRIC, is_relative
from dedrift.stats.arrays import Floats
from dedrift.text import listed
from dedrift.times import parse_duration, spell_duration, spell_time
from dedrift.verdict.result import Coverage, Reason

STALE_GAPS = 3
STALE_FLOOR_SECONDS = 3600
USUAL_GAP_CYCLES = 24
CADENCE_CYCLES = 200  # that are read for them. So many in one burst are a schedule after all.
_BURST_SECONDS = 300  # cycles closer than this were run back to back
_DAY = 24 * 3600
_DAILY_SECONDS = 26 * 3600  # is allowed while no schedule shows
_ALWAYS = 0.9

_FEED = "Run `dedrift canary run`, or import a new cycle with `dedrift log`."
_JOIN = "They join the baseline after three cycles."
_MISDATED = "If one is misdated, `dedrift export`, correct its `ts`, and import into a new project."
NO_BASELINE = Reason(
    "no_baseline", "There is no baseline.", "Run `dedrift baseline set --first 3`."
)
NO_CYCLE = Reason("no_cycle", "There is no cycle after the baseline.", _FEED)
NO_BET = Reason(
    "no_cycle",
    "The settings or the baseline changed, and no cycle has run since.",
    _FEED,
)
THIN_BASELINE = Reason(
    "no_baseline",
    "Each canary has one golden answer, from which anytime mode cannot learn how answers vary.",
    "Use fixed mode, or run `dedrift baseline set --first 3`.",
)


def coverage_of(
    baseline: Baseline, frame: Frame, warming: dict[str, int], ignore: Collection[str]
) -> Coverage:
    present = {info.id for info in frame.canaries}
    watched, lacking = baseline.layout.signatures, unscored(baseline, frame).items()
    thinned = {name for name, (missing, answers) in lacking if 2 * missing.sum() > answers.sum()}
    return Coverage(
        canaries=len(baseline.canaries),
        missing=tuple(name for name in baseline.canaries if name not in present),
        warming=warming,
        lost=tuple(
            name
            for name in watched
            if name in thinned or not (is_relative(name) or name in frame.names)
        ),
        unwatched=tuple(name for name in frame.names if name not in watched and name not in ignore),
    )


def without_departed(coverage: Coverage, reference: Reference, cycle: Cycle) -> Coverage:
    """Not expected are canaries that the suite has lost, or that joined and had left again."""
    if not coverage.missing:
        return coverage
    first, *later = reference.in_force()
    joins, history = [grant for grant in later if grant.kind == "join"], reference.history
    expected = set(coverage.missing)
    if joins:
        frames = (history.frame(history.cycle(grant.cycles[-1])) for grant in (first, joins[-1]))
        expected &= {info.id for frame in frames for info in frame.canaries}
    if history.suite().keys() >= {info.id for info in history.frame(cycle).canaries}:
        expected &= history.suite().keys()
    missing = tuple(name for name in coverage.missing if name in expected)
    departed = len(coverage.missing) - len(missing)
    return replace(coverage, canaries=coverage.canaries - departed, missing=missing)


def doubts(baseline: Baseline, cycle: Cycle, coverage: Coverage) -> list[Reason]:
    if cycle.outage:
        message = f"{cycle.failed:,} of the {cycle.calls:,} calls in cycle {cycle.id} failed."
        return [Reason("outage", message, "See the causes in `dedrift report`, and fix the agent.")]
    if not coverage.canaries:
        return [Reason("warming", f"Every canary of cycle {cycle.id} is new.", _JOIN)]
    edited = [name for name in coverage.warming if name in baseline.canaries]
    absent = [*coverage.missing, *edited]
    if len(absent) * 2 > coverage.canaries:
        message = (
            f"{len(absent):,} of the baseline's {coverage.canaries:,} canaries are missing from"
            f" cycle {cycle.id}{', or edited and warming up' if edited else ''}: {listed(absent)}."
        )
        step = "Run the whole suite, or `dedrift baseline set` again if it has been replaced."
        if len(coverage.missing) * 2 <= coverage.canaries:
            return [Reason("warming", message, _JOIN)]
        return [Reason("missing", message, step)]
    answers = [s for s in baseline.layout.signatures if not is_relative(s) and s != "had_error"]
    if len(coverage.lost) * 2 > len(answers):
        message = f"Most measures are missing from cycle {cycle.id}: {listed(coverage.lost)}."
        return [Reason("missing", message, "Check the log's columns, and the --map options.")]
    scores = [name for name in coverage.lost if name in _constant_scores(baseline)]
    return [scores_missing(cycle, scores)] if scores else []


def scores_missing(cycle: Cycle, scores: Sequence[str], canaries: Sequence[str] = ()) -> Reason:
    where = f"the answers of {listed(canaries)}" if canaries else "most answers"
    message = (
        f"A score that the golden answers always had is missing from {where} in cycle {cycle.id}:"
        f" {listed(scores)}."
    )
    step = "Check the judge or the log. If it is no longer wanted, add it to signatures.ignore."
    return Reason("missing", message, step)


@lru_cache(1)
def _constant_scores(baseline: Baseline) -> dict[str, set[str]]:
    """The verdicts and metrics that golden answers hardly ever lack, each with its canaries."""
    layout, found = baseline.layout, {}
    for column, name in enumerate(layout.signatures):
        if name != "passed" and not name.startswith(METRIC):
            continue
        watched, errors = baseline.levels.watched[:, column], layout.signatures.index("had_error")
        scored = []
        for table in baseline.golden.tables:
            granted = np.array([table.cycle in grant.cycles for grant in baseline.grants])
            golden = (watched & granted[baseline.owner[:, column]])[table.canary]
            scored.append(~np.isnan(table.values[golden & (table.values[:, errors] != 1), column]))
        if (every := np.concatenate(scored)).sum() >= _ALWAYS * len(every) > 0:
            found[name] = {layout.canaries[index] for index in np.flatnonzero(watched)}
    return found


def unscored(baseline: Baseline, frame: Frame) -> dict[str, tuple[Floats, Floats]]:
    """For each constant score that is lacking, per canary: the answers without it, and all."""
    found, answered = {}, frame.column("had_error") != 1
    for name, canaries in _constant_scores(baseline).items():
        if (lacking := np.isnan(frame.column(name)) & answered).any():
            due = np.array(
                [info.id in canaries and baseline.knows(info) for info in frame.canaries]
            )
            missing, answers = (np.bincount(frame.canary, n, len(due)) for n in (lacking, answered))
            found[name] = 1.0 * missing * due, 1.0 * answers * due
    return found


def failed_run(cause: str, at: float, trial: bool) -> Reason:
    message = f"The run of {spell_time(at)} failed, and left no cycle: {cause.rstrip('.')}."
    return Reason(
        "passing" if trial else "run_failed", message, "Fix that, and run the canaries again."
    )


def allowed_silence(gaps: Sequence[float], *, stalled: bool = True) -> float:
    """The seconds after which a feed with these gaps between its cycles, oldest first, is stale.

    The schedule may have changed with the last gap, unless a check found that to be `stalled`.
    """
    apart = [gap for gap in gaps if gap >= _BURST_SECONDS][-USUAL_GAP_CYCLES:]
    if not apart:
        return STALE_FLOOR_SECONDS if len(gaps) + 1 >= CADENCE_CYCLES else _DAILY_SECONDS
    usual = max(median(apart), min(apart[-2:] if stalled else apart[-1:]))
    return max(STALE_GAPS * usual, STALE_FLOOR_SECONDS)


def _is_usual_pause(times: Sequence[float], idle: float, allowed: float) -> bool:
    """The feed stopped at this time, for as long, on the last two days or a week ago."""

    def paused(days: int) -> bool:
        end = max(times, default=0) - days * _DAY
        before = sum(end - allowed < time <= end + allowed / 6 for time in times)
        after = sum(end + allowed / 6 < time <= end + idle for time in times)
        return idle < days * _DAY and before >= 2 > after

    return (paused(1) and paused(2)) or paused(7)


def staleness(recent: Sequence[Cycle], idle: float, setting: str, stalled_at: str) -> list[Reason]:
    """`idle` is the seconds since a newest cycle came. `recent`, newest first, set the usual gap.

    `stalled_at` is the cycle after which the feed was last found stale.
    """
    if setting == "off":
        return []
    if setting == "auto":
        times = [cycle.position[0] for cycle in recent]
        gaps = [later - earlier for later, earlier in pairwise(times)][::-1]
        allowed = allowed_silence(gaps)
        resumed = gaps and _is_usual_pause(times[1:], gaps[-1], allowed)
        if not (resumed or any(cycle.id == stalled_at for cycle in recent)):
            allowed = allowed_silence(gaps, stalled=False)
        if idle > allowed and _is_usual_pause(times, idle, allowed):
            return []
    else:
        allowed = parse_duration(setting)
    if idle <= allowed:
        return []
    message = f"The feed is stale: nothing has been stored for {spell_duration(idle)}."
    return [Reason("stale", message, "Check the job that runs or imports the canaries.")]


def overtaken(newest: Cycle, arrivals: int) -> list[Reason]:
    """Cycles keep arriving, and all are dated before the one that is being judged."""
    if arrivals <= STALE_GAPS:
        return []
    message = f"The last {arrivals:,} imports or runs are all dated before cycle {newest.id}."
    return [Reason("stale", message, _MISDATED)]


def late_change(late: Cycle, newest: Cycle) -> Reason:
    message = (
        f"Cycle {late.id} arrived last and differs from the baseline, but it is dated before cycle"
        f" {newest.id}, on which the verdict rests."
    )
    return Reason("late", message, f"See `dedrift compare {late.id}`. {_MISDATED}")
