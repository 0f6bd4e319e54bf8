import click

from dedrift.cli import common

_RUNS = click.IntRange(1, 10_000)


@click.command()
@click.option(
    "--repetitions",
    type=click.IntRange(1, 100),
    multiple=True,
    default=(1, 2, 3, 7),
    help="Repetitions to try (default: 1, 2, 3 and 7). Repeatable.",
)
@click.option("--runs", type=_RUNS, default=50, show_default=True, help="Agents for each break.")
@click.option(
    "--stable", type=click.IntRange(0, 10_000), default=20, show_default=True, help="Stable agents."
)
@click.option("--slots", type=_RUNS, default=720, show_default=True, help="Of a stable agent.")
@click.option(
    "--seed", type=click.IntRange(0), default=0, show_default=True, help="The first run's seed."
)
@click.option(
    "--jobs", type=click.IntRange(1, 61), default=1, show_default=True, help="Processes to use."
)
@common.json_option
def monitor(
    repetitions: tuple[int, ...],
    runs: int,
    stable: int,
    slots: int,
    seed: int,
    jobs: int,
    as_json: bool,
) -> None:
    """Set the delay of `monitor` against its calls, on the agent of the drills.

    Stable agents have 0.3% errors, and about weekly 6 to 12 in a row. In the others, a steady
    canary turns always wrong after 30 slots, or 7% of answers do after 60. A delay is the median
    over the runs, in slots, where 1 is the first broken slot.
    """
    from dedrift.study.monitor import Tradeoff, study_monitor

    with common.progress_bar("Simulating", streaming=not as_json) as progress:
        rows = study_monitor(repetitions, runs, stable, slots, seed, jobs, progress)
        if as_json:
            common.say_json({"seed": seed, "rows": [row.document() for row in rows]})
            return
        common.say(Tradeoff.HEADER)
        for row in rows:
            common.say(row.line())
