import time
from pathlib import Path

import click

from dedrift.cli import common


@click.command()
@common.project_option
@click.option(
    "--cycles", type=click.IntRange(1), default=12, show_default=True, help="Cycles to add."
)
@click.option(
    "--canaries", type=click.IntRange(1), default=18, show_default=True, help="Suite size."
)
@click.option("--change-cycle", type=click.IntRange(1), help="The first changed cycle, from 1.")
@click.option(
    "--regression",
    "regressions",
    multiple=True,
    default=["refusals"],
    show_default=True,
    metavar="NAME",
    help="What changes: refusals, json_field, fixed_answer, complies, tool_dropped, tool_swapped,"
    " tool_reordered, shorter, errors or latency. Repeatable.",
)
@click.option("--seed", type=int, default=0, show_default=True, help="Fixes the history.")
def sim(
    directory: Path,
    cycles: int,
    canaries: int,
    change_cycle: int | None,
    regressions: tuple[str, ...],
    seed: int,
) -> None:
    """Add simulated history to an empty or simulated project."""
    from dedrift.study import sim as simulation
    from dedrift.text import counted

    plan = simulation.Simulation(cycles, canaries, change_cycle, regressions, seed=seed)
    with common.progress_bar("Simulating") as progress:
        added = simulation.sim(directory, plan, time.time(), progress)
    change = f", changed from {added[change_cycle - 1].id} on" if change_cycle else ""
    common.say(f"Simulated {counted(cycles, 'cycle')}, {added[0].id} to {added[-1].id}{change}.")
