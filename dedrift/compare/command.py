"""`compare`: the fixed battery between two sets of cycles. It stores nothing."""

from collections.abc import Sequence
from pathlib import Path

from dedrift.baseline.golden import Baseline
from dedrift.compare.comparison import Comparison, Policy, compare_cycles
from dedrift.errors import DedriftError
from dedrift.project.files import write_atomically
from dedrift.project.workspace import Workspace, open_workspace
from dedrift.records.cycle import BASELINE, Cycle

CycleNames = str | Sequence[str]  # a cycle, a candidate, or several: in a list, or with commas


def compare(
    directory: Path,
    before: CycleNames,
    after: CycleNames,
    policy: Policy | None = None,
    markdown: Path | None = None,
) -> Comparison:
    with open_workspace(directory) as workspace, workspace.store.reading():
        current = _cycles(workspace, after)
        if before == BASELINE and not workspace.store.cycles.get(BASELINE):
            baseline = workspace.latest_reference().baseline
        else:
            frames = {cycle.id: workspace.frame(cycle) for cycle in _cycles(workspace, before)}
            baseline = Baseline.of(frames, workspace.config.signatures.ignore)
        golden = [workspace.cycle(table.cycle) for table in baseline.golden.tables]
        if all(cycle.outage for cycle in golden):
            raise DedriftError(
                f"Most calls of {golden[0].id!r} failed: it cannot be the reference."
            )
        if shared := {cycle.id for cycle in golden}.intersection(c.id for c in current):
            raise DedriftError(f"Cycle {min(shared)!r} is on both sides of the comparison.")
        expected = {
            record["canary_id"]: record["expect"]
            for cycle in current
            for record in workspace.records(cycle)
            if "expect" in record
        }
        result = compare_cycles(
            baseline, golden[-1], current, workspace, expected, workspace.config, policy or Policy()
        )
        if markdown:
            from dedrift.compare.comment import comment

            write_atomically(markdown, comment(result, baseline, current, workspace))
        return result


def _cycles(workspace: Workspace, names: CycleNames) -> list[Cycle]:
    if isinstance(names, str):
        whole = workspace.store.cycles.get(names)
        names = [names] if whole else [name.strip() for name in names.split(",")]
    cycles = sorted(map(workspace.cycle, set(names)), key=lambda cycle: cycle.position)
    for cycle in cycles:
        if cycle.state == "running":
            raise DedriftError(f"Cycle {cycle.id!r} is unfinished. Run `dedrift canary run` again.")
    if not cycles:
        raise DedriftError("Name at least one cycle on each side.")
    return cycles
