import time
from pathlib import Path

import click

from dedrift.cli import common

_id_argument = click.argument("name", metavar="ID")
_reason_option = click.option("--reason", default="", help="Why, for the record.")


@click.group()
def incident() -> None:
    """List, acknowledge and accept incidents."""


@incident.command("list")
@common.project_option
@common.json_option
def list_(directory: Path, as_json: bool) -> None:
    """List every incident, with what was done about it."""
    from dedrift.check.decisions import list_incidents
    from dedrift.render import documents, terminal

    incidents, actions = list_incidents(directory)
    if as_json:
        common.say_json([documents.incident(found, actions) for found in incidents])
    else:
        common.say(*terminal.incidents(incidents, actions))


@incident.command()
@_id_argument
@common.project_option
@_reason_option
@common.by_option
@click.option("--for", "duration", metavar="DURATION", help="Until it lapses (default: 7d).")
def ack(name: str, directory: Path, reason: str, by: str | None, duration: str | None) -> None:
    """Stop the paging for a while, unless something new appears."""
    from dedrift.check.decisions import Decision, acknowledge
    from dedrift.render import terminal

    found = acknowledge(directory, Decision(name, reason, by, time.time()), duration)
    common.say(*terminal.acknowledged(found))


@incident.command()
@_id_argument
@common.project_option
@click.option("--reason", required=True, help="Why the change is wanted.")
@common.by_option
@click.option(
    "--include-failures",
    is_flag=True,
    help="Also accept failed expectations, errors and broken formats.",
)
def accept(name: str, directory: Path, reason: str, by: str | None, include_failures: bool) -> None:
    """Make the new behaviour the baseline, but for its failures."""
    from dedrift.check import decisions as workflow
    from dedrift.render import terminal

    decision = workflow.Decision(name, reason, by, time.time())
    done = workflow.accept(directory, decision, include_failures=include_failures)
    common.say(*terminal.accepted(done))


@incident.command()
@_id_argument
@common.project_option
@_reason_option
@common.by_option
def undo(name: str, directory: Path, reason: str, by: str | None) -> None:
    """Take back an `ack` or an `accept`."""
    from dedrift.check import decisions as workflow

    found = workflow.undo(directory, workflow.Decision(name, reason, by, time.time()))
    common.say(f"{found.id} is open again.")
