"""Recognising golden canaries in the newest cycle, under another id, family or expectation."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from dedrift.baseline.finding import Finding
from dedrift.baseline.golden import answering, roster_of
from dedrift.baseline.grant import Grant
from dedrift.incidents.incident import Incident, Waiver
from dedrift.project.edits import EDITS, Edit, without_collisions
from dedrift.project.workspace import Workspace
from dedrift.records.cycle import Cycle
from dedrift.records.record import Record, by_canary
from dedrift.signatures.extract import question_of
from dedrift.signatures.frame import CanaryInfo
from dedrift.signatures.verdicts import GRADED, graded_again


def follow_edits(workspace: Workspace) -> None:
    """The baseline, the incidents and the evidence go on under the new names."""
    store = workspace.store
    with store.writing():
        newest = store.cycles.newest()
        if newest is None or workspace.reference() is None:
            return
        found, known = _recognised(workspace, newest), store.load(EDITS)
        edits = _merged(known, list(found.values()), workspace.stored_canaries(newest))
        if edits == known and not found:
            return
        active = store.incidents.active()
        failed = [[_failures(workspace, f) for f in incident.standing] for incident in active]
        workspace.keep_edits(edits)
        store.baselines.rename({name: edit.id for name, edit in found.items()})
        store.epochs.drop_monitor()
        for incident, before in zip(active, failed, strict=True):
            _rename(incident, found, workspace, newest)
            pairs = zip(incident.standing, before, strict=True)
            if excused := [f for f, failures in pairs if 2 * _failures(workspace, f) < failures]:
                incident.waive(excused, Waiver("its expectation was edited"))
        store.incidents.save(active)


def _recognised(workspace: Workspace, newest: Cycle) -> dict[str, Edit]:
    """By the id that each has in the baseline."""
    grants = workspace.latest_reference().in_force()
    golden = roster_of(grants, lambda name: workspace.frame(workspace.cycle(name)))
    today = {info.id: info for info in workspace.stored_canaries(newest)}
    answered = answering(replace(workspace.frame(newest), canaries=tuple(today.values())))
    # A log's failed calls may lack their family and expectation, which is no edit.
    stated = (
        info
        for info in today.values()
        if newest.suite or info.id in answered or info.id not in golden
    )
    changed = [info for info in stated if not _is_same(info, golden.get(info.id))]
    left = [info for info in golden.values() if not _is_same(info, today.get(info.id))]
    if not (changed and left):
        return {}
    before, now = _golden_records(workspace, grants), by_canary(workspace.store.records.of(newest))
    by_question: dict[str, list[CanaryInfo]] = {}
    for old in left:
        by_question.setdefault(question_of(before[old.id]) or old.id, []).append(old)
    edits = {}
    for new in changed:
        if alike := by_question.get(question_of(now[new.id]) or new.id):
            # Of several with one question, the likeliest has its id, or else its expectation.
            alike.sort(key=lambda old: (old.id == new.id, old.version == new.version))
            old = alike.pop()
            if edit := _edit(old, new, before[old.id], now[new.id]):
                edits[old.id] = edit
    return without_collisions(edits, golden)


def _is_same(info: CanaryInfo, other: CanaryInfo | None) -> bool:
    return other is not None and (info.family, info.version) == (other.family, other.version)


def _golden_records(workspace: Workspace, grants: Sequence[Grant]) -> dict[str, list[Record]]:
    """By canary, each with its `refusal` filled in."""

    @cache
    def of_cycle(name: str) -> list[Record]:
        cycle = workspace.cycle(name)
        refused = (workspace.frame(cycle).column("refusal") == 1).tolist()
        pairs = zip(workspace.records(cycle), refused, strict=True)
        return [{**record, "refusal": refusal} for record, refusal in pairs]

    found: dict[str, list[Record]] = {}
    for grant in (grant for grant in grants if grant.kind != "accept"):
        records = (record for name in grant.cycles for record in of_cycle(name))
        found |= by_canary(r for r in records if not grant.covers or r["canary_id"] in grant.covers)
    return found


def _edit(
    old: CanaryInfo, new: CanaryInfo, golden: Sequence[Record], answers: Sequence[Record]
) -> Edit | None:
    """None if most golden answers fail its expectation: then the right answer has changed."""
    expect = next((record["expect"] for record in answers if "expect" in record), {})
    version = (old.version and new.version) or old.version
    if version != old.version:
        answered = (record for record in golden if "errors" not in record)
        verdicts = [graded_again(r, expect, r["refusal"])["passed"] for r in answered]
        if None in verdicts or 2 * verdicts.count(True) <= len(verdicts):
            return None
    edit = Edit((old.id, old.version), new.id, new.family, version, expect)
    return edit if edit.applied(old) != old else None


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
