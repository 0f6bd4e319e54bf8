import click

from dedrift.cli import common


@click.command()
@click.option(
    "--streams",
    type=click.IntRange(2, 10_000),
    default=100,
    show_default=True,
    help="Simulated streams for each setting.",
)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help="Fixes them.")
@common.json_option
def bursts(streams: int, seed: int, as_json: bool) -> None:
    """Measure the burst detectors' horizons and false alarms."""
    from dataclasses import asdict

    from dedrift.bursts.study import lines, study

    with common.progress_bar("Simulating") as progress:
        result = study(streams, seed, progress)
    if as_json:
        common.say_json(asdict(result))
    else:
        common.say(*lines(result))
