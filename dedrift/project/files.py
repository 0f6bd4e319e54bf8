"""Writing an output file so that no reader ever sees half of it."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dedrift.errors import DedriftError

OWNER_ONLY = 0o600  # for whatever may hold an answer
WORLD_READABLE = 0o644  # for what another user's service collects


def write_atomically(path: Path, text: str, mode: int = OWNER_ONLY) -> None:
    """The file gets this mode, whatever the umask and whatever mode it had."""
    data = text.encode(errors="replace")
    if path.exists() and not path.is_file():  # a device or a pipe cannot be replaced
        path.write_bytes(data)
        return
    with drafting(path, mode) as draft:
        draft.write_bytes(data)


@contextmanager
def drafting(path: Path, mode: int = OWNER_ONLY) -> Iterator[Path]:
    """An empty, private file, which takes the place of `path` if the block ends well."""
    target = path.resolve()
    try:
        handle, name = tempfile.mkstemp(".tmp", f".{target.name}.", target.parent)
        os.close(handle)
        draft = Path(name)
        try:
            yield draft
            draft.chmod(mode)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise DedriftError(f"Cannot write {path}: {error.strerror}.") from error
