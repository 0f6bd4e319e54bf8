from pathlib import Path

import click

from dedrift.cli import common


@click.command()
@common.project_option
def init(directory: Path) -> None:
    """Write a config, a starter suite and the store.

    A file that exists is never overwritten.
    """
    from dedrift.workflows import start

    for path, written in start.init(directory).items():
        common.say(f"{'Wrote' if written else 'Kept'} {path}")
    common.say(
        "Next: edit the suite, set [agent] in dedrift.toml, and `dedrift canary run --cycles 3`."
    )
