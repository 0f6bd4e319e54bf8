import time
from pathlib import Path

import click

from dedrift.cli import common
from dedrift.text import counted


@click.command()
@click.option("--older-than", required=True, metavar="DURATION", help="Such as 90d or 12w.")
@click.option("--dry-run", is_flag=True, help="Say what would be deleted, and delete nothing.")
@common.project_option
def prune(older_than: str, dry_run: bool, directory: Path) -> None:
    """Delete old answers and their signatures, and give the space back.

    Golden cycles, incidents and whatever the checks still need are kept, so the verdict does not
    change. It cannot be undone, except from a backup.
    """
    from dedrift.upkeep import prune as workflow

    with common.progress_bar("Pruning") as progress:
        done = workflow.prune(
            directory, older_than, time.time(), dry_run=dry_run, progress=progress
        )
    what = f"{counted(done.records, 'answer')} of {counted(done.cycles, 'cycle')}"
    space = f"{done.freed / 1e6:,.1f} MB" if done.freed >= 1e6 else f"{done.freed / 1e3:.0f} kB"
    if not (done.cycles or done.freed):
        common.say("There is nothing to prune.")
    elif dry_run:
        common.say(f"Would delete {what}, and free about {space}. Nothing was changed.")
    elif not done.cycles:
        common.say(f"There was nothing more to delete. Freed {space}.")
    else:
        common.say(f"Deleted {what}, and freed {space}.")
    if done.kept:
        reasons = ", ".join(f"{number:,} {reason}" for reason, number in done.kept.items())
        common.say(f"Old cycles that keep their answers: {reasons}.")
    if done.signatures_kept:
        cycles = counted(done.signatures_kept, "old cycle")
        common.say(f"The checks still need the measurements of {cycles}, so those stay for now.")
