"""Results as JSON-ready objects."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from dedrift.baseline.finding import BOOKKEEPING, Finding
from dedrift.incidents.incident import Action, Incident
from dedrift.render import wording
from dedrift.times import iso
from dedrift.verdict.result import CheckResult, Notice

SCHEMA = 1
Document = dict[str, Any]


def stamp(ts: float | None) -> str | None:
    return None if ts is None else iso(ts)


def _finding(finding: Finding) -> Document:
    told = {name: value for name, value in vars(finding).items() if name not in BOOKKEEPING}
    return {**told, "text": wording.finding(finding)}


def incident(found: Incident, actions: Sequence[Action] | None = None) -> Document:
    events = found.config_events or ()
    document = {
        "id": found.id,
        "state": found.state,
        "inference": found.inference,
        "text": wording.headline(found),
        "onset": found.onset,
        "onset_interval": found.onset_interval,
        "onset_ts": stamp(found.onset_ts),
        "opened": found.opened,
        "ended": found.ended,
        "acknowledged_until": stamp(found.acknowledged_until),
        "canaries": found.canaries,
        **({"judge_note": found.judge_note} if found.judge_note else {}),
        "signatures": sorted({finding.signature for finding in found.telling}),
        "config_events": [{**asdict(event), "ts": stamp(event.ts)} for event in events],
    }
    if actions is not None:
        document["actions"] = [
            {"kind": action.kind, "reason": action.reason, "by": action.by, "at": iso(action.at)}
            for action in actions
            if action.incident == found.number
        ]
    return document


def notice(found: Notice) -> Document:
    return {"kind": found.kind, "onset": found.onset, "text": found.text}


def check(result: CheckResult) -> Document:
    return {
        "schema": SCHEMA,
        "verdict": result.verdict,
        "inference": result.inference,
        "cycle": result.cycle.id if result.cycle else None,
        **({} if result.epoch is None else {"epoch": result.epoch}),
        "reasons": [str(reason) for reason in result.reasons],
        "findings": [
            {**_finding(finding), "incident": i.id, "acknowledged": i.state == "acknowledged"}
            for i in result.incidents
            if i.active
            for finding in i.told_by(result.inference)
        ],
        "incidents": [incident(found) for found in result.incidents],
        "notices": [notice(found) for found in result.notices],
        "released": [
            {"name": release.name, "findings": list(map(_finding, findings))}
            for release, findings in result.released
        ],
        "new_epochs": [
            {
                "epoch": epoch.number,
                "after": epoch.after,
                "cause": epoch.cause,
                "keeps_evidence": epoch.keeps_evidence,
            }
            for epoch in result.new_epochs
        ],
        "coverage": asdict(result.coverage) if result.coverage else None,
    }
