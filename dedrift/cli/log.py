import time
from pathlib import Path

import click

from dedrift.cli import common


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@common.project_option
@click.option(
    "--map",
    "mapping",
    multiple=True,
    callback=common.pairs,
    metavar="FIELD=COLUMN",
    help="Read a field from another column. Dotted paths reach into JSON. Repeatable.",
)
@common.where_option
@common.date_format_option
@click.option("--keep-open", is_flag=True, help="Hold the newest cycle back until the next import.")
@click.option(
    "--replace", is_flag=True, help="Replace the files' cycles, if nothing has used them."
)
@click.option("--skip-closed", is_flag=True, help="Leave out late records of closed cycles.")
@click.option("--mixed-models", is_flag=True, help="Let several models answer in one cycle.")
def log(
    files: tuple[str, ...],
    directory: Path,
    mapping: dict[str, str],
    where: dict[str, str],
    date_format: str | None,
    **options: bool,
) -> None:
    """Import records from files.

    Reads JSONL, JSON arrays, CSV, Inspect AI logs and promptfoo results; `-` is standard input.
    An import is all or nothing, and adds only what is new.
    """
    from dedrift.importers.source import ImportOptions, Source
    from dedrift.text import counted
    from dedrift.workflows import log as workflow

    sources = [Source(path, ImportOptions(mapping, where, date_format)) for path in files]
    with common.progress_bar("Importing") as progress:
        done = workflow.log(
            directory, sources, workflow.LogOptions(**options), time.time(), progress
        )
    common.note(*done.notes)
    known = f" {done.known:,} were already stored." if done.known else ""
    held = f" Cycle {done.held} is held open." if done.held else ""
    added, cycles = counted(done.added, "record"), counted(done.cycles, "cycle")
    common.say(f"Imported {added} into {cycles}.{known}{held}")
