"""Generates docs/cli.md. Run `python -m tests.cli_reference` after changing a command."""

from pathlib import Path

import click

from dedrift.cli import cli

PAGE = Path(__file__).parents[1] / "docs" / "cli.md"


def commands(command=cli, parent=None, name="dedrift"):
    """The context of every command, groups included."""
    context = click.Context(command, parent, name, terminal_width=96, **command.context_settings)
    yield context
    if isinstance(command, click.Group):
        for child in command.list_commands(context):
            yield from commands(command.get_command(context, child), context, child)


def reference():
    sections = [
        f"## {' '.join(names(context))}\n\n```text\n{context.get_help()}\n```\n"
        for context in commands()
    ]
    head = "# Commands\n\nGenerated from the code by `python -m tests.cli_reference`.\n"
    return "\n".join([head, *sections])


def names(context):
    return [*names(context.parent), context.info_name] if context else []


if __name__ == "__main__":
    PAGE.write_text(reference())
