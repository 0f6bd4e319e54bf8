import io
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from dedrift.cli import common

if TYPE_CHECKING:
    from dedrift.config import Inference


@click.command()
@common.project_option
@common.inference_option
@click.option(
    "--since",
    default="7d",
    show_default=True,
    metavar="DURATION",
    help="How far back from the newest cycle, such as 24h or 4w.",
)
@click.option("--out", type=common.OUTPUT_FILE, help="Write to FILE: HTML if it ends in .html.")
def report(directory: Path, inference: "Inference | None", since: str, out: Path | None) -> None:
    """Review a period: incidents, answers before and after, availability and trends.

    It changes no state, yet is current: it says what a check would say now. Without --inference,
    it uses anytime mode if your checks do. Without --out, it prints Markdown. Exits 0 whatever
    the verdict.
    """
    from dedrift.report import gather

    with common.progress_bar("Reading") as progress:
        if out:
            gather.write_report(directory, out, inference, since, progress)
            return
        text = gather.report_text(directory, inference, since, progress=progress)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # as Markdown is, whatever the locale
    click.echo(text, nl=False)
