"""How a run ends on the terminal."""

from dedrift.model.run import RunSummary
from dedrift.model.text import counted, shortened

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
