"""The project's status, baseline and signature values, as lines and as JSON."""

from collections.abc import Sequence
from dataclasses import dataclass

from dedrift.baseline.grant import Epoch, Frozen, Grant
from dedrift.baseline.summary import SignatureRow
from dedrift.incidents.incident import Incident
from dedrift.records.cycle import Cycle
from dedrift.render import documents, wording
from dedrift.render.documents import Document
from dedrift.text import counted, listed, printable
from dedrift.times import iso, spell_time
from dedrift.verdict.result import Notice, Reason, Verdict


@dataclass(frozen=True)
class Status:
    name: str
    cycles: int
    records: int
    pruned: int  # cycles besides those, which have lost their answers
    newest: Cycle | None
    aside: tuple[Cycle, ...]  # running, held and candidate cycles
    baseline: Grant | None
    pending_release: str | None  # announced, and not yet followed by a cycle
    epoch: Epoch | None
    awaiting: int  # cycles that anytime mode has yet to bet on
    incidents: tuple[Incident, ...]  # the active ones
    undelivered: int
    reasons: tuple[Reason, ...]
    verdict: Verdict  # what a check would say now
    unchecked: tuple[Incident, ...]  # what it would open
    notices: tuple[Notice, ...]


def status_line(directory: str, found: Status | str) -> str:
    if isinstance(found, str):
        return f"{'ERROR':12}  {directory}: {found}"
    reasons = [reason.message for reason in found.reasons]
    news = _incident_lines(found, "open") if found.verdict == "drift" else reasons
    calm = [counted(found.cycles, "cycle"), *(f"{i.id} {i.state}" for i in found.incidents)]
    more = f" (and {len(news) - 1} more)" if news[1:] else ""
    told = news[0] + more if news else ", ".join(calm)
    return f"{found.verdict.upper():12}  {directory} ({found.name}): {told}"


def _incident_lines(found: Status, state: str | None = None) -> list[str]:
    stored = (i for i in found.incidents if state in (None, i.state))
    return [
        *(f"{i.id} [{i.state}] {wording.headline(i)}" for i in stored),
        *(f"Not yet checked: {wording.headline(i)}" for i in found.unchecked),
    ]


def status(found: Status) -> list[str]:
    lines = [f"{found.name}: {counted(found.cycles, 'cycle')}, {counted(found.records, 'record')}"]
    if found.pruned:
        lines.append(f"Pruned: {counted(found.pruned, 'more cycle')}")
    if newest := found.newest:
        calls = f"{counted(newest.calls, 'call')}, {newest.failed:,} failed"
        lines.append(f"Newest: {wording.moment(newest.id, newest.ts)}, {calls}")
    if found.aside:
        aside = (f"{c.id} ({'candidate' if c.candidate else c.state})" for c in found.aside)
        lines.append(f"Outside the history: {listed(aside)}")
    if found.baseline:
        lines.append(f"Baseline: {listed(found.baseline.cycles)}, {_signed(found.baseline)}")
    if found.pending_release:
        lines.append(f"Release: {wording.name(found.pending_release)} begins with the next cycle")
    if found.awaiting:
        lines.append(f"Anytime mode has yet to check {counted(found.awaiting, 'cycle')}.")
    lines += _incident_lines(found)
    lines += [f"Notice: {notice.text}." for notice in found.notices]
    if found.undelivered:
        lines.append(f"Waiting for the next check: {counted(found.undelivered, 'notification')}")
    return [*lines, *map(str, found.reasons)]


def status_document(found: Status) -> Document:
    return {
        "schema": documents.SCHEMA,
        "name": found.name,
        "verdict": found.verdict,
        "cycles": found.cycles,
        "records": found.records,
        "pruned": found.pruned,
        "newest": found.newest.id if found.newest else None,
        "baseline": found.baseline.cycles if found.baseline else None,
        "pending_release": found.pending_release,
        "epoch": found.epoch.number if found.epoch else None,
        "awaiting": found.awaiting,
        "incidents": [documents.incident(incident) for incident in found.incidents],
        "notices": [documents.notice(notice) for notice in found.notices],
        "undelivered": found.undelivered,
        "reasons": [str(reason) for reason in found.reasons],
    }


def listed_status(directory: str, found: Status | str) -> Document:
    failed = {"schema": documents.SCHEMA, "verdict": "error", "error": found}
    return {
        "directory": directory,
        **(failed if isinstance(found, str) else status_document(found)),
    }


def _signed(grant: Grant) -> str:
    return f"by {grant.by}, {spell_time(grant.at)}" + (f": {grant.reason}" if grant.reason else "")


def baseline(frozen: Frozen) -> list[str]:
    first, *later = frozen.grants
    lines = [
        f"Baseline: {counted(len(first.cycles), 'golden cycle')} ({listed(first.cycles, 10)}),"
        f" {counted(frozen.records, 'record')}",
        f"Frozen {_signed(first)}",
        f"Watches {counted(len(frozen.canaries), 'canary')} in"
        f" {counted(len(frozen.families), 'family')}, for: {listed(frozen.signatures, 30)}",
    ]
    lines += [f"Amended with {listed(grant.cycles)} {_signed(grant)}" for grant in later]
    lines += [f"Replaced: {listed(g.cycles)}, frozen {_signed(g)}" for g in frozen.earlier[-5:]]
    return lines


def baseline_document(frozen: Frozen) -> Document:
    def grant(found: Grant) -> Document:
        return {**vars(found), "at": iso(found.at)}

    return {
        "schema": documents.SCHEMA,
        **vars(frozen),
        "cycles": frozen.grants[0].cycles,
        "grants": [grant(found) for found in frozen.grants],
        "earlier": [grant(found) for found in frozen.earlier],
    }


def signature_table(rows: Sequence[SignatureRow]) -> list[str]:
    if not rows:
        return ["No cycles yet."]
    names = list(dict.fromkeys(name for row in rows for name in row.values))
    table = [["cycle", "family", "canary", "n", *map(printable, names)]]
    for row in rows:
        labels = [printable(label) for label in (row.cycle, row.family, row.canary or "all")]
        values = [wording.value(s, row.values[s]) if s in row.values else "-" for s in names]
        table.append([*labels, str(row.n), *values])
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return ["  ".join(map(str.ljust, cells, widths)).rstrip() for cells in table]
