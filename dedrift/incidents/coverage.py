"""Whether a cycle says enough for an "ok"."""

from collections.abc import Collection, Sequence
from itertools import pairwise
from statistics import median

from dedrift.baseline.golden import Baseline
from dedrift.incidents.verdict import Coverage, Reason
from dedrift.records.cycle import Cycle
from dedrift.signatures.frame import Frame
from dedrift.signatures.registry import is_relative
from dedrift.text import listed
from dedrift.times import parse_duration, spell_duration, spell_time

STALE_GAPS = 3
STALE_FLOOR_SECONDS = 3600
USUAL_GAP_CYCLES = 24

_FEED = "Run `dedrift canary run`, or import a new cycle with `dedrift log`."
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
    watched = baseline.layout.signatures
    return Coverage(
        canaries=len(baseline.canaries),
        missing=tuple(name for name in baseline.canaries if name not in present),
        warming=warming,
        lost=tuple(name for name in watched if not is_relative(name) and name not in frame.names),
        unwatched=tuple(name for name in frame.names if name not in watched and name not in ignore),
    )


def doubts(baseline: Baseline, cycle: Cycle, coverage: Coverage) -> list[Reason]:
    if cycle.outage:
        message = f"{cycle.failed:,} of the {cycle.calls:,} calls in cycle {cycle.id} failed."
        return [Reason("outage", message, "See the causes in `dedrift report`, and fix the agent.")]
    edited = [name for name in coverage.warming if name in baseline.canaries]
    absent = [*coverage.missing, *edited]
    if len(absent) * 2 > coverage.canaries:
        message = (
            f"{len(absent):,} of the baseline's {coverage.canaries:,} canaries are missing from"
            f" cycle {cycle.id}{', or edited and warming up' if edited else ''}: {listed(absent)}."
        )
        step = "Run the whole suite, or `dedrift baseline set` again if it has been replaced."
        return [Reason("missing", message, step)]
    answers = [s for s in baseline.layout.signatures if not is_relative(s) and s != "had_error"]
    if len(coverage.lost) * 2 > len(answers):
        message = f"Most signatures are missing from cycle {cycle.id}: {listed(coverage.lost)}."
        return [Reason("missing", message, "Check the log's columns, and the --map options.")]
    return []


def failed_run(cause: str, at: float) -> Reason:
    message = f"The run of {spell_time(at)} failed, and left no cycle: {cause.rstrip('.')}."
    return Reason("run_failed", message, "Fix that, and run the canaries again.")


def allowed_silence(gaps: Collection[float]) -> float:
    """The seconds after which a feed with these gaps between its cycles is stale."""
    return max(STALE_GAPS * median(gaps or [0.0]), STALE_FLOOR_SECONDS)


def staleness(recent: Sequence[Cycle], idle: float, setting: str) -> list[Reason]:
    """`idle` is the seconds since anything was stored. `recent` sets the usual gap."""
    if setting == "off":
        return []
    if setting == "auto":
        times = sorted({cycle.position[0] for cycle in recent})
        allowed = allowed_silence([later - earlier for earlier, later in pairwise(times)])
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
    step = "If it is misdated, `dedrift export`, correct its `ts`, and import into a new project."
    return [Reason("stale", message, step)]
