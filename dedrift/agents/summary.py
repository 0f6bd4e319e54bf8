"""What running the suite once came to, and how that ends on the terminal."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from dedrift.records.cycle import Cycle
from dedrift.records.record import Record
from dedrift.text import counted, shortened


@dataclass(frozen=True)
class Cause:
    """Calls that failed in the same way."""

    name: str
    calls: int
    example: str


@dataclass(frozen=True)
class RunSummary:
    cycle: Cycle
    planned: int  # calls in a whole cycle
    resumed: int  # calls that an interrupted run had saved
    seconds: float
    causes: tuple[Cause, ...]  # the most frequent first
    retries: int
    tokens_in: int | None  # None where the agent reports none
    tokens_out: int | None
    notes: tuple[str, ...]


_LONGEST_CAUSE = 60
# Some servers draw ids from only a thousand values, so a few repeat by chance.
_REPLAYED_SHARE = 0.05


def causes(records: Sequence[Record]) -> tuple[Cause, ...]:
    errors = defaultdict(list)
    for record in records:
        for error in record.get("errors", []):
            errors[shortened(error.partition(": ")[0], _LONGEST_CAUSE)].append(error)
    found = (Cause(name, len(texts), texts[0]) for name, texts in errors.items())
    return tuple(sorted(found, key=lambda cause: (-cause.calls, cause.name)))


def total(records: Sequence[Record], field: str) -> int | None:
    values = [value for record in records if isinstance(value := record.get(field), (int, float))]
    return round(sum(values)) if values else None


def cache_warnings(records: Sequence[Record], earlier: Sequence[Record]) -> list[str]:
    """A response id that a canary was given before, in this cycle or the last, is a replay."""
    ids = Counter((record["canary_id"], record["id"]) for record in records if "id" in record)
    fresh = set(ids) - {(record["canary_id"], record.get("id")) for record in earlier}
    replayed = ids.total() - len(fresh)
    if replayed <= _REPLAYED_SHARE * ids.total():
        return []
    return [
        f"Warning: {replayed:,} of {ids.total():,} answers replayed an earlier response id. A cache"
        " hides drift: turn it off for the canaries."
    ]


_MOST_CAUSES = 5
_LONGEST_EXAMPLE = 200


def summary(run: RunSummary) -> list[str]:
    """A line for the cycle, then one for each cause of failure, with an example."""
    cycle = run.cycle
    name = f"{'Candidate' if cycle.candidate else 'Cycle'} {cycle.id}"
    calls = counted(run.planned, "call")
    parts = [f"{cycle.calls:,} of {calls}" if cycle.partial else calls]
    parts += [f"{run.resumed:,} of them from the interrupted run"] if run.resumed else []
    parts += [f"{cycle.failed:,} failed"]
    parts += [counted(run.retries, "retry")] if run.retries else []
    tokens = {"in": run.tokens_in, "out": run.tokens_out}
    parts += [f"{counted(n, 'token')} {way}" for way, n in tokens.items() if n is not None]
    lines = [f"{name}: {', '.join(parts)}, {run.seconds:,.1f} s."]
    lines += [
        f"  {cause.calls:,} x {shortened(cause.example, _LONGEST_EXAMPLE)}"
        for cause in run.causes[:_MOST_CAUSES]
    ]
    if others := sum(cause.calls for cause in run.causes[_MOST_CAUSES:]):
        lines.append(f"  {others:,} x other causes")
    return lines
