"""Which pages are open, and which channel has been told of each."""

import hashlib
import os
import uuid
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from dedrift.config import Config
from dedrift.notify.messages import CLOSING, alert_key, title_of, with_id
from dedrift.project.workspace import CONFIG_FILE, Workspace
from dedrift.render.documents import Document
from dedrift.store import Store
from dedrift.store.meta import MetaKey


@dataclass
class _Channel:
    address: str = ""  # a short, slow, salted digest: it shows that the URL changed, and no more
    told: dict[str, bool] = field(default_factory=dict)
    """The subjects that it must hear the end of. False if told only at an earlier address."""


@dataclass(frozen=True)
class _Book:
    project: str
    targets: list[str]
    salt: str
    names: dict[str, dict[str, str]]  # by subject, the title and the key of its page
    channels: dict[str, _Channel]


# By subject, how often each open page has been raised.
OPEN_PAGES = MetaKey[dict[str, int]]("open pages", dict[str, int], {})
BOOK = MetaKey[_Book | None]("page book", _Book | None, None)


def targets(config: Config) -> list[str]:
    settings = config.notify
    webhook = [f"webhook:{settings.webhook_env}"] if settings.webhook_env else []
    return [*webhook, *(f"apprise:{name}" for name in dict.fromkeys(settings.apprise_env))]


def url_of(target: str) -> str:
    return os.environ.get(target.partition(":")[2], "").strip()


class Audience(NamedTuple):
    project: str
    targets: list[str]
    salt: str = ""


def last_known(store: Store) -> Audience | None:
    """As at the last check."""
    stored = store.load(BOOK)
    return Audience(stored.project, stored.targets, stored.salt) if stored else None


def is_blank(config: Path) -> bool:
    return not (config.exists() and config.read_bytes().strip())


def audience(workspace: Workspace) -> Audience:
    """A config that was deleted or emptied has removed no channel."""
    known = last_known(workspace.store) if is_blank(workspace.directory / CONFIG_FILE) else None
    return known or Audience(workspace.config.project.name, targets(workspace.config))


class PageBook:
    """Queues messages, within the caller's transaction. A page keeps its first title and key."""

    def __init__(self, workspace: Workspace) -> None:
        self.rounds = workspace.store.load(OPEN_PAGES)
        """By subject, how often each open page has been raised."""
        self._store, self._outbox = workspace.store, workspace.store.outbox
        self._project, self._targets, _ = audience(workspace)
        stored = self._store.load(BOOK)
        self._salt: str = stored.salt if stored else uuid.uuid4().hex
        self._key = alert_key(self._salt, workspace.directory.resolve())  # a copy gets its own
        self._names: dict[str, dict[str, str]] = {  # pages of formats 1 and 2 have no key
            subject: (stored and stored.names.get(subject))
            or {"title": title_of(self._project, subject)}
            for subject in self.rounds
        }
        self._channels = stored.channels if stored else self._channels_of_older_formats()
        for target in self._targets:
            self._recognise(target)

    def _channels_of_older_formats(self) -> dict[str, _Channel]:
        """Every open page was queued for each. A queue under another name shows a renaming."""
        queued = dict.fromkeys(target for _, target, _ in self._outbox.waiting())
        known = queued if queued.keys() - self._targets else self._targets
        return {target: _Channel(told=dict.fromkeys(self.rounds, True)) for target in known}

    def _recognise(self, target: str) -> None:
        """A new name takes over from one that is gone. A new address has heard nothing yet."""
        url = url_of(target).encode(errors="replace")
        digest = hashlib.pbkdf2_hmac("sha256", url, self._salt.encode(), 10_000, 4)
        address = digest.hex() if url else ""
        former = None if target in self._channels else self._former(target, address)
        if former:
            self._channels[target] = self._channels.pop(former)
            self._outbox.move(former, target)
        channel = self._channels.setdefault(target, _Channel())
        if address and address != channel.address:
            if channel.address or former:
                coming = {
                    told["title"]
                    for _, to, told in self._outbox.waiting()
                    if to == target and told["event"] not in CLOSING
                }
                channel.told = {
                    subject: name["title"] in coming
                    for subject, name in self._names.items()
                    if subject in channel.told
                }
            channel.address = address

    def _former(self, target: str, address: str) -> str | None:
        def likeness(other: str) -> tuple[bool, bool]:
            same_kind = other.partition(":")[0] == target.partition(":")[0]
            return self._channels[other].address == address, same_kind

        gone = (other for other in self._channels if other not in self._targets)
        return max(gone, key=likeness, default=None)

    def open(self, subject: str, told: Document) -> None:
        """Raises the page on every channel, whether or not it is open already."""
        self.rounds[subject] = self.rounds.get(subject, 0) + 1
        self._names.setdefault(subject, {"title": told["title"], "key": self._key})
        self._tell(subject, told, self._targets)

    def untold(self, subject: str) -> list[str]:
        return [target for target in self._targets if not self._channels[target].told.get(subject)]

    def catch_up(self, subject: str, told: Document) -> None:
        self._tell(subject, told, self.untold(subject))

    def _tell(self, subject: str, told: Document, to: list[str]) -> None:
        self._queue({**told, **self._names[subject], "round": self.rounds[subject]}, to)
        for target in to:
            self._channels[target].told[subject] = True

    def close(self, subject: str, told: Document) -> None:
        """For a channel that has left the config, only the closing waits for its return."""
        told = {**told, **self._names.pop(subject), "round": self.rounds.pop(subject)}
        for number, target, waiting in self._outbox.waiting():
            outdated = (waiting["event"], waiting["title"]) == ("opened", told["title"])
            if outdated and target not in self._targets:
                self._outbox.remove(number)
        to = [target for target, channel in self._channels.items() if subject in channel.told]
        self._queue(told, to)
        for target in to:
            del self._channels[target].told[subject]

    def announce(self, told: Document) -> None:
        """What leaves no page open."""
        self._queue({**told, "key": self._key}, self._targets)

    def _queue(self, told: Document, to: Iterable[str]) -> None:
        told = with_id(told)
        for target in to:
            self._outbox.add(target, told)

    def save(self) -> None:
        self._store.keep(OPEN_PAGES, self.rounds)
        book = _Book(self._project, self._targets, self._salt, self._names, self._channels)
        self._store.keep(BOOK, book)
