import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from dedrift.cli import common

_Command = TypeVar("_Command", bound=Callable[..., Any])


def reading_options(command: _Command) -> _Command:
    """How to read the files."""
    options = (
        click.argument("files", nargs=-1, required=True, metavar="FILE..."),
        click.option(
            "--format",
            "file_format",
            metavar="NAME",
            help="records, inspect, promptfoo, lm-eval or traces (default: told by the content).",
        ),
        click.option(
            "--map",
            "mapping",
            multiple=True,
            callback=common.pairs,
            metavar="FIELD=COLUMN",
            help="Read a field from another column. Dotted paths reach into JSON. Repeatable.",
        ),
        click.option("--rows", metavar="PATH", help="Read the rows of this list inside the JSON."),
        common.where_option,
    )
    for option in reversed(options):
        command = option(command)
    return command


@click.command()
@reading_options
@common.project_option
@click.option("--cycle", metavar="NAME", help="Name the cycle of files that are one run.")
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
    cycle: str | None,
    file_format: str | None,
    rows: str | None,
    **options: bool,
) -> None:
    """Import records from files.

    Reads JSONL, JSON arrays, CSV, the logs of Inspect AI, promptfoo and lm-evaluation-harness, and
    traces; `-` is standard input. An import is all or nothing, and adds only what is new.
    """
    from dedrift.importers.log import LogOptions, log
    from dedrift.importers.source import ImportOptions, Source
    from dedrift.text import counted

    reading = ImportOptions(mapping, where, date_format, cycle, file_format, rows)
    sources = [Source(path, reading) for path in files]
    with common.progress_bar("Importing") as progress:
        done = log(directory, sources, LogOptions(**options), time.time(), progress)
    common.note(*done.notes)
    known = f" {done.known:,} were already stored." if done.known else ""
    held = f" Cycle {done.held} is held open." if done.held else ""
    added, cycles = counted(done.added, "record"), counted(done.cycles, "cycle")
    common.say(f"Imported {added} into {cycles}.{known}{held}")
