import json
from pathlib import Path

import pytest

from dedrift.importers.source import ImportOptions, Source


class Read(list):
    """The records of a file, with its source's `notes`, `partial` and `places`."""


@pytest.fixture(scope="session")
def samples():
    """Result files that the real tools wrote. The scripts beside them say how."""
    return Path(__file__).parents[1] / "fixtures" / "importers"


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    """Imports a path, bytes, text, or a list of rows as JSONL. Keywords are --map."""
    scratch = tmp_path_factory.mktemp("read") / "log"

    def read(content, mapping=(), where=(), date_format=None, **more):
        if isinstance(content, list):
            content = "".join(json.dumps(row) + "\n" for row in content)
        if not isinstance(content, Path):
            scratch.write_bytes(content.encode() if isinstance(content, str) else content)
            content = scratch
        source = Source(str(content), ImportOptions(dict(mapping) | more, dict(where), date_format))
        placed = list(source)
        records = Read(record for _, record in placed)
        records.places = [place for place, _ in placed]
        records.notes = " ".join(source.notes)
        records.partial = {cycle for cycle, marks in source.marks.items() if "partial" in marks}
        return records

    return read
