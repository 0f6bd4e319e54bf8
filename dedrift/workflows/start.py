"""Starting a project: empty, or with simulated history."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from itertools import islice
from pathlib import Path
from typing import Any

from dedrift.errors import DedriftError
from dedrift.progress import Progress, silent
from dedrift.records.cycle import Cycle
from dedrift.workflows.arrival import store_cycle
from dedrift.workflows.config_file import parse_config
from dedrift.workflows.workspace import CONFIG_FILE, STORE_FILE, Workspace, open_workspace

_SIMULATED = "simulated cycles"
_SIMULATED_START = 1_767_571_200  # Monday 5 January 2026: fixed, so that a seed fixes the history


def starter(name: str) -> bytes:
    return (files("dedrift") / "starter" / name).read_bytes()


def init(directory: Path, agent: Mapping[str, Any] | None = None) -> dict[Path, bool]:
    """Each file of a project, and whether it had to be written. `agent` holds keys of [agent]."""
    config = _config_for(agent) if agent else starter("dedrift.toml")
    if agent and (directory / CONFIG_FILE).exists():
        raise DedriftError(f"{directory / CONFIG_FILE} exists. Set the agent there, under [agent].")
    store = directory / STORE_FILE
    written = {store: not store.exists()}
    with open_workspace(directory, create=True) as workspace:
        texts = {CONFIG_FILE: config, workspace.config.project.suite: starter("canaries.yaml")}
    for name, text in texts.items():
        path = directory / name
        written[path] = not path.exists()
        if written[path]:
            path.write_bytes(text)
    return written


def _config_for(agent: Mapping[str, Any]) -> bytes:
    """The starter, with these keys in place of its suggestions."""
    if "url" in agent:
        agent = {
            **agent,
            "body": agent.get("body", {"text": "{{text}}", "messages": "{{messages}}"}),
        }
    elif "model" not in agent or agent.keys().isdisjoint(("provider", "base_url")):
        raise DedriftError("Give --url for a service, or --model with --provider or --base-url.")
    head = starter("dedrift.toml").decode().partition("[agent]\n")
    text = "".join([*head[:2], *(f"{key} = {_toml(value)}\n" for key, value in agent.items())])
    parse_config(text, "The options")
    return text.encode()


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        pairs = (f"{_toml(key)} = {_toml(item)}" for key, item in value.items())
        return "{ " + ", ".join(pairs) + " }"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    return json.dumps(value, ensure_ascii=False)


def clear_simulation(directory: Path) -> None:
    """Remove a store that holds nothing but simulated cycles."""
    with open_workspace(directory, create=True) as workspace:
        _simulated_cycles(workspace)
    (directory / STORE_FILE).unlink()


def _simulated_cycles(workspace: Workspace) -> int:
    simulated = int(workspace.store.get(_SIMULATED) or 0)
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
        store.put(_SIMULATED, str(earlier + plan.cycles))
        return added
