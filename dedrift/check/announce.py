"""`release`: announcing a planned change, and taking that back."""

from dataclasses import replace
from pathlib import Path

from dedrift.baseline.grant import Release
from dedrift.check.baseline import current_user, without_secrets
from dedrift.check.held_back import require_baseline
from dedrift.check.session import Session
from dedrift.errors import DedriftError, did_you_mean
from dedrift.project.releases import ANNOUNCED, RELEASES
from dedrift.project.workspace import open_workspace

_LONGEST_NAME = 200


def announce(
    directory: Path, name: str, reason: str, by: str | None, now: float
) -> tuple[Release, Release | None]:
    """With the one whose place it takes, if no cycle has followed that yet."""
    if not 0 < len(name.strip()) <= _LONGEST_NAME:
        raise DedriftError(f"A release needs a name, of at most {_LONGEST_NAME} characters.")
    with open_workspace(directory) as workspace, workspace.store.writing():
        require_baseline(workspace)
        name, reason = (without_secrets(workspace, text.strip()) for text in (name, reason))
        release = Release(name, reason, by or current_user(), now)
        replaced = workspace.store.load(ANNOUNCED)
        workspace.store.keep(ANNOUNCED, release)
    return release, replaced


def withdraw(directory: Path, name: str) -> Release:
    """The latest of that name. What it made golden is golden no longer."""
    with open_workspace(directory) as workspace:
        workspace.refresh()
        store, name = workspace.store, without_secrets(workspace, name.strip())
        with store.writing():
            if (announced := store.load(ANNOUNCED)) and announced.name == name:
                store.keep(ANNOUNCED, None)
                return replace(announced, undone=True)
            releases = store.load(RELEASES)
            places = {each.name: n for n, each in enumerate(releases) if not each.undone}
            if name not in places:
                hint = did_you_mean(name, places)
                raise DedriftError(f"There is no release {name!r} to undo.{hint}")
            release = releases[places[name]] = replace(releases[places[name]], undone=True)
            store.keep(RELEASES, releases)
            store.baselines.revoke_release(release.cycle)
            Session(workspace, "anytime").declare_epoch()
    return release
