"""A mark outside the store's folder, which tells a lost store from a new project."""

from contextlib import suppress

from dedrift.project.workspace import CONFIG_FILE, Workspace

_FILE = ".dedrift-watched"
_TEXT = "dedrift has had a baseline here. If its store is lost, `monitor` waits for a person.\n"


def was_watched(workspace: Workspace) -> bool:
    return (workspace.directory / _FILE).exists()


def mark_as_watched(workspace: Workspace) -> None:
    configured = (workspace.directory / CONFIG_FILE).exists()
    if configured and not was_watched(workspace) and workspace.store.baselines.current():
        with suppress(OSError):  # the project's directory may be read-only
            (workspace.directory / _FILE).write_text(_TEXT)
