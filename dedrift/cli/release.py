import time
from pathlib import Path

import click

from dedrift.cli import common


@click.command()
@click.argument("name")
@common.project_option
@click.option("--reason", default="", help="What is changing, for the record.")
@common.by_option
@click.option("--undo", is_flag=True, help="Take the release back, with what it made golden.")
def release(name: str, directory: Path, reason: str, by: str | None, undo: bool) -> None:
    """Announce a planned change, just before you deploy it.

    Changes of style, length and cost that begin in the next three cycles become the baseline.
    Failures, lost fields and new refusals still page.
    """
    from dedrift.check import announce
    from dedrift.render import terminal, wording

    if undo:
        found, replaced = announce.withdraw(directory, name), None
    else:
        found, replaced = announce.announce(directory, name, reason, by, time.time())
    common.say(terminal.release(found))
    if replaced and replaced.name != found.name:
        common.say(f"It replaces {wording.name(replaced.name)}, which no cycle had followed.")
