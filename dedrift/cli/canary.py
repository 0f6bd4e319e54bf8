import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

import click

from dedrift.cli import common
from dedrift.errors import DedriftError
from dedrift.progress import Progress

suite_option = click.option(
    "--suite",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The suite to run (default: the config's).",
)
agent_option = click.option(
    "--agent", metavar="MODULE:FUNCTION", help="A Python function, instead of [agent]."
)
model_option = click.option(
    "--model", metavar="NAME", help="The model's name, instead of the config's."
)


@click.group()
def canary() -> None:
    """Run the canary suite."""


@canary.command()
@common.project_option
@suite_option
@agent_option
@model_option
@click.option(
    "--cycles", type=click.IntRange(1), default=1, show_default=True, help="Cycles to run."
)
@click.option("--candidate", metavar="NAME", help="Keep the cycle out of the history, as NAME.")
@click.option("--quiet", is_flag=True, help="Print only warnings and errors, as cron wants.")
def run(
    directory: Path,
    suite: Path | None,
    agent: str | None,
    model: str | None,
    cycles: int,
    candidate: str | None,
    quiet: bool,
) -> None:
    """Run the suite against the agent.

    Each answer is saved as it arrives, and the next run resumes a cycle that was interrupted.
    """
    from dedrift.agents import summary as render
    from dedrift.run import cycles as workflow
    from dedrift.run.request import RunRequest

    request = RunRequest(suite, agent, model, cycles, candidate)
    finished = []
    try:
        with sigterm_interrupts(), calling() as progress:
            for summary in workflow.run(directory, request, progress, common.note):
                finished.append(summary)
    except KeyboardInterrupt:
        saved = "" if candidate else " The answers so far are saved: run it again to resume."
        raise DedriftError(f"Interrupted.{saved}") from None
    finally:
        for summary in finished:
            common.note(*summary.notes)
            if not quiet:
                common.say(*render.summary(summary))


@canary.command("try")
@click.argument("ids", nargs=-1, metavar="[ID]...")
@common.project_option
@suite_option
@agent_option
@model_option
@common.json_option
def try_(
    ids: tuple[str, ...],
    directory: Path,
    suite: Path | None,
    agent: str | None,
    model: str | None,
    as_json: bool,
) -> int:
    """Ask once, and show why each expectation passed or failed.

    It asks every canary unless some are named, and stores nothing. It exits 2 if an expectation
    failed, and otherwise 3 if a call or a judge did.
    """
    from dedrift.render import trials as render
    from dedrift.run.trial import try_canaries

    try:
        with sigterm_interrupts(), calling() as progress:
            trials = try_canaries(directory, ids, suite, agent, model, progress, common.note)
    except KeyboardInterrupt:
        raise DedriftError("Interrupted.") from None
    if as_json:
        common.say_json_list(map(render.document, trials))
    else:
        common.say(*render.lines(trials))
    if any(trial.passed is False for trial in trials):
        return common.EXIT_CODES["drift"]
    return common.EXIT_CODES["inconclusive"] if any(trial.error for trial in trials) else 0


@contextmanager
def calling() -> Iterator[Progress]:
    with common.progress_bar("Calling") as progress, _stdout_to_stderr():
        yield progress


@contextmanager
def _stdout_to_stderr() -> Iterator[None]:
    """What the agent prints, from Python, C or a child process, is no result of ours."""
    original = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(original, 1)
        os.close(original)


@contextmanager
def sigterm_interrupts() -> Iterator[None]:
    """So that a stop by `timeout` or systemd also ends the commands in flight."""
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)
