"""Runs that a tool retried. A retry repeats the calls of the run before it, which count once."""

import json
from collections import defaultdict
from collections.abc import Callable, Collection
from itertools import pairwise

from dedrift.records.record import Record
from dedrift.store import Store
from dedrift.store.spool import Placed, Spool


class Retries:
    """A retry replaces the run before it. If that run is closed, the retry adds what is new."""

    def __init__(self, store: Store, spool: Spool) -> None:
        self._store = store
        self._spool = spool
        self.replaced: dict[str, str] = {}  # each run, and the retry that takes its place
        self.repeated: dict[str, set[str]] = {}  # of each retry, the calls that closed cycles hold

    def settle(self, lineage: Callable[[str], str], partial: Collection[str]) -> None:
        """Removes the stored runs that are replaced. `partial` are the files' unfinished runs."""
        stored = self._store.cycles.everything()
        cut_short = {*partial, *(cycle.id for cycle in stored if cycle.partial)}
        attempts = defaultdict(list)
        for name in sorted({*(cycle.id for cycle in stored), *self._spool.cycles}):
            attempts[lineage(name)].append(name)
        for names in attempts.values():
            for run, retry in pairwise(names):
                if run not in self._spool.cycles and retry not in self._spool.cycles:
                    continue
                if run in cut_short or run in self.repeated or self._share_a_call(run, retry):
                    self._follow(run, retry)

    def without_repeats(self, name: str, incoming: list[Placed]) -> list[Placed]:
        if name not in self.repeated:
            return incoming
        return [placed for placed in incoming if _call(placed[1]) not in self.repeated[name]]

    def notes(self) -> list[str]:
        return [
            f"The run {run} was retried, and counts once, as {retry}."
            for run, retry in self.replaced.items()
        ]

    def _follow(self, run: str, retry: str) -> None:
        earlier, later = map(self._store.cycles.get, (run, retry))
        repeated = set(self.repeated.get(run, ()))
        if earlier and earlier.state == "closed":
            records = self._store.records.of(earlier)
            repeated.update(_call(record) for record in records if "errors" not in record)
        elif not earlier:
            self.replaced[run] = retry
        elif not (later and later.state == "closed"):
            self.replaced[run] = retry
            self._store.cycles.remove(earlier)
        if repeated:
            self.repeated[retry] = repeated

    def _share_a_call(self, run: str, retry: str) -> bool:
        before, after = (
            {(_call(record), record.get("ts")) for record in self._records(name)}
            for name in (run, retry)
        )
        return bool(before & after)

    def _records(self, name: str) -> list[Record]:
        if name in self._spool.cycles:
            return [record for file in self._spool.files(name) for _, record in file]
        cycle = self._store.cycles.get(name)
        return self._store.records.of(cycle) if cycle else []


def _call(record: Record) -> str:
    """Equal for a call and the copy of it that a retry takes over."""
    return json.dumps([record.get(f) for f in ("canary_id", "repetition", "output", "latency_ms")])
