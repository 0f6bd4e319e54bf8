import time
from pathlib import Path

import click

from dedrift.cli import common


@click.command()
@common.project_option
@common.json_option
def status(directory: Path, as_json: bool) -> None:
    """Show where the project stands."""
    from dedrift.render import overview
    from dedrift.workflows import status as workflow

    found = workflow.status(directory, time.time())
    if as_json:
        common.say_json(overview.status_document(found))
    else:
        common.say(*overview.status(found))
