import time
from pathlib import Path
from typing import TYPE_CHECKING

import click

from dedrift.cli import common

if TYPE_CHECKING:
    from dedrift.baseline.grant import Frozen


@click.group()
def baseline() -> None:
    """Freeze golden cycles, or show them."""


@baseline.command("set")
@click.argument("cycles", nargs=-1, metavar="[CYCLE]...")
@common.project_option
@click.option("--first", type=click.IntRange(1), metavar="N", help="The first N cycles (advised).")
@click.option("--last", type=click.IntRange(1), metavar="N", help="The newest N cycles.")
@click.option("--reason", default="", help="Why, for the record.")
@common.by_option
@common.json_option
def set_(
    cycles: tuple[str, ...],
    directory: Path,
    first: int | None,
    last: int | None,
    reason: str,
    by: str | None,
    as_json: bool,
) -> None:
    """Declare cycles good. Every later cycle is compared with them."""
    from dedrift.check.baseline import Choice, set_baseline

    _tell(set_baseline(directory, Choice(first, last, cycles), reason, by, time.time()), as_json)


@baseline.command()
@common.project_option
@common.json_option
def show(directory: Path, as_json: bool) -> None:
    """Show what is frozen, by whom, when and why."""
    from dedrift.check.baseline import show_baseline

    _tell(show_baseline(directory), as_json)


def _tell(frozen: "Frozen", as_json: bool) -> None:
    from dedrift.render import overview

    if as_json:
        common.say_json(overview.baseline_document(frozen))
    else:
        common.say(*overview.baseline(frozen))
    common.note(*(f"Warning: {warning}" for warning in frozen.warnings))
