from pathlib import Path
from typing import TYPE_CHECKING

import click

from dedrift.cli import common

if TYPE_CHECKING:
    from dedrift.compare.comparison import FailOn


@click.command()
@click.argument("a")
@click.argument("b", required=False)
@common.project_option
@click.option(
    "--fail-on",
    type=click.Choice(["any", "regression"]),
    default="any",
    show_default=True,
    help="Fail on any change, or only on what is worse.",
)
@click.option(
    "--min-pass",
    type=float,
    metavar="SHARE",
    help="The share of a new or edited canary's answers that must pass (default: over half).",
)
@click.option("--markdown", type=common.OUTPUT_FILE, help="Also write a short comment to FILE.")
@common.json_option
@common.junit_option
def compare(
    a: str,
    b: str | None,
    directory: Path,
    fail_on: "FailOn",
    min_pass: float | None,
    markdown: Path | None,
    as_json: bool,
    junit: Path | None,
) -> int:
    """Test cycles B against cycles A, such as a pull request against its base.

    Each side is a candidate's name or comma-separated cycle ids, and A may be `baseline`. A single
    argument is compared with the baseline. A new or edited canary is held to its expectation.
    Exits like `check`.
    """
    from dedrift.compare import command, output
    from dedrift.compare.comparison import Policy
    from dedrift.project.files import WORLD_READABLE, write_atomically
    from dedrift.records.cycle import BASELINE

    sides = (BASELINE, a) if b is None else (a, b)
    result = command.compare(directory, *sides, Policy(fail_on, min_pass), markdown)
    if as_json:
        common.say_json(output.document(result))
    else:
        common.say_verdict(result.verdict, output.lines(result))
    if junit:
        from dedrift.render.junit import xml

        write_atomically(junit, xml(output.junit_cases(result)), WORLD_READABLE)
    return common.EXIT_CODES[result.verdict]
