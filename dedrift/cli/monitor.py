import time
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

import click

from dedrift.cli import canary, check, common
from dedrift.errors import DedriftError
from dedrift.times import parse_duration


def _seconds(ctx: click.Context, param: click.Parameter, value: str | None) -> float | None:
    try:
        return None if value is None else parse_duration(value)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


@click.command()
@common.project_option
@click.option(
    "--repetitions",
    type=click.IntRange(1, 10_000),
    metavar="N",
    help="Calls to each canary in a cycle (default: the config's). 2 is advised.",
)
@click.option(
    "--every", metavar="DURATION", callback=_seconds, help="Stay, and run a cycle so often."
)
@click.option("--dry-run", is_flag=True, help="Make no call, and print what the cycles would use.")
@canary.suite_option
@canary.agent_option
@canary.model_option
@common.json_option
@check.quiet_option
@check.prometheus_option
@common.junit_option
def monitor(
    directory: Path,
    repetitions: int | None,
    every: float | None,
    dry_run: bool,
    suite: Path | None,
    agent: str | None,
    model: str | None,
    as_json: bool,
    quiet: bool,
    prometheus: Path | None,
    junit: Path | None,
) -> int:
    """Run the suite, ask suspects again, check and notify.

    This is the one line for cron. It checks in anytime mode, and exits as `check` does. In a new
    project it sets the baseline after three cycles, and exits 3 until then.
    """
    if dry_run:
        from dedrift.run.cost import forecast

        found = forecast(directory, suite, repetitions, every)
        if as_json:
            common.say_json(found.document())
        else:
            common.say(*found.lines())
        return 0
    from dedrift.agents.summary import summary
    from dedrift.run import monitor as workflow
    from dedrift.run.request import RunRequest

    def once() -> int:
        request = RunRequest(suite, agent, model, repetitions=repetitions)
        with canary.calling() as progress:
            result = workflow.monitor(directory, request, progress)
        common.note(*result.notes)
        if not quiet:
            common.note(*(line for run in result.runs for line in summary(run)))
        if result.baseline_set or not quiet:
            common.note(*result.remarks)
        spent = {"calls": result.calls, "rounds": len(result.runs[1:])}
        return check.tell(result, time.time(), as_json, quiet, prometheus, junit, **spent)

    try:
        with canary.sigterm_interrupts():
            return _repeat(once, every) if every else once()
    except KeyboardInterrupt:
        if not every:
            raise DedriftError("Interrupted. The answers so far are saved.") from None
        if not quiet:
            common.note("Stopped.")
        return 0


def _repeat(once: Callable[[], int], every: float) -> NoReturn:
    """Cycles keep to their times. One that overruns costs those that it overlaps."""
    from dedrift.run.cycles import cause_of

    start = time.monotonic()
    while True:
        try:
            once()
        except BrokenPipeError:
            raise
        except Exception as error:
            common.note(f"Error: {cause_of(error)}")
        due = time.monotonic() + every - (time.monotonic() - start) % every
        while (left := due - time.monotonic()) > 0:
            time.sleep(min(left, 3600))
