"""Made-up secrets, and where to look for them."""

import sqlite3
import string
from contextlib import closing
from pathlib import Path
from random import Random

from dedrift.store.codec import unpack

PACKED = ("records", "frames", "incidents")


def noise(length, alphabet=string.ascii_letters + string.digits):
    return "".join(Random(length).choices(alphabet, k=length))


def stored():
    """The bytes of the store and of the files beside it, and all that is compressed in it."""
    files = [path.read_bytes() for path in Path(".dedrift").iterdir()]
    with closing(sqlite3.connect(".dedrift/state.db")) as db:
        blobs = [blob for table in PACKED for (blob,) in db.execute(f"SELECT body FROM {table}")]
    return b"".join([*files, *map(unpack, blobs)]).decode("latin-1")
