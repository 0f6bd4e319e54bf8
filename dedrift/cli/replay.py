from pathlib import Path
from typing import TYPE_CHECKING

import click

from dedrift.cli import common

if TYPE_CHECKING:
    from dedrift.config import Inference


@click.command()
@common.project_option
@common.inference_option
@common.json_option
def replay(directory: Path, inference: "Inference | None", as_json: bool) -> None:
    """Show the verdict after each cycle, under today's config.

    It changes nothing, and exits 0 whatever the verdicts.
    """
    from dedrift.check import check
    from dedrift.render import documents, terminal

    result = None
    with common.progress_bar("Replaying", streaming=True) as progress:
        for result in check.replay(directory, inference, progress):
            if as_json:
                common.say_json(documents.check(result))
            else:
                common.say_verdict(result.verdict, [terminal.replayed(result)])
    if result is None:
        common.note("There is no cycle after the baseline.")
