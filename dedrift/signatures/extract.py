"""A cycle's records in, its frame of signatures out."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import compress
from typing import Any, TypeVar

import numpy as np

from dedrift.records.record import Record, by_canary
from dedrift.signatures.answer import Call, read_answer, tools_of
from dedrift.signatures.batch import Batch
from dedrift.signatures.embedding import BATCH, Embedder, Vectors, hash_vectors
from dedrift.signatures.formats import prose_as_invalid
from dedrift.signatures.frame import REPLAYED, CanaryInfo, Frame
from dedrift.signatures.refusal import Refusals
from dedrift.signatures.registry import METRIC, SIGNATURES
from dedrift.signatures.traits.reading import TraitReader
from dedrift.stats.arrays import Floats, Ints
from dedrift.suite.canary import DEFAULT_FAMILY, digest, input_mapping

_Item = TypeVar("_Item", bound=Hashable)


class Extractor:
    def __init__(
        self, refusals: Refusals | None = None, embedder: Embedder | None = hash_vectors
    ) -> None:
        self._refusals = refusals or Refusals()
        self._embedder = embedder

    @property
    def is_portable(self) -> bool:
        """Whether it holds no code of the user's and no model, so that any process can run it."""
        return not self._refusals.has_classifier and self._embedder in (hash_vectors, None)

    def frame(self, records: Sequence[Record]) -> Frame:
        calls = [None if record.get("errors") else self._read(record) for record in records]
        canaries = _canaries(records, calls)
        canary = _numbered(record["canary_id"] for record in records)[1]
        sequences, sequence = _numbered(call.tools if call else None for call in calls)
        notes: defaultdict[str, list[tuple[int, Any]]] = defaultdict(list)
        wordings: list[str | None] = [None] * len(calls)
        hashed: dict[str, Vectors] = {}
        traits = TraitReader()
        for batch in _batches(calls, canary, len(canaries)):
            traits.read(batch)
            for name, entry in SIGNATURES.items():
                notes[name] += entry.note(batch) if entry.note else ()
            for row, index in batch.text_of.items() if self._embedder else ():
                wordings[row] = batch.texts[index]
            if self._embedder is hash_vectors and batch.texts:  # its words are read already
                hashed.update(zip(batch.texts, batch.tokens.vectors(), strict=True))
        texts, vector = _numbered(wordings)
        vectors = np.zeros((0, 0), np.int8)
        if self._embedder and texts:
            vectors = np.array([hashed[t] for t in texts]) if hashed else self._embedder(texts)
        columns = _columns(calls)
        answers_json = np.array([info.answers_json for info in canaries], bool)[canary]
        columns["format_valid"] = prose_as_invalid(columns.__getitem__, answers_json)
        table = np.array(list(columns.values()))
        known = ~np.isnan(table).all(axis=1)
        names, values = tuple(compress(columns, known)), table[known].T
        kept = {name: found for name, found in notes.items() if found}
        hour = int(min((record.get("ts", 0) for record in records), default=0) // 3600)
        rest = sequences, sequence, vectors, vector, kept, traits.tally, hour
        return Frame(canaries, canary, names, values, *rest)

    def _read(self, record: Record) -> Call:
        answer = read_answer(record)
        refused = self._refusals.judge(record, answer)
        return Call(record, record.get("expect", {}), answer, tools_of(record), refused)


def _numbered(items: Iterable[_Item | None]) -> tuple[tuple[_Item, ...], Ints]:
    """The distinct items in order of arrival, and each item's index among them, -1 for None."""
    numbers: dict[_Item, int] = {}
    indexes = [-1 if item is None else numbers.setdefault(item, len(numbers)) for item in items]
    return tuple(numbers), np.array(indexes, dtype=int)


def _batches(calls: Sequence[Call | None], canary: Ints, canaries: int) -> Iterator[Batch]:
    groups = defaultdict(list)
    for row, (number, call) in enumerate(zip(canary.tolist(), calls, strict=True)):
        if call:
            groups[number].append((row, number, call))
    waiting: list[tuple[int, int, Call]] = []
    for group in groups.values():
        if waiting and len(waiting) + len(group) > BATCH:
            yield Batch(waiting, canaries, continues=False)
            waiting = []
        waiting += group[:BATCH]
        for start in range(BATCH, len(group), BATCH):
            yield Batch(group[start : start + BATCH], canaries, continues=True)
    if waiting:
        yield Batch(waiting, canaries, continues=False)


def _canaries(records: Sequence[Record], calls: Sequence[Call | None]) -> tuple[CanaryInfo, ...]:
    in_json = {c.record["canary_id"] for c in calls if c and c.answer and c.answer.is_data}
    groups = by_canary(records)
    infos = (describe(group, name in in_json) for name, group in groups.items())
    copied = _with_one_id(groups)
    return tuple(info._replace(calls=REPLAYED) if info.id in copied else info for info in infos)


def _with_one_id(groups: Mapping[str, Sequence[Record]]) -> set[str]:
    """In a run, the canaries whose repetitions are one reply. An id that all share says nothing."""
    own = {}
    for name, records in groups.items():
        if len(records) > 1 and "id" in records[0] and "suite_fingerprint" in records[0]:
            reply = records[0]["id"], records[0].get("output")
            if all((record.get("id"), record.get("output")) == reply for record in records):
                own[name] = reply[0]
    shared = Counter(own.values())
    return {name for name, call in own.items() if shared[call] == 1 < len(groups)}


def _columns(calls: Sequence[Call | None]) -> dict[str, Floats]:
    """Every signature by row. A failed call counts in `had_error` and in nothing else."""
    succeeded = np.array([call is not None for call in calls], bool)
    answered = [call for call in calls if call]
    measured = {name: list(map(e.measure, answered)) for name, e in SIGNATURES.items() if e.measure}
    metrics = [call.record.get("metrics", {}) for call in answered]
    for name in sorted({name for scores in metrics for name in scores}):
        measured[METRIC + name] = [scores.get(name) for scores in metrics]
    table = np.full((len(measured), len(calls)), np.nan)
    for column, values in zip(table, measured.values(), strict=True):
        if values.count(None) < len(values):
            column[succeeded] = np.array(values, float)  # None becomes NaN
    columns = dict(zip(measured, table, strict=True))
    columns["had_error"][~succeeded] = 1
    return columns


def describe(records: Sequence[Record], answers_json: bool = False) -> CanaryInfo:
    """From one canary's records. One that lacks a field, as a failed call may, has no say in it."""
    family = next((r["family"] for r in records if "family" in r), DEFAULT_FAMILY)
    expect = next((r["expect"] for r in records if "expect" in r), {})
    askers = {(id(r["input"]), "suite_fingerprint" in r): r for r in records if "input" in r}
    asked = list(map(_question, askers.values()))  # repetitions often share one object
    agreed = bool(asked and asked[0]) and asked.count(asked[0]) == len(asked)
    version = digest([asked[0], expect]) if agreed else ""
    critical = any("critical" in record for record in records)
    answers = [record for record in records if "errors" not in record]
    ungraded = bool(answers) and all(map(_judge_failed, answers))
    facts = critical, answers_json, _calls(answers), ungraded
    return CanaryInfo(records[0]["canary_id"], family, version, *facts)


def _judge_failed(record: Record) -> bool:
    return any("error" in judgement for judgement in record.get("judgements", {}).values())


def question_of(records: Sequence[Record]) -> str:
    """A digest of what one canary's records ask. Empty if they do not agree."""
    return describe([{**record, "expect": {}} for record in records]).version


def _calls(answers: Sequence[Record]) -> str:
    if not answers or all("replayed" in record for record in answers):
        return REPLAYED if answers else ""
    marks = _marks(answers)
    sizes = {len(record.get("output", {}).get("text", "")) for record in answers}
    return f"{digest(sorted(set(marks))) if marks else ''} {sum(sizes)}"


def _marks(answers: Sequence[Record]) -> list[Any]:
    """What tells these calls from any others: their ids, else exact times, else exact latencies."""
    ids, times, latencies = ([r.get(key) for r in answers] for key in ("id", "ts", "latency_ms"))
    if all(ids):
        return ids
    if all(times) and any(record["ts"] % 900 for record in answers):  # a date, in any time zone
        return times
    exact = all(latencies) and any(r["latency_ms"] > 100 and r["latency_ms"] % 1 for r in answers)
    return latencies if exact else []


def _question(record: Record) -> dict[str, Any]:
    """Beside its text, a logged input may hold what varies by call. A suite's input never does."""
    given = input_mapping(record["input"])
    if len(given) == 1 and "metadata" not in given:
        return given
    spoken = {key: given[key] for key in ("text", "messages") if given.get(key) is not None}
    if spoken and "suite_fingerprint" not in record:
        return spoken
    return {key: value for key, value in given.items() if key != "metadata"}
