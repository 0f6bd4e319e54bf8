"""The git commit behind a change of the prompt or the tools, which says more than two hashes."""

import subprocess
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from dedrift.agents.setup import Setup
from dedrift.project.workspace import CONFIG_FILE, Workspace
from dedrift.records.cycle import Cycle
from dedrift.text import printable, shortened

_FILE_KEYS = {"prompt": "system_prompt_file", "tools": "tools_file"}
_GIT_SECONDS = 2
_LONGEST = 80  # a cycle's stack abridges longer values


def commit_fields(workspace: Workspace, setup: Setup, *, candidate: bool) -> dict[str, str]:
    """`prompt_commit` and `tools_commit`, for the config of a cycle that is about to run.

    Only the cycle in which the text changes has one. A field that a cycle leaves out has not
    changed, so no upgrade, rebase or later commit can pass for a change of the agent.
    """
    identity, cycles = setup.identity(), workspace.store.cycles
    fields = {}
    for part, key in _FILE_KEYS.items():
        field = f"{part}_hash"
        if field not in identity or not _is_new(
            field, identity[field], cycles.backwards(), candidate
        ):
            continue
        if commit := _commit(workspace.directory, key, getattr(setup.settings, key)):
            masked = printable(setup.masker.error(commit))
            fields[f"{part}_commit"] = shortened(masked, _LONGEST)
    return fields


def _is_new(field: str, value: str, newest_first: Iterable[Cycle], candidate: bool) -> bool:
    """A cycle of the history follows the last one. A candidate may be compared with any."""
    earlier = (cycle.stack[field] for cycle in newest_first if field in cycle.stack)
    return value not in earlier if candidate else value != next(earlier, None)


def _commit(directory: Path, key: str, file: str | None) -> str | None:
    """The short hash and the subject of the commit that gave the file its text, if git can tell."""
    config = (directory / CONFIG_FILE).resolve()
    path = (directory / file).resolve() if file else config
    with suppress(OSError, subprocess.TimeoutExpired):
        committed = _git(path, "rev-parse", "--verify", f"HEAD:./{path.name}")
        if not committed or committed != _git(path, "hash-object", "--", path.name):
            return None
        if file and _git(config, "diff-index", f"-G{key}", "HEAD", "--", config.name):
            return None  # an uncommitted edit chose this file
        log = ("log", "-1", "--no-show-signature", "--encoding=UTF-8", "--format=%h %s%x00%P")
        commit, _, parents = _git(path, *log, "--", path.name).partition("\0")
        # The oldest commit of a shallow clone seems to have written every file.
        if parents or _git(path, "rev-parse", "--is-shallow-repository") == "false":
            return commit
    return None


def _git(beside: Path, *arguments: str) -> str:
    """What git prints in that file's directory, or nothing if it fails."""
    ran = subprocess.run(
        ["git", "--literal-pathspecs", *arguments],
        cwd=beside.parent,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=_GIT_SECONDS,
    )
    return "" if ran.returncode else ran.stdout.decode(errors="replace").strip()
