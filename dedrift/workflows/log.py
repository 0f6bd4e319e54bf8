"""Importing records, all or nothing, and exporting them again."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import Any, Protocol, cast

from dedrift.errors import DedriftError
from dedrift.progress import Progress, silent
from dedrift.records.cycle import Cycle
from dedrift.records.record import FIELD_ORDER, Record
from dedrift.records.secrets import without_credentials
from dedrift.store.spool import Placed
from dedrift.suite.canary import input_mapping
from dedrift.text import counted, listed
from dedrift.times import iso
from dedrift.workflows.arrival import store_cycle
from dedrift.workflows.merge import new_records
from dedrift.workflows.start import starter
from dedrift.workflows.workspace import Workspace, open_workspace


class ProjectSuite:
    def __init__(self, workspace: Workspace) -> None:
        path = workspace.directory / workspace.config.project.suite
        self._fields: dict[str, dict[str, Any]] = {}
        self._unedited = False
        if path.exists():
            from dedrift.suite.reading import read_suite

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


_REPORT_EVERY = 1000
_DAY = 86400


class RecordSource(Protocol):
    notes: list[str]
    partial: set[str]

    def __iter__(self) -> Iterator[Placed]: ...


@dataclass(frozen=True)
class LogOptions:
    keep_open: bool = False  # hold the newest cycle back from baselines and checks
    replace: bool = False  # the files' cycles replace the stored ones, if those are unused
    skip_closed: bool = False  # leave out late records, instead of refusing the import
    mixed_models: bool = False  # a cycle may ask one canary of several models


@dataclass
class Imported:
    added: int = 0
    known: int = 0  # already stored
    cycles: int = 0  # that took records
    held: str | None = None
    notes: list[str] = field(default_factory=list)


def log(
    directory: Path,
    sources: Sequence[RecordSource],
    options: LogOptions,
    now: float,
    progress: Progress = silent,
) -> Imported:
    with open_workspace(directory, create=True) as workspace:
        spool = workspace.store.spool()
        for source in sources:
            spool.add(without_credentials(_counting(source, progress)))
        partial = {name for source in sources for name in source.partial}
        with workspace.store.writing():
            batch = _Import(workspace, options, partial, now)
            for done, (name, files) in enumerate(spool, 1):
                batch.take(name, files)
                progress(done, len(spool.cycles))
            result = batch.finish()
    result.notes[:0] = dict.fromkeys(note for source in sources for note in source.notes)
    return result


def _counting(source: Iterable[Placed], progress: Progress) -> Iterator[Placed]:
    for done, placed in enumerate(source):
        if done % _REPORT_EVERY == 0:
            progress(done, None)
        yield placed


class _Import:
    def __init__(
        self, workspace: Workspace, options: LogOptions, partial: Collection[str], now: float
    ) -> None:
        self.workspace = workspace
        self.cycles = workspace.store.cycles
        self.options = options
        self.partial = partial
        self.now = now
        self.suite = ProjectSuite(workspace)
        self.result = Imported()
        self.late: dict[str, int] = {}
        self.mixed: dict[str, list[str]] = {}

    def take(self, name: str, files: Sequence[Sequence[Placed]]) -> None:
        cycle = self.cycles.get(name)
        closed = cycle is not None and cycle.state not in ("open", "held")
        replacing = self.options.replace and not closed
        records = self.workspace.store.records.of(cycle) if cycle and not replacing else []
        fresh: list[Placed] = []
        for incoming in files:
            added = new_records(records, incoming)
            self.result.known += len(incoming) - len(added)
            records += [record for _, record in added]
            fresh += added
        if fresh and closed:
            self._turn_away(name, fresh)
        elif fresh:
            self._keep(cycle or self.cycles.add(name, "open", self.now), records, fresh)

    def _keep(self, cycle: Cycle, records: Sequence[Record], fresh: Sequence[Placed]) -> None:
        self._check_models(cycle.id, records)
        for _, record in fresh:
            self.suite.fill_in(record)
        cycle = replace(cycle, partial=cycle.id in self.partial)
        store_cycle(self.workspace, cycle, records, "open", self.now)
        self.result.added += len(fresh)
        self.result.cycles += 1

    def _turn_away(self, name: str, fresh: Sequence[Placed]) -> None:
        if not self.options.skip_closed:
            raise DedriftError(
                f"{fresh[0][0]}: cycle {name!r} is closed, as a baseline, a check or a run has used"
                f" it, so it cannot take {counted(len(fresh), 'more record')}. Nothing was"
                " imported. --skip-closed imports the rest; --keep-open holds a growing cycle back."
            )
        self.late[name] = len(fresh)

    def _check_models(self, name: str, records: Sequence[Record]) -> None:
        """Several models that answer the same canaries are several agents, not one cycle."""
        models = sorted({record["model"] for record in records if "model" in record})
        if len(models) < 2 or self.options.mixed_models:
            return
        asked = defaultdict(set)
        for record in records:
            if "model" in record:
                asked[record["canary_id"]].add(record["model"])
        if sum(len(names) > 1 for names in asked.values()) * 2 > len(asked):
            raise DedriftError(
                f"Cycle {name!r} mixes the models {listed(models, 10)}. Choose one with --where"
                " model=NAME, or add --mixed-models if the agent really uses them all."
            )
        self.mixed[name] = models

    def _check_dates(self) -> None:
        """A cycle that is misdated far ahead would stay the newest, and hide all that follow."""
        for later, earlier in pairwise(self.cycles.backwards()):
            if later.position[0] < self.now + _DAY:
                return
            if later.position[0] - earlier.position[0] > 30 * _DAY:
                raise DedriftError(
                    f"Cycle {later.id!r} is dated {iso(later.position[0])}: in the future, and over"
                    f" 30 days after cycle {earlier.id!r}. Correct its `ts`. Nothing was imported."
                )

    def finish(self) -> Imported:
        self.cycles.set_state((cycle.id for cycle in self.cycles.in_state("held")), "open")
        self._check_dates()
        newest = self.cycles.newest()
        if self.options.keep_open and newest and newest.state == "open":
            self.cycles.set_state([newest.id], "held")
            self.result.held = newest.id
        if self.late:
            late = counted(sum(self.late.values()), "late record")
            self.result.notes.append(f"Left out {late} of the closed cycles {listed(self.late)}.")
        if self.mixed:
            models = listed(sorted({model for names in self.mixed.values() for model in names}))
            self.result.notes.append(f"Mixed models ({models}) in the cycles {listed(self.mixed)}.")
        return self.result


def export(
    directory: Path, candidate: str | None = None, progress: Progress = silent
) -> Iterator[dict[str, Any]]:
    """The history's records as `log` reads them, or one candidate's."""
    with open_workspace(directory) as workspace:
        cycles = [workspace.cycle(candidate)] if candidate else workspace.store.cycles.everything()
        for done, cycle in enumerate(cycles):
            progress(done, len(cycles))
            if candidate or not cycle.candidate:
                for record in workspace.store.records.of(cycle):
                    row = {
                        key: value for key in FIELD_ORDER if (value := record.get(key)) is not None
                    }
                    yield row | {"ts": iso(record["ts"])} if "ts" in record else row
