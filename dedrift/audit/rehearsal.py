"""A made-up history of the owner's own answers, on which the real engine meets each fault."""

from collections.abc import Sequence
from itertools import count
from random import Random
from typing import NamedTuple

from dedrift.audit.answers import Sampled
from dedrift.audit.faults import Fault
from dedrift.audit.history import MemoryHistory
from dedrift.baseline.grant import Epoch, Grant
from dedrift.baseline.reference import Reference
from dedrift.config import Config
from dedrift.incidents.tracker import Tracker
from dedrift.records.cycle import Cycle
from dedrift.signatures.embedding import hash_vectors
from dedrift.signatures.extract import Extractor
from dedrift.verdict.rules import apply_rules
from dedrift.verdict.watch_anytime import AnytimeWatch

_SIGNATURES = {"extractor": "", "embedder": ""}  # they never change


class Stretches(NamedTuple):
    """In cycles."""

    golden: int
    quiet: int  # between those and the fault
    horizon: int  # the most that a fault is watched for


class Rehearsal:
    """Golden and quiet cycles are drawn once. Each fault then goes on from the last of them."""

    def __init__(
        self,
        canaries: Sequence[Sampled],
        config: Config,
        stretches: Stretches,
        repetitions: int,
        seed: int,
    ) -> None:
        self._canaries, self._config, self._repetitions = canaries, config, repetitions
        self._horizon, self._rng, self._numbers = stretches.horizon, Random(seed), count()
        # One that fails now and then would page for every fault, and for none.
        self._critical = {c.canary.id for c in canaries if c.canary.critical and all(c.verdicts)}
        # A sentence model would take hours over so many answers.
        embedder = None if config.embeddings.model == "none" else hash_vectors
        self._history = MemoryHistory(Extractor(embedder=embedder))
        golden = Grant("set", tuple(self._draw().id for _ in range(stretches.golden)))
        self._reference = Reference([golden], self._history, config.signatures.ignore)
        watch = self._watch(None, None)
        for _ in range(stretches.quiet):
            watch.advance(self._draw())
        self._saved, self._length = (watch.epoch, watch.state()), len(self._history.cycles)
        self._false_alerts = {finding.key for finding in watch.tracker.standing}

    def cycles_to_page(self, fault: Fault) -> int | None:
        """The first cycle with the fault is 1."""
        self._history.rewind(self._length)
        watch = self._watch(*self._saved)
        watch.resume(self._history.cycles[-1], [])
        for number in range(1, self._horizon + 1):
            watch.advance(cycle := self._draw(fault))
            apply_rules(watch.tracker, cycle)
            if {finding.key for finding in watch.tracker.standing} - self._false_alerts:
                return number
        return None

    def _watch(self, epoch: Epoch | None, state: bytes | None) -> AnytimeWatch:
        tracker = Tracker("anytime", self._history)
        return AnytimeWatch(self._config, self._reference, tracker, _SIGNATURES, epoch, state)

    def _draw(self, fault: Fault | None = None) -> Cycle:
        """Add a cycle, in which each canary's calls are drawn from its stored ones."""
        name, records = f"c{next(self._numbers)}", []
        for each in self._canaries:
            for record, _ in self._rng.choices(each.samples, k=self._repetitions):
                record = {**record, "cycle_id": name, "canary_id": each.canary.id}
                if each.canary.id in self._critical:
                    record["critical"] = True
                if fault and each.canary.id in fault.canaries and self._rng.random() < fault.share:
                    record = fault.change(record)
                records.append(record)
        return self._history.add(records)
