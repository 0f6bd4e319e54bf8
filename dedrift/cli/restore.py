import time
from pathlib import Path

import click

from dedrift.cli import common
from dedrift.text import counted


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--if-exists", is_flag=True, help="Do nothing if there is no such file yet.")
@common.project_option
def restore(file: Path, if_exists: bool, directory: Path) -> None:
    """Put the backup FILE in the place of the store.

    The file is checked first, and the store that it replaces is kept beside the new one.
    """
    from dedrift.upkeep import backup as workflow

    done = workflow.restore(directory, file, time.time(), if_exists=if_exists)
    if done is None:
        common.note(f"There is no backup file {file}, so nothing was restored.")
        return
    common.say(f"Restored {counted(done.cycles, 'cycle')}, {counted(done.records, 'record')}.")
    if done.replaced:
        common.say(f"The store that was there is kept as {done.replaced}.")
