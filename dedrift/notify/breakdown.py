"""Paging when dedrift itself cannot work, and so can rely on neither its store nor its config.

Who was told is remembered in marks, each `KEY.KIND.VARIABLE`. Those of a lost store are listed
in a file. Those of a failed check are the names of empty files, which a full disk still takes.
"""

import json
import re
import socket
from contextlib import suppress
from pathlib import Path

from dedrift.config import Config
from dedrift.errors import DedriftError
from dedrift.notify.delivery import send
from dedrift.notify.messages import alert_key, message, with_id
from dedrift.notify.page_book import Audience, audience, is_blank, last_known, targets, url_of
from dedrift.project.config_file import MAX_CONFIG_BYTES, read_config
from dedrift.project.files import write_atomically
from dedrift.project.workspace import CONFIG_FILE, STORE_FILE, NoStoreError, Workspace
from dedrift.records.secrets import Masker
from dedrift.store import Store
from dedrift.store.database import DamagedStoreError, connect, exists

LOST_FILE = ".dedrift-lost"
_MARK = "paged."
_LOST, _FAILED = "lost store", "failed check"
_CLOSED = {_LOST: "The project has a store again.", _FAILED: "dedrift works again."}


def tell_of_breakdown(directory: Path, error: Exception) -> list[str]:
    """Page each channel once, or at every check if no mark can be left. Returns any problems."""
    project, channels, salt = _whom_to_tell(directory)
    subject = _LOST if isinstance(error, NoStoreError | DamagedStoreError) else _FAILED
    cause = str(error) if isinstance(error, DedriftError | OSError) else type(error).__name__
    lines = [Masker(map(url_of, channels)).error(cause)]
    if subject == _FAILED:
        lines.insert(0, "dedrift cannot work, and the agent is not being watched.")
    told = _told(directory, subject)
    key = alert_key(salt or socket.gethostname(), directory.resolve())  # a pod's name changes
    page = with_id({**message(project, "missing", subject, lines), "key": key})
    problems = {target: send(target, page) for target in channels if target not in told}
    if reached := {target: key for target, problem in problems.items() if not problem}:
        with suppress(DedriftError, OSError):
            _remember(directory, subject, told | reached)
    return [problem for problem in problems.values() if problem]


def close_breakdowns(workspace: Workspace) -> None:
    """The closing is queued, so a store that still cannot be written closes nothing."""
    project, present, _ = audience(workspace)
    for subject, text in _CLOSED.items():
        if not _told(workspace.directory, subject):
            continue
        closing = with_id(message(project, "resolved", subject, [text]))
        with workspace.store.writing():
            told = _told(workspace.directory, subject)
            renamed = next((key for target, key in told.items() if target not in present), None)
            for target in present:
                if (key := told.get(target, renamed)) is not None:
                    workspace.store.outbox.add(target, {**closing, "key": key})
        _remember(workspace.directory, subject, {})


def _mark_files(directory: Path) -> list[Path]:
    return list((directory / STORE_FILE).parent.glob(f"{_MARK}*"))


def _told(directory: Path, subject: str) -> dict[str, str]:
    """By target, the key of its page. Older releases listed bare targets, and used no key."""
    marks: list[str] = []
    with suppress(OSError, ValueError, TypeError):
        if subject == _LOST:
            marks = list(map(str, json.loads((directory / LOST_FILE).read_bytes())))
        else:
            marks = [file.name.removeprefix(_MARK) for file in _mark_files(directory)]
    parts = (mark.partition(".") if "." in mark else ("", "", mark) for mark in marks)
    return {target.replace(".", ":"): key for key, _, target in parts}


def _remember(directory: Path, subject: str, told: dict[str, str]) -> None:
    marks = [f"{key}.{target.replace(':', '.')}" for target, key in told.items()]
    if subject == _FAILED:
        for file in [] if marks else _mark_files(directory):
            file.unlink(missing_ok=True)
        for mark in marks:
            file = (directory / STORE_FILE).with_name(_MARK + mark)
            file.parent.mkdir(mode=0o700, exist_ok=True)
            file.touch(0o600)
    elif marks:
        write_atomically(directory / LOST_FILE, json.dumps(marks))
    else:
        (directory / LOST_FILE).unlink(missing_ok=True)


def _whom_to_tell(directory: Path) -> Audience:
    """With a broken config: the channels of the last check, and any that it still shows."""
    text, known, path = "", None, directory / CONFIG_FILE
    with suppress(DedriftError, OSError):
        if exists(directory / STORE_FILE):
            with connect(directory / STORE_FILE) as db:
                known = last_known(Store(db))
    salt = known.salt if known else ""
    with suppress(DedriftError, OSError):
        if not is_blank(path):
            config = read_config(path)
            return Audience(config.project.name, targets(config), salt)
    with suppress(OSError), path.open(errors="replace") as file:
        text = re.sub(r"#.*", "", file.read(MAX_CONFIG_BYTES))
    named = re.search(r"""\[project\][^\[]*?\bname\s*=\s*["'](.*?)["']""", text)
    project, channels, _ = known or Audience(named[1] if named else Config().project.name, [])
    for kind, value in re.findall(r"\b(webhook|apprise)_env\s*=\s*(\[[^\]=]*|.*)", text):
        channels += [f"{kind}:{name}" for name in re.findall(r"""["'](\w+)["']""", value)]
    # A name that is not set may be a secret, pasted in its place, and must not be repeated.
    return Audience(project, list(filter(url_of, dict.fromkeys(channels))), salt)
