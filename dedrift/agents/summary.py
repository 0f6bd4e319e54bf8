"""What running the suite once came to, and how that ends on the terminal."""

from collections.abc import Sequence
from dataclasses import dataclass

from dedrift.records.cycle import RETEST, Cycle
from dedrift.records.failures import Cause, causes
from dedrift.records.record import Record
from dedrift.signatures.verdicts import awaits_judge
from dedrift.text import counted, listed

_MOST_CAUSES = 5
# Some servers draw ids from only a thousand values, so a few repeat by chance.
_REPLAYED_SHARE = 0.05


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
    problem: str | None = None  # why the run ends in an error, although the cycle is stored
    unused_results: tuple[str, ...] = ()  # the canaries whose canned results nothing asked for


def total(records: Sequence[Record], field: str) -> int | None:
    values = [value for record in records if isinstance(value := record.get(field), (int, float))]
    return round(sum(values)) if values else None


def cache_warnings(records: Sequence[Record], earlier: Sequence[Record]) -> list[str]:
    """A replay is marked as one, or has an id that its canary had in this cycle or the last."""
    seen = {(record["canary_id"], record.get("id")) for record in earlier}
    answers = [record for record in records if "errors" not in record]
    replayed = 0
    for record in answers:
        name = record["canary_id"]
        again = "id" in record and (name, record["id"]) in seen
        replayed += again or "replayed" in record
        seen.add((name, record.get("id")))
    if replayed <= _REPLAYED_SHARE * len(answers):
        return []
    return [
        f"Warning: {replayed:,} of {len(answers):,} answers replayed an earlier response. A cache"
        " hides drift: turn it off for the canaries."
    ]


def judge_errors(records: Sequence[Record]) -> list[Record]:
    """The answers that a judge gave no verdict on, with its error in place of their own."""
    return [
        {"cycle_id": record["cycle_id"], "canary_id": record["canary_id"], "errors": errors}
        for record in records
        if (errors := [j["error"] for j in record.get("judgements", {}).values() if "error" in j])
    ]


def judge_warnings(records: Sequence[Record]) -> list[str]:
    return [
        f"Warning: the judge failed on {counted(cause.calls, 'answer')}, kept without a verdict:"
        f" {cause.message}"
        for cause in causes(judge_errors(records))[:_MOST_CAUSES]
    ]


def problem(cycle: Cycle, records: Sequence[Record]) -> str | None:
    if cycle.failed == cycle.calls:
        return (
            f"Every call of {cycle.id} failed, and it is recorded as an outage."
            f" The commonest error: {causes(records)[0].message}"
        )
    judged = sum(bool(awaits_judge(record)) for record in records)
    if judged and len(judge_errors(records)) == judged:
        return (
            f"The judge gave no verdict on {cycle.id}, whose answers are stored without `passed`."
            " Check [judge] in dedrift.toml, or the function that expect.python names."
        )
    return None


def summary(run: RunSummary) -> list[str]:
    """A line for the cycle, then one for each cause of failure, with an example."""
    cycle = run.cycle
    name = f"{'Candidate' if cycle.candidate else 'Cycle'} {cycle.id}"
    if cycle.retest_of:
        name = f"Retest {cycle.id.rpartition(RETEST)[2]} of {cycle.retest_of}"
    calls = counted(run.planned, "call")
    parts = [f"{cycle.calls:,} of {calls}" if cycle.partial else calls]
    parts += [f"{run.resumed:,} of them from the interrupted run"] if run.resumed else []
    parts += [f"{cycle.failed:,} failed"]
    parts += [counted(run.retries, "retry")] if run.retries else []
    tokens = {"in": run.tokens_in, "out": run.tokens_out}
    parts += [f"{counted(n, 'token')} {way}" for way, n in tokens.items() if n is not None]
    lines = [f"{name}: {', '.join(parts)}, {run.seconds:,.1f} s."]
    lines += [f"  {cause.calls:,} x {cause.message}" for cause in run.causes[:_MOST_CAUSES]]
    if others := sum(cause.calls for cause in run.causes[_MOST_CAUSES:]):
        lines.append(f"  {others:,} x other causes")
    return lines + unused_results_note(run.unused_results)


def unused_results_note(canaries: Sequence[str]) -> list[str]:
    note = (
        f"The canned tool_results of {listed(canaries)} went unused: the agent never asked dedrift"
        " for them. If it runs its own tools, they ran for real."
    )
    return [note] if canaries else []
