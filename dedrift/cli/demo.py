import tempfile
import time
from pathlib import Path

import click

from dedrift.cli import common

_CYCLES, _CHANGE = 36, 33


@click.command()
@click.option(
    "--project",
    "directory",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Where to build the demo (default: a new temporary directory).",
)
def demo(directory: Path | None) -> None:
    """Catch a simulated agent's silent regression.

    It needs no keys and no network. It replaces a simulated history, and never a real one.
    """
    from dedrift.check import baseline, check
    from dedrift.render import overview, terminal
    from dedrift.report import gather as report
    from dedrift.study import sim

    directory = directory or Path(tempfile.mkdtemp(prefix="dedrift-demo-"))
    sim.clear_simulation(directory)
    common.say(f"Simulating a support agent: 18 canaries x 7, hourly, in {directory}", "")
    sim.sim(directory, sim.Simulation(_CHANGE - 1), time.time())
    frozen = baseline.set_baseline(directory, baseline.Choice(first=3), "demo", "demo", time.time())
    common.say("$ dedrift baseline set --first 3", *overview.baseline(frozen), "")

    def show_check() -> None:
        result = check.check(directory, "anytime", time.time())
        common.say("$ dedrift check --inference anytime")
        common.say_verdict(result.verdict, terminal.check(result))
        common.say("")

    show_check()
    common.say(
        "The model is swapped. No call fails. But billing questions are now refused, and a field"
        " that no expectation checks has gone null.",
        "",
    )
    faults = "refusals", "null_field"
    changed = sim.Simulation(
        _CYCLES - _CHANGE + 1, change_cycle=1, regressions=faults, new_model="support-2"
    )
    sim.sim(directory, changed, time.time())
    show_check()
    for name in ("report.md", "report.html"):
        report.write_report(directory, directory / name, "anytime")
        common.say(f"$ dedrift report --out {name}", f"Wrote {directory / name}")
