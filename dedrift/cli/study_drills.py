from pathlib import Path

import click

from dedrift.cli import common


@click.command()
@click.option(
    "--runs", type=click.IntRange(1, 10_000), default=50, show_default=True, help="Agents a drill."
)
@click.option("--only", metavar="NAME", multiple=True, help="Run just this drill. Repeatable.")
@click.option(
    "--seed", type=click.IntRange(0), default=0, show_default=True, help="The first run's seed."
)
@click.option(
    "--cycles",
    type=click.IntRange(1, 10_000),
    help="Cycles watched after the quiet ones (default: 60 if broken, 720 if stable).",
)
@click.option(
    "--answers",
    "folder",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    metavar="DIR",
    help="Also deal out a real model's answers: base.json, then larger, int4, temperature, int6 "
    "or prompt.json. Each maps a prompt to a list of answers.",
)
@click.option(
    "--jobs", type=click.IntRange(1, 61), default=1, show_default=True, help="Processes to use."
)
@common.json_option
def drills(
    runs: int,
    only: tuple[str, ...],
    seed: int,
    cycles: int | None,
    folder: Path | None,
    jobs: int,
    as_json: bool,
) -> None:
    """Break a lifelike agent in the ways that real ones break, and time the first page.

    A broken agent's delay is the median over the runs, in cycles, where 1 is the first broken
    cycle. A stable agent should never page.
    """
    from dedrift.study.drills import run_drills

    documents = []
    with common.progress_bar("Drilling", streaming=not as_json) as progress:
        for result in run_drills(
            only, runs, seed, cycles=cycles, folder=folder, jobs=jobs, progress=progress
        ):
            documents.append(result.document())
            if not as_json:
                common.say(result.line())
    if as_json:
        common.say_json({"seed": seed, "drills": documents})
