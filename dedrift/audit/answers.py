"""Today's canaries, each with the stored answers that show how it behaves when all is well."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, NamedTuple

from dedrift.baseline.reference import Reference
from dedrift.project.start import starter
from dedrift.project.workspace import Workspace
from dedrift.records.cycle import Cycle, Position
from dedrift.records.questions import id_in_traces
from dedrift.records.record import Record, by_canary
from dedrift.signatures.extract import describe, question_of
from dedrift.signatures.verdicts import graded_again
from dedrift.suite.canary import Canary, input_mapping
from dedrift.suite.reading import read_suite

_LATEST_CYCLES, _LATEST_CALLS = 30, 20_000  # the most that are read beside the golden ones
_CURRENT_CYCLES = 3  # a logged canary that is in none of them has left
# What ties a record to one call. No signature reads the first two.
_OF_ONE_CALL = ("input", "messages", "ts", "id", "replayed", "critical", "suite_fingerprint")


class StoredCall(NamedTuple):
    """One stored call, under today's expectation. Its `refusal` is filled in."""

    record: Record
    passed: bool | None


@dataclass(frozen=True)
class Sampled:
    canary: Canary
    samples: list[StoredCall] = field(default_factory=list)  # oldest first

    @property
    def answers(self) -> list[Record]:
        return [record for record, _ in self.samples if "errors" not in record]

    @property
    def verdicts(self) -> list[bool]:
        return [passed for _, passed in self.samples if passed is not None]

    @property
    def refuses(self) -> bool:
        """Whether a refusal is its right answer, or else its usual one."""
        refusals = [record.get("refusal", False) for record in self.answers]
        return bool(self.canary.expect.get("refuses", 2 * sum(refusals) > len(refusals)))


def sampled_canaries(workspace: Workspace, reference: Reference) -> list[Sampled]:
    """Only golden cycles and the latest are read, since others may have been pruned."""
    latest = _latest_cycles(workspace)
    asked = _last_asked(workspace, latest[:_CURRENT_CYCLES] or [reference.last_golden])
    canaries, reworded = _with_suite_file(workspace, asked)
    found = {name: Sampled(canary) for name, canary in canaries.items()}
    questions = {name: question_of(records) for name, records in asked.items()}
    for name, info in reference.baseline.canaries.items():
        if not info.version:  # its input differs from call to call
            questions[name] = ""
    for cycle, names in _sound_cycles(workspace, reference, latest, set(asked) - reworded):
        records, frame = workspace.records(cycle), workspace.frame(cycle)
        passed, refused = frame.column("passed"), frame.column("refusal")
        for name, rows in _rows_by_canary(records).items():
            if name not in names or name not in found:
                continue
            question = question_of([records[row] for row in rows])
            if question == questions[name] or not (question and questions[name]):
                found[name].samples.extend(
                    _sample(records[row], canaries[name], passed[row], refused[row]) for row in rows
                )
    return list(found.values())


def _latest_cycles(workspace: Workspace) -> list[Cycle]:
    """Newest first, without outages."""
    latest: list[Cycle] = []
    for cycle in islice(workspace.store.cycles.backwards(), _LATEST_CYCLES):
        if len(latest) >= _CURRENT_CYCLES and sum(each.calls for each in latest) > _LATEST_CALLS:
            break
        if not cycle.outage and workspace.records(cycle):
            latest.append(cycle)
    return latest


def _rows_by_canary(records: Sequence[Record]) -> dict[str, list[int]]:
    rows = defaultdict(list)
    for row, record in enumerate(records):
        rows[record["canary_id"]].append(row)
    return rows


def _last_asked(workspace: Workspace, cycles: Sequence[Cycle]) -> dict[str, list[Record]]:
    """Each canary's records in the newest of these cycles that has it."""
    asked: dict[str, list[Record]] = {}
    for cycle in cycles:
        asked |= by_canary(workspace.records(cycle)) | asked
    return asked


def _as_recorded(records: Sequence[Record]) -> Canary:
    info = describe(records)
    given = next((input_mapping(record["input"]) for record in records if "input" in record), {})
    expect = next((record["expect"] for record in records if "expect" in record), {})
    return Canary(info.id, info.family, given, expect, info.critical)


def _with_suite_file(
    workspace: Workspace, asked: Mapping[str, Sequence[Record]]
) -> tuple[dict[str, Canary], set[str]]:
    """The suite file has the last word, so that an edit can be audited before it is run.

    Also returns the canaries whose stored answers are to another question than it now asks.
    """
    recorded = {name: _as_recorded(records) for name, records in asked.items()}
    path = workspace.suite_path
    if not path.exists() or path.read_bytes() == starter("canaries.yaml"):
        return recorded, set()  # the starter is seldom a log's suite, and a run has recorded it
    was_run = {name for name, records in asked.items() if "suite_fingerprint" in records[0]}
    canaries = {name: canary for name, canary in recorded.items() if name not in was_run}
    reworded = set()
    for new in read_suite(path).canaries:
        name = next((n for n in (new.id, id_in_traces(new)) if n in recorded), new.id)
        old = recorded.get(name, new)
        if name not in was_run:
            new = replace(old, expect=new.expect or old.expect)
        elif new.input != old.input and new.expect != old.expect:  # a mask alone may change input
            reworded.add(name)
        canaries[name] = new
    return canaries, reworded


def _sound_cycles(
    workspace: Workspace, reference: Reference, latest: Sequence[Cycle], canaries: set[str]
) -> Iterator[tuple[Cycle, set[str]]]:
    """Oldest first, each cycle with the canaries that it speaks for.

    Those are a canary's last golden cycles, and the latest ones until an open incident began.
    """
    golden = dict.fromkeys(canaries, reference.grants[0].cycles)  # also for one that warms up
    for grant in reference.in_force():
        golden |= dict.fromkeys(canaries.intersection(grant.covers or canaries), grant.cycles)
    onsets: dict[str, Position] = {}
    for incident in workspace.store.incidents.active():
        onset = workspace.cycle(incident.onset_interval[0]).position
        onsets |= {name: min(onset, onsets.get(name, onset)) for name in incident.canaries}

    speaks_for: defaultdict[str, set[str]] = defaultdict(set)
    for name, cycles in golden.items():
        after, until = workspace.cycle(cycles[-1]).position, onsets.get(name, (math.inf, 0))
        for cycle in (*cycles, *(each.id for each in latest if after < each.position < until)):
            speaks_for[cycle].add(name)
    for each in sorted(map(workspace.cycle, speaks_for), key=lambda cycle: cycle.position):
        yield each, speaks_for[each.id]


def _sample(stored: Record, canary: Canary, passed: float, refused: float) -> StoredCall:
    """`passed` and `refused` are its stored signatures."""
    record: Any = {key: value for key, value in stored.items() if key not in _OF_ONE_CALL}
    record |= {"family": canary.family, "expect": canary.expect}
    if not math.isnan(refused):
        record["refusal"] = bool(refused)
    verdict = None if math.isnan(passed) else bool(passed)
    if stored.get("expect", {}) != canary.expect and not stored.keys() & {"errors", "passed"}:
        verdict = graded_again(stored, canary.expect, refused == 1)["passed"]
    if verdict is None:
        record.pop("judgements", None)
    return StoredCall(record, verdict)
