"""Freezing golden cycles, and saying what is frozen."""

import getpass
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from dedrift.baseline.golden import Baseline
from dedrift.baseline.grant import Frozen, Grant
from dedrift.check.session import Session
from dedrift.engines.fixed import odd_cycle
from dedrift.errors import DedriftError
from dedrift.incidents.attribution import config_events
from dedrift.project.roster import ROSTER
from dedrift.project.workspace import PrunedError, Workspace, open_workspace
from dedrift.records.cycle import Cycle
from dedrift.records.secrets import Masker
from dedrift.render.wording import config_change, finding
from dedrift.text import counted, listed
from dedrift.verdict.coverage import THIN_BASELINE


@dataclass(frozen=True)
class Choice:
    """Exactly one of these picks the cycles."""

    first: int | None = None
    last: int | None = None
    cycles: Sequence[str] = ()


def current_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "unknown"


def without_secrets(workspace: Workspace, reason: str) -> str:
    """A reason is stored, reported and paged, and may have been pasted from anywhere."""
    config = workspace.config
    names = [config.notify.webhook_env, *config.notify.apprise_env]
    for section in config.agent, config.judge:
        names += [section.api_key_env, *section.headers_env.values()]
    known = (os.environ.get(name, "").strip() for name in names if name)
    return str(Masker(known).data(reason, speech=True))


def set_baseline(
    directory: Path, choice: Choice, reason: str, by: str | None, now: float
) -> Frozen:
    with open_workspace(directory) as workspace:
        workspace.refresh()
        reason = without_secrets(workspace, reason)
        with workspace.store.writing():
            grant = _choose(workspace, choice), reason, by or current_user(), now
            return freeze(workspace, *grant, hand_picked=bool(choice.cycles))


def freeze(
    workspace: Workspace,
    cycles: Sequence[Cycle],
    reason: str,
    by: str,
    now: float,
    *,
    hand_picked: bool = False,
) -> Frozen:
    store, names = workspace.store, tuple(cycle.id for cycle in cycles)
    if [(g.kind, g.cycles) for g in store.baselines.current()] != [("set", names)]:
        store.baselines.add(Grant("set", names, None, reason, by, now))
        store.cycles.set_state(names, "closed")
        if not workspace.suite_path.exists():
            store.keep(ROSTER, ROSTER.default)
        workspace.keep_roster()
        Session(workspace, "anytime").declare_epoch()
    frozen = _describe(workspace, hand_picked=hand_picked)
    return replace(frozen, warnings=(*_taken_on(workspace, cycles), *frozen.warnings))


def _taken_on(workspace: Workspace, cycles: Sequence[Cycle]) -> list[str]:
    return [
        f"These cycles are not all from before {incident.id}, which was still {incident.state}."
        " Whatever they show of it is now the norm, and the next check tells it as accepted."
        for incident in workspace.store.incidents.active()
        if workspace.cycle(incident.onset).position <= cycles[-1].position
    ]


def show_baseline(directory: Path) -> Frozen:
    with open_workspace(directory) as workspace, workspace.store.reading():
        return _describe(workspace, hand_picked=False)


def _choose(workspace: Workspace, choice: Choice) -> list[Cycle]:
    if [choice.first is not None, choice.last is not None, bool(choice.cycles)].count(True) != 1:
        raise DedriftError("Give exactly one of --first N, --last N, or cycle ids.")
    history, wanted = workspace.store.cycles, choice.first or choice.last or 0
    if choice.cycles:
        cycles = [workspace.cycle(name) for name in set(choice.cycles)]
    elif wanted < 1:
        raise DedriftError("A baseline needs at least one cycle.")
    else:
        cycles = history.finished()[:wanted] if choice.first else history.finished()[-wanted:]
    if len(cycles) < wanted:
        raise DedriftError(
            f"The project has {counted(len(cycles), 'finished cycle')}, not {wanted}."
            " Add more with `dedrift canary run` or `dedrift log`."
        )
    for cycle in cycles:
        if history.is_pruned(cycle):
            raise PrunedError(cycle)
        _admit(cycle)
    return sorted(cycles, key=lambda cycle: cycle.position)


def _admit(cycle: Cycle) -> None:
    if cycle.candidate or cycle.state in ("running", "held"):
        what = "a candidate" if cycle.candidate else f"still {cycle.state}"
        raise DedriftError(f"Cycle {cycle.id!r} is {what}, so it cannot be golden.")
    if cycle.outage:
        raise DedriftError(
            f"Cycle {cycle.id!r} is an outage: {cycle.failed} of its {cycle.calls} calls failed."
            " Name other cycles: `dedrift baseline set CYCLE...`."
        )


def _describe(workspace: Workspace, *, hand_picked: bool) -> Frozen:
    reference = workspace.latest_reference()
    cycles = [workspace.cycle(name) for name in reference.grants[0].cycles]
    baseline = reference.baseline
    warnings = [
        f"The golden cycles span a config change: {config_change(event)} at {event.cycle}."
        for event in config_events(cycles)
    ]
    warnings += _failing_throughout(baseline)
    warnings += _disagreement(workspace, cycles)
    if baseline.is_thin:
        warnings.append(THIN_BASELINE.message)
    if partial := [cycle.id for cycle in cycles if cycle.partial]:
        warnings.append(f"These golden cycles were cut short: {listed(partial)}.")
    if hand_picked:
        warnings.append(
            "Cycles picked by hand for looking good bias every test towards false alerts."
            " `--first N` is the advised form."
        )
    epoch = workspace.store.epochs.current()
    return Frozen(
        grants=tuple(reference.grants),
        earlier=tuple(workspace.store.baselines.earlier()),
        records=sum(cycle.calls for cycle in cycles),
        canaries=baseline.layout.canaries,
        families=baseline.layout.families,
        signatures=baseline.watched,
        warnings=tuple(warnings),
        epoch=epoch.number if epoch else None,
    )


def _disagreement(workspace: Workspace, cycles: Sequence[Cycle]) -> list[str]:
    frames, config = {cycle.id: workspace.frame(cycle) for cycle in cycles}, workspace.config
    found = odd_cycle(Baseline.of(frames, config.signatures.ignore).golden, config)
    if found is None:
        return []
    return [
        f"The golden cycles disagree: in {found.onset} {finding(found)}, against the others. A"
        " change inside the baseline can hide itself. Unless it was a blip, choose the cycles on"
        " one side of it."
    ]


def _failing_throughout(baseline: Baseline) -> list[str]:
    failures = {
        "Every golden call fails for {}: only their errors can be watched.": ("had_error", 1),
        "Every golden answer fails its expectation for {}: that is now the norm.": ("passed", 0),
        "Every golden answer is a refusal for {}: that is now the norm.": ("refusal", 1),
    }
    found = {warning: baseline.always(*level) for warning, level in failures.items()}
    meant = set(baseline.always("passed", 1))  # a refusal may be what is expected
    found = {warning: [n for n in names if n not in meant] for warning, names in found.items()}
    return [warning.format(listed(names)) for warning, names in found.items() if names]
