"""`sim`: a project with simulated history."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from dedrift.errors import DedriftError
from dedrift.progress import Progress, silent
from dedrift.project.arrival import store_cycle
from dedrift.project.workspace import STORE_FILE, Workspace, open_workspace
from dedrift.records.cycle import Cycle
from dedrift.store.meta import MetaKey

_SIMULATED = MetaKey("simulated cycles", int, 0)
_SIMULATED_START = 1_767_571_200  # Monday 5 January 2026: fixed, so that a seed fixes the history


def clear_simulation(directory: Path) -> None:
    """Remove a store that holds nothing but simulated cycles."""
    with open_workspace(directory, create=True) as workspace:
        _simulated_cycles(workspace)
    (directory / STORE_FILE).unlink()


def _simulated_cycles(workspace: Workspace) -> int:
    simulated = workspace.store.load(_SIMULATED)
    if len(workspace.store.cycles.everything()) > simulated:
        raise DedriftError(
            f"{workspace.directory.resolve()} holds real records. Simulate in another --project."
        )
    return simulated


@dataclass(frozen=True)
class Simulation:
    cycles: int
    canaries: int = 18
    change_cycle: int | None = None  # the first changed cycle among these, counted from 1
    regressions: Sequence[str] = ("refusals",)
    new_model: str | None = None
    seed: int = 0


def sim(directory: Path, plan: Simulation, now: float, progress: Progress = silent) -> list[Cycle]:
    """Add simulated hourly cycles, after those that were simulated before."""
    from dedrift.study.agent import simulate

    if plan.change_cycle is not None and plan.change_cycle > plan.cycles:
        raise DedriftError(f"--change-cycle {plan.change_cycle} is after the last new cycle.")
    with open_workspace(directory, create=True) as workspace, workspace.store.writing():
        store = workspace.store
        earlier = _simulated_cycles(workspace)
        history = simulate(
            earlier + plan.cycles,
            canaries=plan.canaries,
            repetitions=workspace.config.project.canary_repetitions,
            change_cycle=plan.change_cycle and earlier + plan.change_cycle,
            regressions=plan.regressions,
            new_model=plan.new_model,
            seed=plan.seed,
            start=_SIMULATED_START,
        )
        added = []
        for records in islice(history, earlier, None):
            cycle = store.cycles.add(records[0]["cycle_id"], "closed", now)
            added.append(store_cycle(workspace, cycle, records, "closed", now))
            progress(len(added), plan.cycles)
        store.keep(_SIMULATED, earlier + plan.cycles)
        return added
