"""The canaries that a change affects most, each with a call from before and one that shows it."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import chain, islice, takewhile, zip_longest
from typing import NamedTuple

import numpy as np

from dedrift.baseline.details import has_trait
from dedrift.baseline.finding import Finding
from dedrift.baseline.golden import Baseline
from dedrift.baseline.levels import is_watched, values_of
from dedrift.baseline.reference import History, Reference
from dedrift.baseline.table import Layout, Table
from dedrift.engines.fixed.samples import Moments
from dedrift.records.cycle import Cycle
from dedrift.records.record import Record
from dedrift.signatures.answer import answer_text
from dedrift.signatures.registry import entry_of, to_plain, unit_of
from dedrift.stats.arrays import Bools, Floats, Ints

MOST_AFFECTED = 3
# Besides the one that moved most surely, a canary is shown only if its move is large and no chance.
_SHARE_OF_LARGEST = 0.25
_DEVIATIONS = 3
_FEWEST_CYCLES, _MOST_CYCLES, _ENOUGH_CALLS = 4, 16, 2000  # looked at on each side of a change
_MOST_COMPARED = 24
_CHARS_COMPARED = 2000


@dataclass(frozen=True)
class Side:
    level: float  # the canary's mean, in plain units
    shown: Record
    alike: int  # the calls that are like the one shown
    calls: int


@dataclass(frozen=True)
class Affected:
    canary: str
    finding: Finding
    before: Side | None
    after: Side


class Showing(NamedTuple):
    """The cycles on each side of a change. The `quiet` ones only tell chance from change."""

    baseline: Baseline
    changed: Sequence[Table]
    quiet: Sequence[Table] = ()


class _Calls(NamedTuple):
    """One signature's values that are not missing, and where each came from."""

    values: Floats  # on the scale where they are averaged
    canary: Ints
    table: Ints
    row: Ints
    tables: Sequence[Table]

    @classmethod
    def of(cls, tables: Sequence[Table], finding: Finding, layout: Layout) -> "_Calls":
        values = np.concatenate([values_of(finding, layout, table) for table in tables])
        canary = np.concatenate([table.canary for table in tables]).astype(int)
        number = np.repeat(np.arange(len(tables)), [len(table.canary) for table in tables])
        row = np.concatenate([np.arange(len(table.canary)) for table in tables])
        kept = np.isfinite(values)
        return cls(values[kept], canary[kept], number[kept], row[kept], tables)

    def on(self, canary: int) -> "_Calls":
        own = self.canary == canary
        return _Calls(
            self.values[own], self.canary[own], self.table[own], self.row[own], self.tables
        )


def examples_of(
    findings: Sequence[Finding], evidence: Callable[[Finding], Showing | None], history: History
) -> tuple[Affected, ...]:
    """The findings come most telling first. A later signature counts if it adds a canary."""
    by_signature = defaultdict(list)
    for finding in findings:
        by_signature[finding.signature, finding.trait].append(finding)
    rankings: list[list[Affected]] = []
    covered: set[str] = set()
    for alike in by_signature.values():
        first = alike[0]
        fresh = {name for finding in alike for name in finding.canaries} - covered
        if not fresh or len(rankings) == MOST_AFFECTED:
            continue
        sides = evidence(first)
        ranking = _most_affected(first, fresh, sides, history) if sides else []
        ranking = ranking or failure_alone(first, history.cycle(first.seen), history)
        if first.scope == "suite" and entry_of(first.signature).operational:
            rankings.append(ranking[:1])  # no canary stands out in an outage
        else:
            rankings.append(ranking)
            covered |= fresh
    in_turn = filter(None, chain.from_iterable(zip_longest(*rankings)))
    return tuple(islice(in_turn, MOST_AFFECTED))


def failure_alone(finding: Finding, cycle: Cycle, history: History) -> list[Affected]:
    """A failure of a canary that has no earlier answers to set beside it."""
    if finding.canary is None or finding.trait:
        return []
    values = history.frame(cycle).column(finding.signature).tolist()
    pairs = zip(history.records(cycle), values, strict=True)
    own = [(record, value) for record, value in pairs if record["canary_id"] == finding.canary]
    wrong = [r for r, value in own if value == (finding.direction == "up") or "errors" in r]
    if not wrong:
        return []
    side = Side(finding.current, _most_typical(wrong), len(wrong), len(own))
    return [Affected(finding.canary, finding, None, side)]


def _most_affected(
    finding: Finding, canaries: Collection[str], evidence: Showing, history: History
) -> list[Affected]:
    layout, signature = evidence.baseline.layout, finding.signature
    golden = evidence.baseline.golden.tables
    if not is_watched(finding, layout):
        return []
    before, usual, after = (
        _Calls.of(tables, finding, layout)
        for tables in (golden, [*golden, *evidence.quiet], evidence.changed)
    )
    sign = 1 if finding.direction == "up" or finding.aspect != "level" else -1
    inside = np.array([name in canaries for name in layout.canaries])
    inside &= np.bincount(before.canary, minlength=len(inside)) > 0
    affected = []
    for row in _surest(usual, after, inside, sign, rate=unit_of(signature) == "rate"):
        name = layout.canaries[row]
        old, new = before.on(row), after.on(row)
        if unit_of(signature) == "rate":
            aims = float(sign < 0), float(sign > 0)
        else:
            middle = float(np.median(old.values))
            aims = middle, _carrying(new.values, middle, sign)
        was = _side(finding, evidence.baseline, old, aims, history)
        now = _side(finding, evidence.baseline, new, aims[::-1], history)
        affected.append(Affected(name, finding, was, now))
    return affected


def _side(
    finding: Finding, baseline: Baseline, calls: _Calls, aims: tuple[float, float], history: History
) -> Side:
    """Of one canary's latest calls near the first aim, the one that is most like the rest."""
    (aim, other), values, canary = aims, calls.values, calls.canary[0]
    signature, name = finding.signature, baseline.layout.canaries[canary]
    gaps = np.abs(values - aim)
    near = np.flatnonzero(gaps <= gaps.min() + abs(aim - other) / 4)[-_MOST_COMPARED:]
    candidates = []
    for number in np.unique(calls.table[near])[-_FEWEST_CYCLES:].tolist():
        table = calls.tables[number]
        stored = history.records(history.cycle(table.cycle))
        answers = [record for record in stored if record["canary_id"] == name]
        by_row = dict(zip(np.flatnonzero(table.canary == canary), answers, strict=True))
        candidates += [by_row[row] for row in calls.row[near[calls.table[near] == number]]]
    alike = int((gaps <= max(gaps.min(), abs(aim - other) / 2)).sum())
    if unit_of(signature) != "rate":
        alike = max(alike, int((gaps <= np.abs(values - other)).sum()))
    if finding.trait:  # a table knows only the share of a canary's answers that have it
        candidates = [r for r in candidates if has_trait(baseline, r, finding) == aim] or candidates
        alike = round(float((1 - gaps).sum()))
    level = float(to_plain(signature, values.mean(keepdims=True))[0])
    return Side(level, _most_typical(candidates), alike, len(values))


def _surest(usual: _Calls, after: _Calls, inside: Bools, sign: int, *, rate: bool) -> list[int]:
    """The canaries that moved furthest beyond their own noise, so that no flaky one leads."""
    old, new = (Moments.of(calls.canary, calls.values, len(inside)) for calls in (usual, after))
    inside = inside & (new.size > 0)
    if not inside.any():
        return []
    moves = np.where(inside, sign * (new.mean - old.mean), 0)
    borrowed = 0.25 if rate else np.mean((after.values - old.mean[after.canary]) ** 2)
    old_size, new_size = np.maximum(old.size, 1), np.maximum(new.size, 1)
    variance = (old.squares + borrowed) / old_size * (1 / old_size + 1 / new_size)
    z = np.where(inside, moves / np.sqrt(np.maximum(variance, 1e-300)), -np.inf)
    first, *rest = np.argsort(-z, kind="stable")[:MOST_AFFECTED].tolist()
    sure = z >= min(_DEVIATIONS, z[first])  # with one answer each, none is surer than the first
    return [first, *(n for n in rest if sure[n] and moves[n] > moves[first] * _SHARE_OF_LARGEST)]


def _carrying(values: Floats, usual: float, sign: int) -> float:
    """The value at which half of the change is made up: the middle one, unless a few make it."""
    moves = np.sort(sign * (values - usual))
    middle = float(np.median(moves))
    if middle < moves.mean() / 2:
        total = np.cumsum(np.maximum(moves, 0))
        middle = float(moves[np.searchsorted(total, total[-1] / 2)])
    return usual + sign * middle


def _most_typical(records: Sequence[Record]) -> Record:
    """The one that shares the most words with the others, and among equals the latest."""
    records = records[-_MOST_COMPARED:][::-1]
    texts = (
        record["errors"][0] if "errors" in record else answer_text(record) for record in records
    )
    words = [{"", *text[:_CHARS_COMPARED].split()} for text in texts]
    shared = [sum(len(one & other) / len(one | other) for other in words) for one in words]
    return records[int(np.argmax(np.round(shared, 9)))]


def evidence_of(finding: Finding, history: History, reference: Reference | None) -> Showing | None:
    """For a finding of an incident. `reference` is fresh, since one only moves forward."""
    onset, seen = map(history.cycle, (finding.onset, finding.seen))
    most = min(max(_ENOUGH_CALLS // max(seen.calls, 1), _FEWEST_CYCLES), _MOST_CYCLES)
    earlier = list(islice((cycle for cycle in history.before(onset) if not cycle.outage), most))
    if reference and reference.follows_baseline(onset) and finding.reference == "golden":
        reference.reach(next(history.before(onset)))
        baseline, earlier = reference.baseline, list(filter(reference.follows_baseline, earlier))
    elif earlier:
        latest, earlier = earlier[:_FEWEST_CYCLES], earlier[_FEWEST_CYCLES:]
        baseline = Baseline.of({cycle.id: history.frame(cycle) for cycle in reversed(latest)})
    else:
        return None

    def tables(cycles: Sequence[Cycle]) -> list[Table]:
        return [baseline.table(cycle.id, history.frame(cycle)) for cycle in cycles]

    # An alert can outlast the change itself, so take the latest cycles that show it.
    since = takewhile(lambda cycle: cycle.position >= onset.position, history.before(seen))
    cycles = [seen, *since][::-1]
    ends = tables([*cycles[:_FEWEST_CYCLES], *cycles[_FEWEST_CYCLES:][-most:]])
    showing = np.flatnonzero(baseline.levels.shares(finding, ends) > 0.5)
    return Showing(baseline, [ends[index] for index in showing[-most:]] or ends, tables(earlier))
