import json
import sys
from pathlib import Path

import click

from dedrift.cli import common


@click.command()
@common.project_option
@click.option("--candidate", metavar="NAME", help="Export this candidate run, not the history.")
def export(directory: Path, candidate: str | None) -> None:
    """Print every record as JSONL, which `log` reads back.

    A damaged cycle is named and left out, and the exit code is then 1.
    """
    from dedrift.importers.export import export

    with common.progress_bar("Exporting", streaming=True) as progress:
        records = export(directory, candidate, progress)
        try:
            sys.stdout.writelines(json.dumps(record) + "\n" for record in records)
        finally:
            sys.stdout.flush()
