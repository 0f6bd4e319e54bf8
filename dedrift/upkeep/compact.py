"""Writing the store anew, after something was taken out of it."""

import sqlite3

from dedrift.errors import DedriftError
from dedrift.store import Store


def compact(store: Store, done: str) -> None:
    """`done` says what has happened already, should this fail."""
    try:
        store.compact()
    except sqlite3.OperationalError as error:
        raise DedriftError(
            f"{done}, but the file could not be written anew ({error}). That takes free space of"
            " twice the size of what remains. Make room, and run the command again."
        ) from error
