"""Importing records, all or nothing, and exporting them again."""

import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

from dedrift.errors import DedriftError
from dedrift.importers.merge import joined, new_records, same_call
from dedrift.importers.origin import MARKS, Origin
from dedrift.importers.second_core import SecondCore
from dedrift.progress import Progress, silent
from dedrift.project.arrival import store_cycle
from dedrift.project.suite_file import ProjectSuite
from dedrift.project.workspace import STORE_FILE, Workspace, open_workspace
from dedrift.records.cycle import Cycle, CycleState
from dedrift.records.record import FIELD_ORDER, Record
from dedrift.records.secrets import Masker
from dedrift.signatures.verdicts import check_and_mask
from dedrift.store.spool import Placed, Spool
from dedrift.suite.canary import input_mapping
from dedrift.text import counted, listed
from dedrift.times import iso

_DATE = re.compile(r"20\d\d\D?[01]\d\D?[0-3]\d").search
_REPORT_EVERY = 1000
_DAY = 86400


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
            result = _log(workspace, sources, options, now, progress)
        except BaseException:
            if workspace.new_history:
                _take_back(workspace, new_folders)
            raise
    result.notes[:0] = workspace.opening_notes
    return result


def _take_back(workspace: Workspace, new_folders: Sequence[Path]) -> None:
    """An empty store would hide that one was lost. Another process may have used it meanwhile."""
    with suppress(OSError, sqlite3.Error), workspace.store.writing():
        if not workspace.store.cycles.everything():
            (workspace.directory / STORE_FILE).unlink()
    for folder in new_folders:
        with suppress(OSError):
            folder.rmdir()


def _log(
    workspace: Workspace,
    sources: Sequence[Origin],
    options: LogOptions,
    now: float,
    progress: Progress,
) -> Imported:
    spool, masker, suite = workspace.store.spool(), Masker(), ProjectSuite(workspace.suite_path)

    def arriving(source: Origin) -> Iterator[Placed]:
        for done, placed in enumerate(source):
            if done % _REPORT_EVERY == 0:
                progress(done, None)
            suite.fill_in(placed[1])
            check_and_mask(placed[1], masker)
            yield placed

    with closing(SecondCore(spool, lambda: workspace.extractor)) as second:
        for source in sources:
            spool.add(arriving(source), second.offer)
        second.offer(*spool.cycles)
        notes = list(dict.fromkeys(note for source in sources for note in source.notes))
        if not spool.cycles and any(source.waived for source in sources):
            raise DedriftError(" ".join([*notes, "Nothing remains to import."]))
        with workspace.store.writing():
            batch = _Import(workspace, options, sources, now)
            for done, name in enumerate(batch.settle_retries(spool), 1):
                batch.take(name, spool.files(name), second.frame(name))
                progress(done, len(spool.cycles))
            result = batch.finish()
    result.notes[:0] = notes
    return result


class _Import:
    def __init__(
        self, workspace: Workspace, options: LogOptions, sources: Sequence[Origin], now: float
    ) -> None:
        self.workspace = workspace
        self.cycles = workspace.store.cycles
        self.options = options
        self.partial = {name for source in sources for name in source.partial}
        self.held = {name for source in sources for name in source.held}
        self.in_turn = {name for source in sources for name in source.in_turn}
        self.rounds = {name for source in sources for name in source.rounds}
        self.final = {name for source in sources for name in source.final}
        self.with_ids = {name for source in sources for name in source.with_ids}
        self.lineage = next((source.lineage for source in sources if source.lineage), None)
        self.taken_over: dict[str, set[str]] = {}  # of a retry, the calls that closed cycles hold
        self.now = now
        self._newest = self.cycles.newest()
        self.result = Imported()
        self.late: dict[str, int] = {}
        self.mixed: dict[str, list[str]] = {}
        self.varied: dict[str, None] = {}
        self.brought: set[str] = set()

    def settle_retries(self, spool: Spool) -> list[str]:
        """The cycles to take. A retry repeats the calls of the run before it, and replaces it."""
        if self.lineage is None:
            return list(spool.cycles)
        stored = {cycle.id: cycle for cycle in self.cycles.everything()}
        attempts = defaultdict(list)
        for name in sorted({*stored, *spool.cycles}):
            attempts[self.lineage(name)].append(name)

        def records(name: str) -> list[Record]:
            if name in spool.cycles:
                return [record for file in spool.files(name) for _, record in file]
            return self.workspace.store.records.of(stored[name])

        replaced = set()
        for first, retry in (pair for names in attempts.values() for pair in pairwise(names)):
            if first not in spool.cycles and retry not in spool.cycles:
                continue
            cycle, before = stored.get(first), records(first)
            moments = {(same_call(record), record.get("ts")) for record in before}
            cut_short = first in self.partial or (cycle and cycle.partial)
            if not cut_short and moments.isdisjoint(
                (same_call(r), r.get("ts")) for r in records(retry)
            ):
                continue
            taken = self.taken_over.get(first, set())
            if cycle and cycle.state == "closed":
                kept = self.workspace.store.records.of(cycle)
                taken = taken | {same_call(record) for record in kept if "errors" not in record}
            elif not (retry in stored and stored[retry].state == "closed" and cycle):
                replaced.add(first)
                if cycle:
                    self.cycles.remove(cycle)
                self.result.notes.append(
                    f"The run {first} was retried, and counts once, as {retry}."
                )
            if taken:
                self.taken_over[retry] = taken
                self.partial.add(retry)
        return [name for name in spool.cycles if name not in replaced]

    def take(self, name: str, files: Sequence[Sequence[Placed]], frame: bytes | None) -> None:
        """`frame` is that of all the rows of the files, if it is known already."""
        cycle = self.cycles.get(name)
        closed = cycle is not None and cycle.state not in ("open", "held")
        replacing = self.options.replace and not closed
        records = self.workspace.store.records.of(cycle) if cycle and not replacing else []
        incoming = joined(files)
        if taken := self.taken_over.get(name):
            incoming = [placed for placed in incoming if same_call(placed[1]) not in taken]
        if closed and name in self.with_ids:  # even if another release read them otherwise
            stored = {record.get("id") for record in records}
            fresh = [placed for placed in incoming if placed[1].get("id", "") not in stored]
        elif closed and name in self.final and _is_stored_run(records, incoming):
            fresh = []
        else:
            fresh = new_records(records, incoming)
        self.result.known += (known := sum(map(len, files)) - len(fresh))
        frame = None if known or records else frame
        if fresh and closed:
            self._turn_away(name, fresh)
        elif fresh:
            records += [record for _, record in fresh]
            cycle = cycle or self.cycles.add(name, "open", self.now, candidate=name in self.rounds)
            self._keep(cycle, records, len(fresh), frame)

    def _keep(self, cycle: Cycle, records: list[Record], added: int, frame: bytes | None) -> None:
        self._check_models(cycle.id, records)
        if not (cycle.id in self.in_turn or any("ts" in record for record in records)):
            self._check_order(cycle.id)
        self.varied |= dict.fromkeys(_with_several_questions(records))
        cycle = replace(cycle, partial=cycle.id in self.partial)
        in_turn = cycle.id in self.in_turn
        state: CycleState = "closed" if cycle.round_of else "open"
        store_cycle(self.workspace, cycle, records, state, self.now, in_turn=in_turn, frame=frame)
        if not in_turn:
            self.brought.add(cycle.id)
        self.result.added += added
        self.result.cycles += not cycle.round_of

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
        # A call that failed names the alias that it asked for, and not the model behind it.
        answered = [record for record in records if "model" in record and "errors" not in record]
        models = sorted({record["model"] for record in answered})
        if len(models) < 2 or self.options.mixed_models:
            return
        asked = defaultdict(set)
        for record in answered:
            asked[record["canary_id"]].add(record["model"])
        if sum(len(names) > 1 for names in asked.values()) * 2 > len(asked):
            raise DedriftError(
                f"Cycle {name!r} mixes the models {listed(models, 10)}. Choose one with --where"
                " model=NAME, or add --mixed-models if the agent really uses them all."
            )
        self.mixed[name] = models

    def _check_order(self, name: str) -> None:
        """Undated cycles count as they arrive, so old ones could pass for a recovery."""
        if not (self._newest and _DATE(name) and self.workspace.store.incidents.active()):
            return
        if name < self._newest.id and re.sub(r"\d", "0", name) == re.sub(
            r"\d", "0", self._newest.id
        ):
            raise DedriftError(
                f"Cycle {name!r} has no `ts`, and by its name is older than {self._newest.id!r}. It"
                " would count as the newest, and pass for a recovery from the open incident. Give"
                " its records a `ts`. Nothing was imported."
            )

    def _check_dates(self) -> None:
        """A cycle that is misdated far ahead would stay the newest, and hide all that follow."""
        for later, earlier in pairwise(self.cycles.backwards()):
            if later.position[0] < self.now + _DAY:
                return
            if later.id in self.brought and later.position[0] - earlier.position[0] > 30 * _DAY:
                raise DedriftError(
                    f"Cycle {later.id!r} is dated {iso(later.position[0])}: in the future, and over"
                    f" 30 days after cycle {earlier.id!r}. Correct its `ts`. Nothing was imported."
                )

    def finish(self) -> Imported:
        self.cycles.set_state((cycle.id for cycle in self.cycles.in_state("held")), "open")
        self._check_dates()
        newest = self.cycles.newest() if self.options.keep_open else None
        for cycle in (*map(self.cycles.get, sorted(self.held)), newest):
            if cycle and cycle.state == "open":
                self.cycles.set_state([cycle.id], "held")
                self.result.held = cycle.id
        if self.varied:
            self.result.notes.append(
                "Warning: one id holds several different questions in a cycle, so their answers"
                f" count as repetitions of one: {listed(map(repr, self.varied))}. If they are"
                " separate canaries, import again with --replace and --map canary_id=COLUMN."
            )
        if self.late:
            late = counted(sum(self.late.values()), "late record")
            self.result.notes.append(f"Left out {late} of the closed cycles {listed(self.late)}.")
        if self.mixed:
            models = listed(sorted({model for names in self.mixed.values() for model in names}))
            self.result.notes.append(f"Mixed models ({models}) in the cycles {listed(self.mixed)}.")
        return self.result


def _is_stored_run(stored: Sequence[Record], incoming: Sequence[Placed]) -> bool:
    """A tool's finished run is the same run, even if another release read it a little otherwise."""
    agents = [(record.get("model"), record.get("config")) for record in stored]
    same = ((record.get("model"), record.get("config")) in agents for _, record in incoming)
    return len(incoming) <= len(stored) and all(same)


def _with_several_questions(records: Sequence[Record]) -> Iterator[str]:
    first: dict[str, Record] = {}
    for record in records:
        if "input" in record:
            other = first.setdefault(record["canary_id"], record)
            if other["input"] != record["input"] and _question(other) != _question(record):
                yield record["canary_id"]


def _question(record: Record) -> Any:
    given = input_mapping(record["input"])
    asked = given.get("text") or given.get("messages")
    return asked or {key: value for key, value in given.items() if key != "metadata"}


def export(
    directory: Path, candidate: str | None = None, progress: Progress = silent
) -> Iterator[dict[str, Any]]:
    """The records of the history and its extra rounds as `log` reads them, or one candidate's.

    A damaged cycle is passed over, and raises an error after the last record.
    """
    damaged = []
    with open_workspace(directory) as workspace:
        history = (c for c in workspace.store.cycles.everything() if c.round_of or not c.candidate)
        cycles = [workspace.cycle(candidate)] if candidate else list(history)
        in_turn = not _ordered_by_time([cycle for cycle in cycles if not cycle.round_of])
        for done, cycle in enumerate(cycles):
            progress(done, len(cycles))
            try:
                records = workspace.store.records.of(cycle)
            except sqlite3.DatabaseError as error:
                if "malformed" not in str(error):
                    raise
                records = []
            if len(records) < cycle.calls:
                damaged.append(cycle.id)
            marks = {
                "held": cycle.state in ("held", "running"),
                "partial": cycle.partial or cycle.state == "running",
                "in_turn": in_turn,
                "round": bool(cycle.round_of),
            }
            for record in records:
                yield _exported(record, [mark for mark in marks if marks[mark]])
    if damaged:
        raise DedriftError(
            f"The store is damaged, and the export lacks {counted(len(damaged), 'cycle')}:"
            f" {listed(damaged, 100)}. All the others are whole. Restore a backup, or log this"
            " export into a new project."
        )


def _ordered_by_time(cycles: Sequence[Cycle]) -> bool:
    """Whether an import would put these in this order by itself."""
    stamps = [cycle.ts for cycle in cycles if cycle.ts is not None]
    ahead = any(ts > cycle.stored_at + _DAY for cycle in cycles if (ts := cycle.ts))
    return len(stamps) in (0, len(cycles)) and stamps == sorted(stamps) and not ahead


def _exported(record: Record, marks: list[str]) -> dict[str, Any]:
    row = {key: value for key in FIELD_ORDER if (value := record.get(key)) is not None}
    if "ts" in record:
        row["ts"] = iso(record["ts"])
    return row | {MARKS: marks} if marks else row
