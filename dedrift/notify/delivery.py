"""Sending what is queued. One message that fails never holds up another."""

import time
from collections.abc import Sequence
from pathlib import Path

from dedrift.errors import DedriftError
from dedrift.notify.messages import CLOSING, alert_key, message, with_id
from dedrift.notify.page_book import audience, targets, url_of
from dedrift.project.config_file import read_config
from dedrift.project.workspace import CONFIG_FILE, STORE_FILE, Workspace
from dedrift.render.documents import Document
from dedrift.store.outbox import Outbox

_LOCK_WAIT_SECONDS = 60
_DELIVERY_SECONDS = 30  # for each target, after which the rest waits for the next check
_MOST_REFUSALS = 5  # of a closing message, by a channel that has taken a later one


def deliver(workspace: Workspace) -> list[str]:
    """Returns why any target still waits."""
    outbox = workspace.store.outbox
    if not outbox.waiting():
        return []
    from filelock import FileLock, Timeout

    try:
        lock = (workspace.directory / STORE_FILE).with_name("notify.lock")
        with FileLock(lock, timeout=_LOCK_WAIT_SECONDS, mode=0o600):
            problems = (_send_waiting(outbox, to) for to in audience(workspace).targets)
            return list(filter(None, problems))
    except Timeout:
        return []  # another check is delivering


def _send_waiting(outbox: Outbox, target: str) -> str | None:
    """In order. A message that arrives replaces those about its page that did not."""
    deadline = time.monotonic() + _DELIVERY_SECONDS
    failed: dict[int, Document] = {}
    problem, last_taken = None, 0
    for number, told in [(n, told) for n, to, told in outbox.waiting() if to == target]:
        if time.monotonic() > deadline:
            return f"{problem or _failed(target, 'too slow')} The next check retries."
        missed = {n: each for n, each in failed.items() if each["title"] == told["title"]}
        if why := send(target, told, list(missed.values())):
            failed[number], problem = told, why
            continue
        last_taken = number
        for done in (*missed, number):
            outbox.remove(done)
            failed.pop(done, None)
    if not failed:
        return None
    retried = _count_refusals(outbox, failed, last_taken)
    return f"{problem} {'The next check retries.' if retried else 'That message is given up.'}"


def _count_refusals(outbox: Outbox, failed: dict[int, Document], last_taken: int) -> bool:
    """Whether any is to be tried again, as a page that is still open always is."""
    closed_at = {told["title"]: n for n, told in failed.items() if told["event"] in CLOSING}
    retried = False
    for number, told in failed.items():
        refusals, closing = told.get("refusals", 0), closed_at.get(told["title"], 0)
        if number <= closing and (refusals or closing < last_taken):
            refusals += 1
            outbox.replace(number, {**told, "refusals": refusals})
        if refusals < _MOST_REFUSALS:
            retried = True
        else:
            outbox.remove(number)
    return retried


def send(target: str, told: Document, missed: Sequence[Document] = ()) -> str | None:
    """Returns the problem, if there was one."""
    from dedrift.notify import channels

    told = {name: value for name, value in told.items() if name != "refusals"}
    if not (url := url_of(target)):
        problem: str | None = "the variable is not set"
    elif target.startswith("webhook:"):
        problem = channels.webhook(url, told)
    else:
        problem = channels.through_apprise(url, told, missed)
    return problem and _failed(target, problem)


def _failed(target: str, problem: str) -> str:
    return f"Notifying ${target.partition(':')[2]} failed: {problem}."


def send_test(directory: Path) -> dict[str, str | None]:
    """By environment variable, the problem if there was one. It needs no store."""
    config = read_config(directory / CONFIG_FILE)
    if not targets(config):
        raise DedriftError(
            f"No channel is set in {(directory / CONFIG_FILE).resolve()}. Name the environment"
            " variable of one in notify.webhook_env or notify.apprise_env."
        )
    text = "This is a test from `dedrift notify test`. Nothing is wrong."
    told = with_id(message(config.project.name, "test", "test", [text]))
    told["key"] = alert_key(told["id"])
    return {target.partition(":")[2]: send(target, told) for target in targets(config)}
