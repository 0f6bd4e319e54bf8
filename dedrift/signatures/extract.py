"""A cycle's records in, its frame of signatures out."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from dedrift.records.record import Record
from dedrift.signatures.answer import Call, read_answer
from dedrift.signatures.embedding import Embedder, hash_vectors
from dedrift.signatures.formats import prose_as_invalid
from dedrift.signatures.frame import CanaryInfo, Frame
from dedrift.signatures.refusal import Refusals
from dedrift.signatures.registry import METRIC, SIGNATURES
from dedrift.stats.arrays import Floats, Ints
from dedrift.suite.canary import DEFAULT_FAMILY, digest, input_mapping

_Item = TypeVar("_Item", bound=Hashable)


class _Measured(NamedTuple):
    values: list[float | None]
    tools: tuple[str, ...]
    wording: str | None


class Extractor:
    def __init__(
        self, refusals: Refusals | None = None, embedder: Embedder | None = hash_vectors
    ) -> None:
        self._refusals = refusals or Refusals()
        self._embedder = embedder
        self._measures = {name: e.measure for name, e in SIGNATURES.items() if e.measure}
        self._notes = {name: e.note for name, e in SIGNATURES.items() if e.note}

    def frame(self, records: Sequence[Record]) -> Frame:
        names, canary = _numbered(record["canary_id"] for record in records)
        rows_of: list[list[int]] = [[] for _ in names]
        for row, index in enumerate(canary.tolist()):
            rows_of[index].append(row)
        canaries, notes = [], defaultdict(list)
        kept: list[_Measured | None] = [None] * len(records)
        # A canary at a time, since the words of a whole cycle would fill the memory.
        for index, rows in enumerate(rows_of):
            calls = {
                row: self._read(records[row]) for row in rows if not records[row].get("errors")
            }
            for row, call in calls.items():
                wording = call.answer.wording if self._embedder and call.answer else None
                kept[row] = _Measured(
                    [m(call) for m in self._measures.values()], call.tools, wording
                )
            answered = list(calls.values())
            for name, take_note in self._notes.items():
                if (note := take_note(answered)) is not None:
                    notes[name].append((index, note))
            in_json = any(call.answer and call.answer.is_data for call in answered)
            canaries.append(describe([records[row] for row in rows], in_json))
        sequences, sequence = _numbered(each and each.tools for each in kept)
        wordings, vector = _numbered(each and each.wording for each in kept)
        vectors = np.zeros((0, 0), np.int8)
        if self._embedder and wordings:
            vectors = self._embedder(wordings)
        columns = _columns(list(self._measures), records, kept)
        answers_json = np.array([info.answers_json for info in canaries], bool)[canary]
        columns["format_valid"] = prose_as_invalid(columns.__getitem__, answers_json)
        names = tuple(name for name, column in columns.items() if not np.isnan(column).all())
        values = np.array([columns[name] for name in names]).reshape(len(names), len(records)).T
        return Frame(
            tuple(canaries),
            canary,
            names,
            values,
            sequences,
            sequence,
            vectors,
            vector,
            dict(notes),
        )

    def _read(self, record: Record) -> Call:
        answer = read_answer(record)
        tools = tuple([tool["name"] for tool in record.get("tool_calls", ())])
        refused = self._refusals.judge(record, answer)
        return Call(record, record.get("expect", {}), answer, tools, refused)


def _numbered(items: Iterable[_Item | None]) -> tuple[tuple[_Item, ...], Ints]:
    """The distinct items in order of arrival, and each item's index among them, -1 for None."""
    numbers: dict[_Item, int] = {}
    indexes = [-1 if item is None else numbers.setdefault(item, len(numbers)) for item in items]
    return tuple(numbers), np.array(indexes, dtype=int)


def _columns(
    names: list[str], records: Sequence[Record], kept: Sequence[_Measured | None]
) -> dict[str, Floats]:
    """Every signature by row. A failed call counts in `had_error` and in nothing else."""
    failed = np.array([each is None for each in kept], bool)
    table = np.full((len(kept), len(names)), np.nan)
    measured = np.array([each.values for each in kept if each], float)  # None becomes NaN
    table[~failed] = measured.reshape(-1, len(names))
    columns = dict(zip(names, table.T, strict=True))
    columns["had_error"][failed] = 1
    metrics = [r.get("metrics", {}) if each else {} for r, each in zip(records, kept, strict=True)]
    for name in sorted({name for scores in metrics for name in scores}):
        columns[METRIC + name] = np.array([scores.get(name) for scores in metrics], float)
    return columns


def describe(records: Sequence[Record], answers_json: bool) -> CanaryInfo:
    """From one canary's records. One that lacks a field, as a failed call may, has no say in it."""
    family = next((r["family"] for r in records if "family" in r), DEFAULT_FAMILY)
    expect = next((r["expect"] for r in records if "expect" in r), {})
    asked = [_question(record) for record in records if "input" in record]
    agreed = bool(asked and asked[0]) and asked.count(asked[0]) == len(asked)
    version = digest([asked[0], family, expect]) if agreed else ""
    critical = any("critical" in record for record in records)
    return CanaryInfo(records[0]["canary_id"], family, version, critical, answers_json)


def _question(record: Record) -> dict[str, Any]:
    """Beside its text, a logged input may hold what varies by call. A suite's input never does."""
    given = input_mapping(record["input"])
    if len(given) == 1 and "metadata" not in given:
        return given
    spoken = {key: given[key] for key in ("text", "messages") if given.get(key) is not None}
    if spoken and "suite_fingerprint" not in record:
        return spoken
    return {key: value for key, value in given.items() if key != "metadata"}
