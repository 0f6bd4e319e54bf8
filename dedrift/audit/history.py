"""A history that is kept in memory, for cycles that never happened."""

from collections.abc import Iterator, Sequence

from dedrift.baseline.reference import Due
from dedrift.records.cycle import Cycle
from dedrift.records.record import Record
from dedrift.signatures.extract import Extractor
from dedrift.signatures.frame import Frame


class MemoryHistory:
    def __init__(self, extractor: Extractor | None = None) -> None:
        self.cycles: list[Cycle] = []
        self._kept: dict[str, tuple[Cycle, Frame, Sequence[Record]]] = {}
        self._extractor = extractor or Extractor()

    def add(self, records: Sequence[Record]) -> Cycle:
        first, number = records[0], len(self.cycles)
        ts, failed = first.get("ts"), sum("errors" in record for record in records)
        cycle = Cycle(
            id=first["cycle_id"],
            position=(ts or 0.0, number),
            ts=ts,
            stored_at=ts or 0.0,
            state="closed",
            partial=False,
            candidate=False,
            calls=len(records),
            failed=failed,
            stack={},
            suite=first.get("suite_fingerprint", ""),
        )
        self.cycles.append(cycle)
        self._kept[cycle.id] = cycle, self._extractor.frame(records), records
        return cycle

    def rewind(self, length: int) -> None:
        """Keep only the first so many cycles."""
        while len(self.cycles) > length:
            del self._kept[self.cycles.pop().id]

    def cycle(self, name: str) -> Cycle:
        return self._kept[name][0]

    def frame(self, cycle: Cycle) -> Frame:
        return self._kept[cycle.id][1]

    def records(self, cycle: Cycle) -> Sequence[Record]:
        return self._kept[cycle.id][2]

    def suite(self) -> dict[str, Due]:
        return {}

    def before(self, cycle: Cycle) -> Iterator[Cycle]:
        return (self.cycles[number] for number in reversed(range(cycle.position[1])))
