from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from dedrift.cli import common
from dedrift.text import counted, listed

if TYPE_CHECKING:
    from dedrift.upkeep.forget import Erasure


@click.command()
@click.argument("text")
@click.option("--dry-run", is_flag=True, help="Say where the text is, and change nothing.")
@common.project_option
def forget(text: str, dry_run: bool, directory: Path) -> None:
    """Remove TEXT, such as a customer's name, from everything in the store.

    It is found in any letter case, and is also masked in the answers that arrive later. This
    cannot be undone. Backups and the suite are not changed: those that hold it are listed.
    """
    from dedrift.upkeep import forget as workflow

    with common.progress_bar("Searching") as progress:
        done = workflow.forget(directory, text, dry_run=dry_run, progress=progress)
    common.say(_outcome(done, dry_run), *_what_remains(done))


def _outcome(done: "Erasure", dry_run: bool) -> str:
    places = f"{counted(done.records, 'record')} of {counted(done.cycles, 'cycle')}"
    if done.others:
        places += f", and {counted(done.others, 'other place')} in the store"
    found = f"{'Would remove' if dry_run else 'Removed'} the text from {places}."
    if not (done.records or done.others):
        found = "The store does not hold the text."
    return (
        f"{found} {'Nothing was changed' if dry_run else 'It will be masked in new answers too'}."
    )


def _what_remains(done: "Erasure") -> Iterator[str]:
    if done.words_left:
        yield f"Where they occur alone, these words stay: {listed(map(repr, done.words_left))}."
    if done.longer_words:
        yield f"It stays where it is part of {listed(map(repr, done.longer_words))}."
    for file, lines in done.lines.items():
        where = f"line{'s' * (len(lines) > 1)} {listed(map(str, lines), 50)}"
        yield f"{file} still holds it, on {where}."
    for file in done.backups:
        yield f"The backup {file} still holds it. Delete it, or make it anew."
    for file in done.unreadable:
        yield f"{file} could not be read, and may hold it."
    yield "Logs, exports, reports, sent pages and backups that were moved were not searched."
