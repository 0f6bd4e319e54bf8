from pathlib import Path

import click

from dedrift.cli import common
from dedrift.text import counted


@click.command()
@click.argument("file", type=common.OUTPUT_FILE)
@click.option("--replace", is_flag=True, help="Even if FILE holds another or a longer history.")
@common.project_option
def backup(file: Path, replace: bool, directory: Path) -> None:
    """Copy the whole store to FILE, safely, while other commands run.

    The copy is checked, and only its owner can read it. It holds neither the config nor the suite.
    """
    from dedrift.upkeep import backup as workflow

    done = workflow.backup(directory, file, replace=replace)
    common.say(f"Wrote {file}: {counted(done.cycles, 'cycle')}, {counted(done.records, 'record')}.")
