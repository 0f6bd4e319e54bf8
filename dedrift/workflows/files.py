"""Writing an output file so that no reader ever sees half of it."""

import os
import shutil
from pathlib import Path

from dedrift.errors import DedriftError


def write_atomically(path: Path, text: str) -> None:
    data = text.encode(errors="replace")
    if path.exists() and not path.is_file():  # a device or a pipe cannot be replaced
        path.write_bytes(data)
        return
    target = path.resolve()
    draft = target.with_name(f".{target.name}.{os.getpid()}.tmp")
    try:
        draft.write_bytes(data)
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        if draft.exists():
            draft.unlink()
        raise DedriftError(f"Cannot write {path}: {error.strerror}.") from error
