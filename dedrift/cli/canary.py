from pathlib import Path

import click

from dedrift.cli import common


@click.group()
def canary() -> None:
    """Run the canary suite."""


@canary.command()
@common.project_option
@click.option(
    "--suite",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The suite to run (default: the config's).",
)
@click.option("--agent", metavar="MODULE:FUNCTION", help="A Python function, instead of [agent].")
@click.option("--model", metavar="NAME", help="The model's name, instead of the config's.")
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
    from dedrift.render import run as render
    from dedrift.workflows import run as workflow

    request = workflow.RunRequest(suite, agent, model, cycles, candidate)
    with common.progress_bar("Calling the agent", streaming=False) as progress:
        for done in workflow.run(directory, request, progress):
            common.note(*done.notes)
            if not quiet:
                common.say(*render.summary(done))
