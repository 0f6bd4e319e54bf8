"""What the project's suite file says of the canaries that are logged."""

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any, cast

from dedrift.project.start import starter
from dedrift.records.questions import id_in_traces
from dedrift.records.record import Record
from dedrift.suite.canary import input_mapping


class ProjectSuite:
    def __init__(self, path: Path) -> None:
        self._path = path
        unedited = starter("canaries.yaml")
        self._unedited = path.exists() and path.read_bytes() == unedited
        # The starter suite is sound, and seldom the log's: it is read only if an id may be its own.
        self._unread = set(unedited.decode().split()) if self._unedited else set()
        self._fields = self._read() if path.exists() and not self._unedited else {}

    @property
    def canaries(self) -> dict[str, dict[str, Any]]:
        """The fields of each one's records, under both of its ids. None, for the starter suite."""
        return {} if self._unedited else self._fields

    def recall(self, canaries: Collection[str], newest_first: Iterable[Record]) -> None:
        """A file that is gone counts as it last was, which its canaries' stored records show."""
        for record in newest_first:
            if record["canary_id"] in canaries:
                self._fields.setdefault(record["canary_id"], dict(record))

    def _read(self) -> dict[str, dict[str, Any]]:
        from dedrift.suite.reading import read_suite

        canaries = read_suite(self._path).canaries
        traced = {id_in_traces(canary): canary for canary in reversed(canaries)}
        named = traced | {canary.id: canary for canary in canaries}
        return {name: canary.record_fields() for name, canary in named.items()}

    def fill_in(self, record: Record) -> None:
        """Ids may match the starter suite's by chance, so there the input must match too."""
        if record["canary_id"] in self._unread:
            self._fields, self._unread = self._read(), set()
        fields = self._fields.get(record["canary_id"])
        if fields and not (
            self._unedited and input_mapping(record.get("input")) != fields["input"]
        ):
            for key in ("family", "expect", "critical"):
                if key in fields:
                    cast(dict[str, Any], record).setdefault(key, fields[key])
