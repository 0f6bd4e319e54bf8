"""The command line: one thin module per command, and the one place where errors become exits."""

import gc
import io
import os
import sys
import threading
import warnings
from importlib import import_module
from typing import NoReturn

import click

from dedrift import __version__
from dedrift.cli.common import ERROR, note
from dedrift.errors import DedriftError

_EXIT_SECONDS = 5
COMMANDS = (
    "demo",
    "init",
    "sim",
    "suite",
    "canary",
    "monitor",
    "log",
    "export",
    "baseline",
    "check",
    "replay",
    "report",
    "compare",
    "status",
    "signatures",
    "incident",
    "release",
    "notify",
    "backup",
    "restore",
    "prune",
    "forget",
    "bursts",
    "study",
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(import_module(f"dedrift.cli.{cmd_name}"), cmd_name)
        return command

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except BrokenPipeError as error:  # click itself would exit without a word
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            raise DedriftError("The output pipe was closed before all was written.") from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="dedrift")
def cli() -> None:
    """Tell when an LLM agent's behaviour has silently changed.

    Exit codes: 0 ok, 1 error, 2 drift, 3 inconclusive.
    """


def run(arguments: list[str] | None = None) -> int:
    """Run one command, and return its exit code."""
    try:
        return int(cli.main(arguments, prog_name="dedrift", standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show()
    except click.Abort:
        note("Interrupted.")
    except DedriftError as error:
        note(f"Error: {error}")
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        note(f"Error: {place}{error.strerror or error}.")
    except Exception as error:
        if os.environ.get("DEDRIFT_DEBUG"):
            raise
        note(f"Error: unexpected {type(error).__name__}: {error}. DEDRIFT_DEBUG=1 shows where.")
    return ERROR


def main() -> NoReturn:
    # The arrays are small: a pool of BLAS threads costs more to start than it saves.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(100_000)  # imports and records make many objects, and hardly any cycles
    if not os.environ.get("DEDRIFT_DEBUG"):
        warnings.simplefilter("ignore")
    if isinstance(sys.stdout, io.TextIOWrapper):  # cron's locale may not cover every name
        sys.stdout.reconfigure(errors="backslashreplace")
    code = run()
    # Python waits for threads at exit, and one of the agent's own may never end.
    deadline = threading.Timer(_EXIT_SECONDS, os._exit, [code])
    deadline.daemon = True
    deadline.start()
    gc.freeze()  # spares the collection at exit
    sys.exit(code)
