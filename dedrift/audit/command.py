"""`suite audit`. It makes no call and stores nothing."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, takewhile
from pathlib import Path
from statistics import median_high

from dedrift.audit.answers import sampled_canaries
from dedrift.audit.faults import Fault, faults_for
from dedrift.audit.problems import AuditedCanary, audited
from dedrift.audit.rehearsal import Rehearsal, Stretches
from dedrift.baseline.reference import Reference
from dedrift.check.held_back import require_baseline
from dedrift.errors import DedriftError
from dedrift.progress import Progress, silent
from dedrift.project.workspace import Workspace, open_workspace
from dedrift.text import counted

_FEWEST_ANSWERS = 3  # of most canaries
# A large suite gets one run, and then shorter stretches, so that each stretch has so many calls.
_CALLS, _RUNS, _LONGEST, _SHORTEST = 20_000, 3, 30, 8
_MOST_GOLDEN = 10  # cycles
_WATCHED_ANSWERS = 16  # of each canary at least, since a dozen prove that it is always wrong
_SOON = 2  # cycles. Only a grave fault is paged sooner, however many answers show it.


@dataclass(frozen=True)
class PlantedFault:
    kind: str
    fault: str  # in the owner's words
    cycles: int | None  # until it is paged, in the median run; None if not within the horizon
    cycles_with_more: int | None  # likewise, with more repetitions


@dataclass(frozen=True)
class Audit:
    canaries: tuple[AuditedCanary, ...]
    faults: tuple[PlantedFault, ...]
    answers: int  # that were read
    repetitions: int
    more_repetitions: int
    quiet: int  # cycles between the golden ones and each fault
    horizon: int
    runs: int


def audit(directory: Path, progress: Progress = silent) -> Audit:
    """Names the poor canaries, and times the page for each of a handful of faults."""
    with open_workspace(directory) as workspace, workspace.store.reading():
        require_baseline(workspace)
        reference, config = workspace.latest_reference(), workspace.config
        everyone = sampled_canaries(workspace, reference)
        answered = [each for each in everyone if each.answers]
        _require_answers([len(each.answers) for each in answered])
        repetitions = _repetitions(workspace)
        runs, stretches = _effort(workspace, reference, len(answered), repetitions)
    canaries = audited(everyone)
    toothless = {canary.id for canary in canaries if "toothless" in canary.problems}
    faults = list(faults_for(answered, toothless))
    more, steps = max(2 * repetitions, 3), _steps(progress, 2 * runs * (1 + len(faults)))

    def median_delays(wanted: Sequence[Fault], each: int) -> dict[str, int | None]:
        delays: dict[str, list[int | None]] = {fault.kind: [] for fault in wanted}
        for seed in range(runs):
            if not (wanted := [f for f in wanted if not _has_majority(delays[f.kind], runs)]):
                break
            next(steps)
            rehearsal = Rehearsal(answered, config, stretches, each, seed)
            for fault in wanted:
                next(steps)
                delays[fault.kind].append(rehearsal.cycles_to_page(fault))
        return {kind: _median(found) for kind, found in delays.items()}

    visible = [fault for fault in faults if fault.canaries]
    now = median_delays(visible, repetitions)
    slow = [fault for fault in visible if (now[fault.kind] or math.inf) > _SOON]
    with_more = now | median_delays(slow, more)
    return Audit(
        canaries,
        tuple(
            PlantedFault(f.kind, f.words, now.get(f.kind), with_more.get(f.kind)) for f in faults
        ),
        sum(len(each.answers) for each in answered),
        repetitions,
        more,
        stretches.quiet,
        stretches.horizon,
        runs,
    )


def _require_answers(counts: Sequence[int]) -> None:
    if (usual := median_high(counts or [0])) < _FEWEST_ANSWERS:
        raise DedriftError(
            f"There are too few answers to audit: most canaries have {counted(usual, 'answer')},"
            f" and need {_FEWEST_ANSWERS}. Add cycles with `dedrift canary run` or `dedrift log`."
        )


def _repetitions(workspace: Workspace) -> int:
    """As the latest cycles have them, since a log or an option may overrule the config."""
    latest = islice(filter(workspace.records, workspace.store.cycles.backwards()), 3)
    calls = (Counter(workspace.frame(cycle).canary.tolist()) for cycle in latest)
    return median_high(count for by_canary in calls for count in by_canary.values())


def _effort(
    workspace: Workspace, reference: Reference, canaries: int, repetitions: int
) -> tuple[int, Stretches]:
    """The runs, and a history as long as the project's, as far as cycles of this size allow."""
    calls = canaries * repetitions
    runs = _RUNS if _RUNS * _LONGEST * calls <= _CALLS else 1
    longest = min(max(_CALLS // calls, _SHORTEST), _LONGEST)
    since = takewhile(reference.follows_baseline, workspace.store.cycles.backwards())
    golden = min(len(reference.grants[0].cycles), _MOST_GOLDEN)
    horizon = max(longest, _WATCHED_ANSWERS // repetitions)
    return runs, Stretches(golden, len(list(islice(since, longest))), horizon)


def _steps(progress: Progress, most: int) -> Iterator[None]:
    for done in range(most):
        progress(done, most)
        yield


def _has_majority(delays: Sequence[int | None], runs: int) -> bool:
    """Then the runs that are left cannot move the median."""
    return any(2 * delays.count(delay) > runs for delay in delays)


def _median(delays: Sequence[int | None]) -> int | None:
    return sorted(delays, key=lambda delay: delay or math.inf)[len(delays) // 2]
