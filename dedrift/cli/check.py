import time
from pathlib import Path
from typing import TYPE_CHECKING

import click

from dedrift.cli import common

if TYPE_CHECKING:
    from dedrift.config import Inference
    from dedrift.verdict.result import CheckResult

quiet_option = click.option("--quiet", is_flag=True, help="Print nothing when all is well.")
prometheus_option = click.option(
    "--prometheus", type=common.OUTPUT_FILE, help="Also write metrics to FILE."
)


@click.command()
@common.project_option
@common.inference_option
@common.json_option
@quiet_option
@prometheus_option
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
    from dedrift.check import check as workflow

    now = time.time()
    with common.progress_bar("Checking") as progress:
        result = workflow.check(directory, inference, now, progress)
    return tell(result, now, as_json, quiet, prometheus, junit)


def tell(
    result: "CheckResult",
    now: float,
    as_json: bool,
    quiet: bool,
    prometheus: Path | None,
    junit: Path | None,
    **more: int,
) -> int:
    """Returns the exit code. `more` is added to the JSON."""
    from dedrift.project.files import WORLD_READABLE, write_atomically
    from dedrift.render import documents, terminal

    if not quiet or terminal.is_news(result):
        if as_json:
            common.say_json(documents.check(result) | more)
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
