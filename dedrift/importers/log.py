"""`dedrift log`: importing records, all or nothing."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from pathlib import Path

from dedrift.errors import DedriftError
from dedrift.importers import dates, merge
from dedrift.importers.mixtures import Mixtures
from dedrift.importers.origin import CycleMark, Origin
from dedrift.importers.retries import Retries
from dedrift.importers.second_core import SecondCore
from dedrift.progress import Progress, silent
from dedrift.project.arrival import store_cycle
from dedrift.project.forgotten import forgetter
from dedrift.project.roster import ROSTER
from dedrift.project.suite_file import ProjectSuite
from dedrift.project.workspace import STORE_FILE, Workspace, open_workspace
from dedrift.records.cycle import Cycle, CycleState
from dedrift.records.record import Record
from dedrift.records.secrets import Masker
from dedrift.signatures.verdicts import check_and_mask
from dedrift.store.spool import Placed
from dedrift.text import counted, listed

_REPORT_EVERY = 1000
_RECALLED_CYCLES = 8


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
    sources: Sequence[Origin],
    options: LogOptions,
    now: float,
    progress: Progress = silent,
) -> Imported:
    sources = list({source.identity: source for source in sources}.values())
    new_folders = [folder for folder in (directory / STORE_FILE).parents if not folder.exists()]
    with open_workspace(directory, create=True) as workspace:
        try:
            return _Import(workspace, options, now).run(sources, progress)
        except BaseException:
            if workspace.new_history:
                _take_back(workspace, new_folders)
            raise


def _take_back(workspace: Workspace, new_folders: Sequence[Path]) -> None:
    """An empty store would hide that one was lost. Another process may have used it meanwhile."""
    with suppress(OSError, sqlite3.Error), workspace.store.writing():
        if not workspace.store.cycles.everything():
            (workspace.directory / STORE_FILE).unlink()
    for folder in new_folders:
        with suppress(OSError):
            folder.rmdir()


class _Import:
    """Reads every file into the spool, and then stores their cycles in one transaction."""

    def __init__(self, workspace: Workspace, options: LogOptions, now: float) -> None:
        self._workspace = workspace
        self._store = workspace.store
        self._options = options
        self._now = now
        self._spool = workspace.store.spool()
        self._suite = ProjectSuite(workspace.suite_path)
        if not workspace.suite_path.exists() and (known := self._store.load(ROSTER).canaries):
            lately = islice(self._store.cycles.backwards(), _RECALLED_CYCLES)
            self._suite.recall(known, chain.from_iterable(map(self._store.records.of, lately)))
        self._masker = Masker()
        self._forgetter = forgetter(self._store)
        self._retries = Retries(self._store, self._spool)
        self._mixtures = Mixtures(options.mixed_models)
        self._marks: defaultdict[str, set[CycleMark]] = defaultdict(set)
        self._by_date: set[str] = set()  # the imported cycles that their dates put in order
        self._late: dict[str, int] = {}  # how many records each closed cycle turned away
        self._pruned: list[str] = []  # the cycles whose rows were passed over
        self._newest_before: Cycle | None = None
        self._result = Imported()

    def run(self, sources: Sequence[Origin], progress: Progress) -> Imported:
        spool = self._spool
        with closing(SecondCore(spool, lambda: self._workspace.extractor)) as second:
            for source in sources:
                spool.add(self._arriving(source, progress), second.offer)
            second.offer(*spool.cycles)
            notes = list(dict.fromkeys(note for source in sources for note in source.notes))
            if not spool.cycles and any(source.waived for source in sources):
                raise DedriftError(" ".join([*notes, "Nothing remains to import."]))
            with self._store.writing():
                self._newest_before = self._store.cycles.newest()
                self._workspace.keep_roster()
                if lineage := next((source.lineage for source in sources if source.lineage), None):
                    self._retries.settle(lineage, self._marked("partial"))
                for done, name in enumerate(spool.cycles, 1):
                    if name not in self._retries.replaced:
                        self._take(name, second.frame(name))
                    progress(done, len(spool.cycles))
                dates.refuse_misdated(self._store, self._by_date, self._now)
                self._hold_back()
        self._result.notes = [*self._workspace.opening_notes, *notes, *self._notes()]
        return self._result

    def _arriving(self, source: Origin, progress: Progress) -> Iterator[Placed]:
        for done, (place, record) in enumerate(source):
            if done % _REPORT_EVERY == 0:
                progress(done, None)
            self._suite.fill_in(record)
            check_and_mask(record, self._masker)
            yield place, self._forgetter.cleaned(record)  # or a stored call would seem a new one
        for name, marks in source.marks.items():
            self._marks[name] |= marks

    def _marked(self, mark: CycleMark) -> list[str]:
        return sorted(name for name, marks in self._marks.items() if mark in marks)

    def _take(self, name: str, frame: bytes | None) -> None:
        """`frame` is that of all the rows of the files, if it is known already."""
        cycle, files = self._store.cycles.get(name), self._spool.files(name)
        if cycle and self._store.cycles.is_pruned(cycle):
            self._result.known += sum(map(len, files))
            self._pruned.append(name)
            return
        closed = cycle is not None and cycle.state not in ("open", "held")
        replacing = self._options.replace and not closed
        stored = self._store.records.of(cycle) if cycle and not replacing else []
        incoming = self._retries.without_repeats(name, merge.joined(files))
        if closed:
            fresh = merge.late_records(stored, incoming, self._marks[name])
        else:
            fresh = merge.new_records(stored, incoming)
        known = sum(map(len, files)) - len(fresh)
        self._result.known += known
        if fresh and closed:
            self._turn_away(name, fresh)
        elif fresh:
            records = stored + [record for _, record in fresh]
            self._keep(name, records, None if known or stored else frame)
            self._result.added += len(fresh)

    def _keep(self, name: str, records: list[Record], frame: bytes | None) -> None:
        cycles, marks = self._store.cycles, self._marks[name]
        self._mixtures.check(name, records)
        if not (in_turn := "in_turn" in marks):
            self._by_date.add(name)
            if self._newest_before and not any("ts" in record for record in records):
                dates.refuse_backfill(self._store, name, self._newest_before)
        cycle = cycles.get(name) or cycles.add(name, "open", self._now, candidate="round" in marks)
        cycle = replace(cycle, partial="partial" in marks or name in self._retries.repeated)
        state: CycleState = "closed" if cycle.retest_of else "open"
        store_cycle(self._workspace, cycle, records, state, self._now, in_turn=in_turn, frame=frame)
        if not cycle.retest_of:
            self._result.cycles += 1

    def _turn_away(self, name: str, late: Sequence[Placed]) -> None:
        if not self._options.skip_closed:
            raise DedriftError(
                f"{late[0][0]}: cycle {name!r} is closed, as a baseline, a check or a run has used"
                f" it, so it cannot take {counted(len(late), 'more record')}. Nothing was"
                " imported. --skip-closed imports the rest; --keep-open holds a growing cycle back."
            )
        self._late[name] = len(late)

    def _hold_back(self) -> None:
        """A cycle is held only until the next import."""
        cycles = self._store.cycles
        cycles.set_state((cycle.id for cycle in cycles.in_state("held")), "open")
        newest = cycles.newest() if self._options.keep_open else None
        for cycle in (*map(cycles.get, self._marked("held")), newest):
            if cycle and cycle.state == "open":
                cycles.set_state([cycle.id], "held")
                self._result.held = cycle.id

    def _notes(self) -> list[str]:
        notes = self._retries.notes() + self._mixtures.notes()
        if self._late:
            late = counted(sum(self._late.values()), "late record")
            notes.append(f"Left out {late} of the closed cycles {listed(self._late)}.")
        if self._pruned:
            notes.append(f"Passed over the cycles that were pruned: {listed(self._pruned, 3)}.")
        return notes
