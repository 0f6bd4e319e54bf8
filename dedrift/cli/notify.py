from pathlib import Path

import click

from dedrift.cli import common


@click.group()
def notify() -> None:
    """Try the notification channels."""


@notify.command()
@common.project_option
def test(directory: Path) -> int:
    """Send a test message on every channel.

    On a pager it opens an alert and closes it. Exits 1 if any channel fails.
    """
    from dedrift.notify.delivery import send_test

    problems = send_test(directory)
    common.say(*(f"Sent a test to ${name}." for name, problem in problems.items() if not problem))
    common.note(*filter(None, problems.values()))
    return common.ERROR if any(problems.values()) else 0
