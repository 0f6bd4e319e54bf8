import time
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
@click.option("--quiet", is_flag=True, help="Print nothing when all is well.")
@click.option("--prometheus", type=common.OUTPUT_FILE, help="Also write metrics to FILE.")
@common.junit_option
def check(
    directory: Path,
    inference: "Inference | None",
    as_json: bool,
    quiet: bool,
    prometheus: Path | None,
    junit: Path | None,
) -> int:
    """Test the newest answers against the baseline.

    Fixed mode tests the newest cycle. Anytime mode bets on every cycle that it has not yet seen.
    Exits 0 for ok, 2 for drift and 3 for inconclusive.
    """
    from dedrift.render import documents, terminal
    from dedrift.workflows import check as workflow
    from dedrift.workflows.files import WORLD_READABLE, write_atomically

    now = time.time()
    with common.progress_bar("Checking") as progress:
        result = workflow.check(directory, inference, now, progress)
    if not quiet or terminal.is_news(result):
        if as_json:
            common.say_json(documents.check(result))
        else:
            common.say_verdict(result.verdict, terminal.check(result))
    common.note(*result.undelivered)
    if prometheus:
        from dedrift.render.prometheus import metrics

        write_atomically(prometheus, metrics(result, now), WORLD_READABLE)
    if junit:
        from dedrift.render.junit import junit_xml

        write_atomically(junit, junit_xml(result), WORLD_READABLE)
    return common.EXIT_CODES[result.verdict]
