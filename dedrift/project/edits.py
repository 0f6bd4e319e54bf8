"""A canary is its question. Its past is read under today's id, family and expectation.

What is stored never changes: an edit is applied as a cycle is loaded.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from dedrift.records.record import Record, by_canary
from dedrift.signatures.extract import describe
from dedrift.signatures.frame import CanaryInfo, Frame
from dedrift.signatures.verdicts import GRADED, graded_again
from dedrift.store.meta import MetaKey
from dedrift.suite.expectation import Expectation


@dataclass(frozen=True)
class Edit:
    was: tuple[str, str]  # the id and the version that it has in stored cycles
    id: str
    family: str
    version: str
    expect: Expectation

    def applied(self, info: CanaryInfo) -> CanaryInfo:
        return info._replace(id=self.id, family=self.family, version=self.version)


EDITS = MetaKey[list[Edit]]("edited canaries", list[Edit], [])


def edited_frame(frame: Frame, edits: Sequence[Edit], records: Callable[[], list[Record]]) -> Frame:
    if not (own := _concerning(frame.canaries, edits)):
        return frame
    canaries = (own[info.id].applied(info) if info.id in own else info for info in frame.canaries)
    frame = replace(frame, canaries=tuple(canaries))
    if expected := {name: edit.expect for name, edit in own.items() if edit.version != edit.was[1]}:
        stored = records()
        if stored:
            return _regraded(frame, stored, expected)
        return _ungraded(frame, {own[name].id for name in expected})
    return frame


def _ungraded(frame: Frame, canaries: set[str]) -> Frame:
    """Answers that were pruned cannot be graded again, and their old verdicts would mislead."""
    rows = np.array([info.id in canaries for info in frame.canaries])[frame.canary]
    values = frame.values.copy()
    values[np.ix_(rows, np.isin(frame.names, list(GRADED)))] = np.nan
    return replace(frame, values=values)


def _regraded(frame: Frame, records: Sequence[Record], expected: dict[str, Expectation]) -> Frame:
    """With the verdicts that these expectations give, by the canary's id in the records."""
    columns = {name: frame.column(name).copy() for name in frame.names}
    refused = frame.column("refusal") == 1
    for row, record in enumerate(records):
        if record["canary_id"] in expected and "errors" not in record:
            verdicts = graded_again(record, expected[record["canary_id"]], refused[row])
            for name, verdict in verdicts.items():
                column = columns.setdefault(name, np.full(len(records), np.nan))
                column[row] = np.nan if verdict is None else verdict
    known = {name: column for name, column in columns.items() if not np.isnan(column).all()}
    return replace(frame, names=tuple(known), values=np.column_stack(list(known.values())))


def edited_records(records: list[Record], edits: Sequence[Edit]) -> list[Record]:
    if not edits:
        return records
    own = _concerning(map(describe, by_canary(records).values()), edits)
    return [
        {**record, "canary_id": edit.id, "family": edit.family, "expect": edit.expect}
        if (edit := own.get(record["canary_id"]))
        else record
        for record in records
    ]


def _concerning(canaries: Iterable[CanaryInfo], edits: Sequence[Edit]) -> dict[str, Edit]:
    """By stored id."""
    versions = {info.id: info.version for info in canaries} if edits else {}
    own = {edit.was[0]: edit for edit in edits if versions.get(edit.was[0]) == edit.was[1]}
    return without_collisions(own, versions)


def without_collisions(edits: dict[str, Edit], ids: Collection[str]) -> dict[str, Edit]:
    """Of canaries with these ids, none may take the id of one that keeps it."""
    while True:
        staying = {name for name in ids if name not in edits or edits[name].id == name}
        free = {n: edit for n, edit in edits.items() if edit.id == n or edit.id not in staying}
        if len(free) == len(edits):
            return edits
        edits = free
