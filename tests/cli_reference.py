"""Generates docs/cli.md. Run `python -m tests.cli_reference` after changing a command."""

import re
from pathlib import Path

import click

from dedrift.cli import cli

PAGE = Path(__file__).parents[1] / "docs" / "cli.md"
PROJECT = "The project's directory (default: the current one)."
HEAD = """# Commands

Generated from the code by `python -m tests.cli_reference`. Each command takes `--help`, and each
that works on a project takes `--project DIR`, which defaults to the current directory.
"""


def commands(command=cli, parent=None, name="dedrift"):
    """The context of every command, groups included."""
    context = click.Context(command, parent, name, terminal_width=96, **command.context_settings)
    yield context
    if isinstance(command, click.Group):
        for child in command.list_commands(context):
            yield from commands(command.get_command(context, child), context, child)


def section(context):
    """Its help, without the options that the head tells of."""
    text = re.sub(
        rf"\n  (-h, --help|--project DIR +{re.escape(PROJECT)}).*", "", context.get_help()
    )
    text = text.removesuffix("\n\nOptions:")
    return f"## {' '.join(names(context))}\n\n```text\n{text}\n```\n"


def reference():
    own = (c for c in commands() if getattr(c.command, "invoke_without_command", True))
    return "\n".join([HEAD, *map(section, own)])


def names(context):
    return [*names(context.parent), context.info_name] if context else []


if __name__ == "__main__":
    PAGE.write_text(reference())
