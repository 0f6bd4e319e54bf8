from pathlib import Path
from typing import Literal

import click

from dedrift.cli import common


@click.command()
@common.project_option
@click.option(
    "--by",
    type=click.Choice(["family", "canary"]),
    default="family",
    show_default=True,
    help="A row per cycle and this.",
)
@click.option("--last", type=click.IntRange(1), metavar="N", help="Only the newest N cycles.")
@common.json_option
def signatures(
    directory: Path, by: Literal["family", "canary"], last: int | None, as_json: bool
) -> None:
    """Show mean signature values per cycle."""
    from dedrift.check import status
    from dedrift.render import overview

    with common.progress_bar("Reading", streaming=as_json) as progress:
        rows = status.signatures(directory, by, last, progress)
        if as_json:
            common.say_json_list(map(vars, rows))
            return
        table = overview.signature_table(list(rows))
    common.say(*table)
