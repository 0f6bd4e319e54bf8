"""A running cycle in the store: begun, added to, resumed and closed."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from typing import Any, NamedTuple

from filelock import FileLock, Timeout

from dedrift.errors import DedriftError
from dedrift.project.arrival import store_cycle
from dedrift.project.forgotten import forgetter
from dedrift.project.workspace import STORE_FILE, Workspace
from dedrift.records.cycle import Cycle
from dedrift.records.record import Record
from dedrift.run.plan import RunPlan
from dedrift.signatures.verdicts import awaits_judge
from dedrift.store.meta import MetaKey
from dedrift.suite.canary import digest
from dedrift.text import counted
from dedrift.times import parse_duration, spell_duration


class _Plan(NamedTuple):
    terms: str = ""
    calls: int = 0


class _Judged(NamedTuple):
    cycle: str = ""
    judgements: Any = None


_RUNS = MetaKey("cycles run", int, 0)
_PLAN = MetaKey("plan of the running cycle", _Plan, _Plan())


def _judged(record: Record) -> MetaKey[_Judged]:
    name = "judgements of the running cycle's call {repetition} {canary_id}".format(**record)
    return MetaKey(name, _Judged, _Judged())


@contextmanager
def sole_run(workspace: Workspace, candidate: str | None) -> Iterator[None]:
    """The history and each candidate have their own lock. It ends with its process."""
    name = f"run-{digest(candidate)}.lock" if candidate else "run.lock"
    lock = FileLock((workspace.directory / STORE_FILE).with_name(name), mode=0o600)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise DedriftError(
            f"Another run of the suite is already running in {workspace.directory.resolve()},"
            " so this one made no calls. If that is common, run less often, or raise"
            " agent.concurrency."
        ) from None
    try:
        yield
    finally:
        lock.release()


class Journal:
    """One cycle, of the history or a candidate. It is stored from its first record on."""

    def __init__(self, workspace: Workspace, plan: RunPlan, candidate: str | None) -> None:
        self._workspace = workspace
        self._store = workspace.store
        self._plan = plan
        self._candidate = candidate
        self._forgetter = forgetter(workspace.store)
        self._cycle: Cycle | None = None
        self.records: list[Record] = []

    def resume(self) -> list[str]:
        """Take up what an earlier run left, or put it away. Returns notes on what was done."""
        with self._store.writing():
            if self._candidate:
                self._discard(self._candidate)
                return []
            running = self._store.cycles.in_state("running")
            cycle = next((cycle for cycle in running if not cycle.candidate), None)
            return self._take_up(cycle) if cycle else []

    def save(self, records: Sequence[Record]) -> None:
        if not records:
            return
        with self._store.writing():
            cycle = self._cycle or self._begin()
            for record in records:
                record["cycle_id"] = cycle.id
            self._store.records.append(cycle, list(map(self._as_saved, records)))
        self._cycle = cycle
        self.records += records

    def _as_saved(self, record: Record) -> Record:
        """Without what was forgotten, but under the suite's id, by which a run is resumed."""
        return {**self._forgetter.cleaned(record), "canary_id": record["canary_id"]}

    def save_judgements(self, record: Record) -> None:
        """Beside the record until the cycle closes, so that no verdict is paid for twice."""
        if not self._candidate:
            judgements = self._as_saved(record)["judgements"]
            with self._store.writing():
                self._store.keep(_judged(record), _Judged(record["cycle_id"], judgements))

    def close(self) -> Cycle:
        assert self._cycle, "a cycle is closed only once it has a record"
        with self._store.writing():
            return self._close(self._cycle, self.records, len(self._plan.calls), time.time())

    def _take_up(self, cycle: Cycle) -> list[str]:
        records = self._store.records.of(cycle)
        for record in records:
            name, judgements = self._store.load(_judged(record))
            if name == cycle.id:
                record["judgements"] = judgements
        terms, planned = self._store.load(_PLAN)
        if obstacle := self._obstacle(records, terms):
            closed = self._close(cycle, records, planned, max(r["ts"] for r in records))
            how = " as partial" if closed.partial else ""
            return [
                f"Closed the interrupted cycle {cycle.id}{how}, with {len(records):,} of its"
                f" {counted(planned, 'call')}: {obstacle}."
            ]
        self.records = self._still_gradable(cycle, records)
        if not self.records:
            self._store.cycles.remove(cycle)
            return []
        self._cycle = cycle
        return [f"Resumed {cycle.id}, which had {counted(len(self.records), 'call')} saved."]

    def _still_gradable(self, cycle: Cycle, records: list[Record]) -> list[Record]:
        """An answer that awaits a judge is asked again if only its masked form has survived."""
        kept = []
        for record in records:
            unjudged = set(awaits_judge(record)) - set(record.get("judgements", ()))
            if unjudged and self._forgetter.holds_mask(record):
                self._store.keep(_judged(record), _Judged())
            else:
                kept.append(record)
        if len(kept) < len(records):
            self._store.records.replace(cycle, kept)
        return kept

    def _discard(self, candidate: str) -> None:
        """Even if unfinished: its code may have been edited since, which no setting shows."""
        cycle = self._store.cycles.get(candidate)
        if cycle and not cycle.candidate:
            raise DedriftError(
                f"{candidate!r} is a cycle of the history. Give the candidate another name."
            )
        if cycle:
            self._store.cycles.remove(cycle)

    def _obstacle(self, records: Sequence[Record], terms: str) -> str | None:
        """Why the cycle cannot be resumed, if it cannot."""
        if terms != self._plan.terms:
            return "the suite or the agent's settings have changed since it began"
        age = time.time() - min(record["ts"] for record in records)
        if age < 0:
            return "the clock has been set back since it began"
        if age > parse_duration(self._workspace.config.agent.resume_within):
            return f"it began {spell_duration(age)} ago, which is beyond agent.resume_within"
        return None

    def _begin(self) -> Cycle:
        if self._candidate:
            return self._store.cycles.add(self._candidate, "running", time.time(), candidate=True)
        self._store.keep(_PLAN, _Plan(self._plan.terms, len(self._plan.calls)))
        return self._store.cycles.add(self._next_name(), "running", time.time())

    def _next_name(self) -> str:
        numbers = count(self._store.load(_RUNS) + 1)
        number = next(n for n in numbers if not self._store.cycles.get(f"r{n:05}"))
        self._store.keep(_RUNS, number)
        return f"r{number:05}"

    def _close(self, cycle: Cycle, records: Sequence[Record], planned: int, now: float) -> Cycle:
        cycle = replace(cycle, partial=len(records) < planned)
        self._workspace.keep_roster()
        return store_cycle(self._workspace, cycle, self._plan.in_order(records), "closed", now)
