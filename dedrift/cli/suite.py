from pathlib import Path

import click

from dedrift.cli import common
from dedrift.cli.log import reading_options
from dedrift.errors import DedriftError
from dedrift.text import counted


@click.group()
def suite() -> None:
    """Draft a suite of canaries, or audit one."""


@suite.command("from")
@reading_options
@click.option(
    "-n",
    "size",
    type=click.IntRange(1, 3000),
    default=25,
    show_default=True,
    help="The most canaries to choose.",
)
@click.option("--out", type=common.OUTPUT_FILE, help="Write to FILE, which must not exist.")
def from_(
    files: tuple[str, ...],
    file_format: str | None,
    rows: str | None,
    mapping: dict[str, str],
    where: dict[str, str],
    size: int,
    out: Path | None,
) -> None:
    """Draft a suite from traces, or any file that `log` reads.

    It chooses varied questions, sorts them into families, keeps the tools' results, and suggests
    expectations as comments.
    """
    from dedrift.importers.draft import draft
    from dedrift.importers.source import ImportOptions, Source

    if out and out.exists():
        raise DedriftError(f"{out} exists, and is never overwritten. Name another with --out.")
    reading = ImportOptions(mapping, where, format=file_format, rows=rows, questions_only=True)
    result = draft([Source(path, reading) for path in files], size)
    if out:
        try:
            out.parent.mkdir(parents=True, exist_ok=True)
            with out.open("x", encoding="utf-8") as file:
                file.write(result.text)
        except OSError as error:
            raise DedriftError(f"Cannot write {out}: {error.strerror}.") from None
        common.say(f"Wrote {counted(result.canaries, 'canary')} to {out}.")
    else:
        click.echo(result.text, nl=False)
    common.note(
        *result.notes,
        "The inputs are your users' own words. Secrets are masked, but names and addresses are"
        " not: read the suite before you commit it.",
    )


@suite.command()
@common.project_option
@common.json_option
def audit(directory: Path, as_json: bool) -> None:
    """Name the poor canaries, and say how soon faults would be paged.

    It reads stored answers, plants a handful of faults in them, and runs anytime mode on those.
    It makes no call and stores nothing.
    """
    from dedrift.audit import command, output

    with common.progress_bar("Planting faults") as progress:
        result = command.audit(directory, progress)
    if as_json:
        common.say_json(output.document(result))
    else:
        common.say(*output.lines(result))
