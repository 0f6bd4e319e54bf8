"""What the project's suite adds to imported records: family, expectation and criticality."""

from typing import Any, cast

from dedrift.model.record import Record
from dedrift.model.suite import input_mapping
from dedrift.workflows.start import starter
from dedrift.workflows.workspace import Workspace


class ProjectSuite:
    def __init__(self, workspace: Workspace) -> None:
        path = workspace.directory / workspace.config.project.suite
        self._fields: dict[str, dict[str, Any]] = {}
        self._unedited = False
        if path.exists():
            from dedrift.importers.suite import read_suite

            self._fields = {c.id: c.record_fields() for c in read_suite(path).canaries}
            self._unedited = path.read_bytes() == starter("canaries.yaml")

    def fill_in(self, record: Record) -> None:
        """Ids may match the starter suite's by chance, so there the input must match too."""
        fields = self._fields.get(record["canary_id"])
        if fields and not (
            self._unedited and input_mapping(record.get("input")) != fields["input"]
        ):
            for key in ("family", "expect", "critical"):
                if key in fields:
                    cast(dict[str, Any], record).setdefault(key, fields[key])
