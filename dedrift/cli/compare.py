from pathlib import Path

import click

from dedrift.cli import common


@click.command()
@click.argument("a")
@click.argument("b", required=False)
@common.project_option
@common.json_option
@common.junit_option
def compare(a: str, b: str | None, directory: Path, as_json: bool, junit: Path | None) -> int:
    """Test cycles B against cycles A, with the fixed battery.

    Each side is a candidate's name or comma-separated cycle ids, and A may be `baseline`. A single
    argument is compared with the baseline. Exits like `check`.
    """
    from dedrift.render import documents, terminal
    from dedrift.workflows import compare as workflow
    from dedrift.workflows.files import write_atomically

    result = workflow.compare(directory, *((workflow.BASELINE, a) if b is None else (a, b)))
    if as_json:
        common.say_json(documents.comparison(result))
    else:
        common.say_verdict(result.verdict, terminal.comparison(result))
    if junit:
        from dedrift.render.junit import junit_xml

        write_atomically(junit, junit_xml(result))
    return common.EXIT_CODES[result.verdict]
