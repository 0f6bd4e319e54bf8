import time
from pathlib import Path

import click

from dedrift.cli import common

_WORST_FIRST = (common.EXIT_CODES["drift"], common.ERROR, common.EXIT_CODES["inconclusive"], 0)


@click.command()
@click.argument("directories", nargs=-1, type=click.Path(path_type=Path), metavar="[DIR]...")
@common.project_option
@common.json_option
def status(directories: tuple[Path, ...], directory: Path, as_json: bool) -> int:
    """Show where the project stands, or one line for each DIR.

    With DIR, it exits with the worst of their codes: 2 for drift, then 1 for a project that cannot
    be read, then 3 for inconclusive. It changes nothing.
    """
    from dedrift.check import status as workflow
    from dedrift.render import overview

    if not directories:
        found = workflow.status(directory, time.time())
        if as_json:
            common.say_json(overview.status_document(found))
        else:
            common.say(*overview.status(found))
        return 0
    every = list(workflow.statuses((directory / each for each in directories), time.time()))
    if as_json:
        common.say_json_list(overview.listed_status(str(path), one) for path, one in every)
    else:
        common.say(*(overview.status_line(str(path), one) for path, one in every))
    codes = (common.ERROR if isinstance(s, str) else common.EXIT_CODES[s.verdict] for _, s in every)
    return min(codes, key=_WORST_FIRST.index)
