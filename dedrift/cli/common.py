"""Options, exit codes and output that the commands share."""

import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from dedrift.progress import Progress, silent
from dedrift.text import printable

ERROR = 1
EXIT_CODES = {"ok": 0, "drift": 2, "inconclusive": 3}
OUTPUT_FILE = click.Path(dir_okay=False, path_type=Path)
_COLOURS = {"ok": "green", "drift": "red", "inconclusive": "yellow"}

project_option = click.option(
    "--project",
    "directory",
    type=click.Path(file_okay=False, path_type=Path),
    default=".",
    metavar="DIR",
    help="The project's directory (default: the current one).",
)
inference_option = click.option(
    "--inference",
    type=click.Choice(["fixed", "anytime"]),
    help="Override the config's inference mode.",
)
junit_option = click.option("--junit", type=OUTPUT_FILE, help="Also write JUnit XML to FILE.")
by_option = click.option("--by", metavar="NAME", help="Who decided (default: the login name).")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def say(*lines: str) -> None:
    """Print results, a line each. Outside text in them cannot steer the terminal."""
    for line in lines:
        click.echo(printable(line))


def say_verdict(verdict: str, lines: list[str]) -> None:
    click.secho(printable(lines[0]), fg=_COLOURS[verdict], bold=True)
    say(*lines[1:])


def note(*lines: str) -> None:
    """Print diagnostics, a line each."""
    for line in lines:
        click.echo(printable(line), err=True)


def say_json(value: object) -> None:
    click.echo(json.dumps(value, allow_nan=False))


def say_json_list(values: Iterable[object]) -> None:
    """One JSON list, an item a line, without holding it in memory."""
    opening = "["
    for value in values:
        sys.stdout.write(opening + json.dumps(value, allow_nan=False))
        opening = ",\n"
    click.echo("[]" if opening == "[" else "]")


def pairs(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    """Click callback for a repeatable NAME=VALUE option."""
    found: dict[str, str] = {}
    for item in values:
        name, equals, value = item.partition("=")
        if not equals or not name.strip():
            raise click.BadParameter(f"{item!r} is not of the form {param.metavar}")
        if found.setdefault(name.strip(), value) != value:
            raise click.BadParameter(f"{name!r} is given twice")
    return found


where_option = click.option(
    "--where",
    multiple=True,
    callback=pairs,
    metavar="COLUMN=VALUE",
    help="Take only these rows. Repeatable.",
)
date_format_option = click.option(
    "--date-format", metavar="FORMAT", help="How times are spelled, as in strptime."
)


@contextmanager
def progress_bar(label: str, *, streaming: bool = False) -> Iterator[Progress]:
    """A bar on standard error, shown only on a terminal that results are not `streaming` to."""
    if not sys.stderr.isatty() or (streaming and sys.stdout.isatty()):
        yield silent
        return
    from rich import progress
    from rich.console import Console

    with progress.Progress(
        *progress.Progress.get_default_columns(),
        progress.MofNCompleteColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
