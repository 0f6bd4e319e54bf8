"""Recognising golden canaries in the newest cycle, under another id, family or expectation."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from dedrift.baseline.finding import Finding
from dedrift.baseline.golden import answering, roster_of
from dedrift.baseline.reference import Reference
from dedrift.incidents.incident import Incident, Waiver
from dedrift.project.edits import EDITS, Edit, regraded
from dedrift.project.workspace import Workspace
from dedrift.records.cycle import Cycle
from dedrift.records.record import by_canary
from dedrift.signatures.extract import question_of
from dedrift.signatures.frame import CanaryInfo
from dedrift.signatures.verdicts import GRADED
from dedrift.suite.expectation import Expectation


def follow_edits(workspace: Workspace) -> None:
    """The baseline, the incidents and the evidence go on under the new names."""
    store = workspace.store
    with store.writing():
        newest, reference = store.cycles.newest(), workspace.reference()
        if newest is None or reference is None:
            return
        reference.reach(newest)
        found, known = list(_edits(workspace, reference, newest)), store.load(EDITS)
        edits = _merged(known, found, workspace.stored_canaries(newest))
        if edits == known and not found:
            return
        active = store.incidents.active()
        failed = [_failures(workspace, f) for incident in active for f in incident.standing]
        workspace.keep_edits(edits)
        store.baselines.rename({edit.was[0]: edit.id for edit in found})
        store.epochs.drop_monitor()
        before = iter(failed)
        for incident in active:
            _rename(incident, {edit.was[0]: edit for edit in found}, workspace, newest)
            if excused := [
                f for f in incident.standing if next(before) > 2 * _failures(workspace, f)
            ]:
                incident.waive(excused, Waiver("its expectation was edited"))
        store.incidents.save(active)


def _edits(workspace: Workspace, reference: Reference, newest: Cycle) -> Iterator[Edit]:
    grants, frame = reference.in_force(), workspace.frame(newest)
    golden = roster_of(grants, lambda name: workspace.frame(workspace.cycle(name)))
    today = {info.id: info for info in workspace.stored_canaries(newest)}
    answered = answering(replace(frame, canaries=tuple(today.values())))
    # A log's failed calls may lack their family and expectation, which is no edit.
    stated = [
        name for name in sorted(today) if newest.suite or name in answered or name not in golden
    ]
    changed = [today[n] for n in stated if golden.get(n, ())[:3] != today[n][:3]]
    left = [info for info in golden.values() if today.get(info.id, ())[:3] != info[:3]]
    if not (changed and left):
        return
    cycles = {
        info.id: [workspace.cycle(name) for name in grant.cycles]
        for grant in grants
        for info in left
        if grant.kind != "accept" and (grant.covers is None or info.id in grant.covers)
    }
    grouped = cache(lambda name: by_canary(workspace.records(workspace.cycle(name))))
    asked: dict[str, list[CanaryInfo]] = {}
    for info in left:
        records = [r for cycle in cycles[info.id] for r in grouped(cycle.id).get(info.id, ())]
        asked.setdefault(question_of(records), []).append(info)
    answers = by_canary(workspace.store.records.of(newest))
    for new in changed:
        records = answers[new.id]
        question = question_of(records)
        alike = [old for old in asked.get(question, ()) if question or old.id == new.id]
        # Of several with one question, the likeliest has its id, or else its expectation.
        if old := max(
            alike, key=lambda o: (o.id == new.id, o.version == new.version), default=None
        ):
            asked[question].remove(old)
            expect = next((record["expect"] for record in records if "expect" in record), {})
            regrade = old.version and new.version and old.version != new.version
            if not regrade or _still_pass(workspace, old.id, cycles[old.id], expect):
                version = new.version if regrade else old.version
                if (new.id, new.family, version) != old[:3]:
                    yield Edit((old.id, old.version), new.id, new.family, version, expect)


def _still_pass(
    workspace: Workspace, canary: str, golden: Sequence[Cycle], new: Expectation
) -> bool:
    """If most golden answers fail the new expectation, it is the right answer that has changed."""
    verdicts: list[float] = []
    for cycle in golden:
        records = workspace.store.records.of(cycle)
        frame = workspace.frame(cycle)
        rows = np.array([info.id == canary for info in frame.canaries])[frame.canary]
        stored = {record["canary_id"] for record, own in zip(records, rows, strict=True) if own}
        frame = regraded(frame, records, dict.fromkeys(stored, new))
        verdicts += frame.column("passed")[rows & (frame.column("had_error") != 1)].tolist()
    return bool(verdicts and np.mean(verdicts) > 0.5)


def _merged(
    known: Sequence[Edit], found: Sequence[Edit], today: Sequence[CanaryInfo]
) -> list[Edit]:
    """Earlier edits lead on to the new ones. None may change what the newest cycle says."""
    onward = {edit.was: edit for edit in found}
    edits = [replace(onward.get((e.id, e.version), e), was=e.was) for e in known] + list(found)
    infos = {info.id: info for info in today}

    def contradicts(edit: Edit) -> bool:
        info = infos.get(edit.was[0])
        if info is None or info.version != edit.was[1]:
            return False
        return edit.applied(info) != info and (edit.id == info.id or edit.id not in infos)

    return [edit for edit in {edit.was: edit for edit in edits}.values() if not contradicts(edit)]


def _failures(workspace: Workspace, finding: Finding) -> int:
    """Its canaries' answers that are graded as failing, in the last cycle that raised it."""
    if finding.signature not in GRADED:
        return 0
    frame = workspace.frame(workspace.cycle(finding.seen))
    rows = np.array([info.id in finding.canaries for info in frame.canaries])[frame.canary]
    return int((frame.column(finding.signature)[rows] == 0).sum())


def _rename(
    incident: Incident, edits: Mapping[str, Edit], workspace: Workspace, newest: Cycle
) -> None:
    ids = {name: edit.id for name, edit in edits.items()}
    families = {info.id: info.family for info in workspace.frame(newest).canaries}

    def renamed(finding: Finding) -> Finding:
        canaries, family = tuple(ids.get(name, name) for name in finding.canaries), finding.family
        if family and canaries and (finding.canary or family not in families.values()):
            family = families.get(canaries[0], family)
        canary = finding.canary and ids.get(finding.canary, finding.canary)
        return replace(finding, family=family, canary=canary, canaries=canaries)

    incident.findings = tuple(map(renamed, incident.findings))
    incident.deferred = {ids.get(name, name): themes for name, themes in incident.deferred.items()}
    if known := incident.acknowledgement:
        incident.acknowledgement = replace(known, findings=tuple(map(renamed, known.findings)))
