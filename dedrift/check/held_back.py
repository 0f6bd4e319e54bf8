"""Which canaries stand in the way of a first baseline, and why."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from dedrift.baseline.reference import WARM_UP_CYCLES
from dedrift.baseline.screen import Screen
from dedrift.errors import DedriftError
from dedrift.project.workspace import Workspace
from dedrift.records.cycle import Cycle
from dedrift.records.secrets import Masker
from dedrift.signatures.trial import Trial, trial
from dedrift.text import counted, listed, shortened
from dedrift.verdict.coverage import NO_BASELINE
from dedrift.verdict.result import CheckResult, Reason

MEND = (
    "Fix the agent or the canary first: `dedrift canary try ID` shows an answer. Only if these"
    " answers are right, take them as they are with `dedrift baseline set --last 3`."
)
_MOST_EXPLAINED = 5
_LONGEST_CAUSE = 200


def with_sound_advice(workspace: Workspace, result: CheckResult) -> CheckResult:
    if NO_BASELINE not in result.reasons:
        return result
    others = (reason for reason in result.reasons if reason != NO_BASELINE)
    return replace(result, reasons=(*_why_no_baseline(workspace), *others))


def require_baseline(workspace: Workspace) -> None:
    if workspace.reference() is None:
        raise DedriftError(" ".join(map(str, _why_no_baseline(workspace))))


def _why_no_baseline(workspace: Workspace) -> list[Reason]:
    """Never advise freezing the first cycles, if that would make a failure the norm."""
    history = workspace.store.cycles
    latest = list(islice(history.backwards(), WARM_UP_CYCLES))[::-1]
    if failing := _mostly_failing(workspace, latest):
        message = f"There is no baseline, and most calls fail for {listed(failing)}."
        return [Reason("no_baseline", message, MEND), *why_they_fail(workspace, latest, failing)]
    if failing := _mostly_failing(workspace, history.history(WARM_UP_CYCLES)):
        message = (
            f"There is no baseline. In the first cycles, most calls fail for {listed(failing)}."
        )
        step = "After three good cycles, run `dedrift baseline set --last 3`."
        return [Reason("no_baseline", message, step)]
    return [NO_BASELINE]


def why_they_fail(
    workspace: Workspace, cycles: Sequence[Cycle], canaries: Sequence[str]
) -> list[Reason]:
    """The commonest cause for each. It may quote an answer, so it follows the reason that pages."""
    causes: dict[str, Counter[str]] = {name: Counter() for name in canaries[:_MOST_EXPLAINED]}
    masker = Masker()
    for cycle in cycles:
        records, frame = workspace.store.records.of(cycle), workspace.frame(cycle)
        for row, (name, failed) in enumerate(_calls(workspace, cycle)):
            if failed and name in causes:
                causes[name][_cause(trial(records[row], frame, row, masker))] += 1
    return [
        Reason("no_baseline", f"{name}, in {counted(calls, 'call')}: {cause}.", "")
        for name, found in causes.items()
        for cause, calls in found.most_common(1)
    ]


def _calls(workspace: Workspace, cycle: Cycle) -> Iterator[tuple[str, bool]]:
    """Each one's canary, and whether it failed in any way."""
    frame = workspace.frame(cycle)
    failed = Screen(workspace).failed_calls(frame)["any"]
    return zip((frame.canaries[n].id for n in frame.canary.tolist()), failed.tolist(), strict=True)


def _mostly_failing(workspace: Workspace, cycles: Sequence[Cycle]) -> list[str]:
    calls = Counter(call for cycle in cycles for call in _calls(workspace, cycle))
    return [name for name, failed in calls if failed and calls[name, True] > calls[name, False]]


def _cause(found: Trial) -> str:
    keys = {c.why or "it failed": c.key for c in found.checks if c.passed is False}
    unmet = [f"{why} ({key})" for why, key in keys.items()]
    otherwise = "it refused, as most do" if found.passed is None else "a judge failed it"
    otherwise = f"the call failed: {found.error}" if found.error else otherwise
    cause = "; ".join([*unmet, *found.flaws]) or otherwise
    return shortened(cause.rstrip("."), _LONGEST_CAUSE)
