"""The ways to send a notification. Each returns its problem, in words that never hold the URL."""

import hashlib
import json
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple
from urllib.parse import quote

from dedrift import web
from dedrift.notify.messages import CLOSING
from dedrift.render.documents import Document
from dedrift.text import shortened

TIMEOUT_SECONDS = 10  # for the whole exchange
_MOST_CHARACTERS = 2000  # of a webhook's text: Discord's limit, which is below Slack's
_MOST_BYTES = 27_000  # of a webhook's body: Teams takes about 28 KB
_FEW_BYTES = 1000  # for a receiver that finds even that too large
_BY_ALIAS = ("opsgenie", "jira")  # two addresses of one alert API
_PAGERS = ("pagerduty", *_BY_ALIAS)


def _inert(text: str) -> str:
    """Text that no chat service reads as a mention or a link."""
    return text.replace("@", "@\u200b").replace("<", "‹").replace(">", "›").replace("](", "] (")


def _refusal(status: int) -> str | None:
    return None if status // 100 == 2 else f"HTTP {status}"


def webhook(url: str, message: Document) -> str | None:
    def post(most: int) -> int:
        body = _fitted(message, most)
        return web.post(url, body, TIMEOUT_SECONDS, lambda response: response.status)

    try:
        status = post(_MOST_BYTES)
        return _refusal(post(_FEW_BYTES) if status == 413 else status)
    except (OSError, ValueError) as error:
        return type(error).__name__


def _fitted(message: Document, most_bytes: int) -> Document:
    """Chat webhooks display `text`. If the body is too large, the incident's details go first."""
    body = {**message, "text": shortened(_inert(message["text"]), _MOST_CHARACTERS)}
    if "incident" in body and len(json.dumps(body)) > most_bytes:
        body["incident"] = {name: body["incident"][name] for name in ("id", "state")}
    while len(json.dumps(body)) > most_bytes and len(body["text"]) > 100:
        body["text"] = shortened(body["text"], len(body["text"]) * 3 // 4)
    return body


class _Alert(NamedTuple):
    key: str  # empty for a page of store formats 1 and 2, which its title alone names
    title: str

    @classmethod
    def of(cls, message: Document, number: int = 1) -> "_Alert":
        title = message["title"] + (f" ({number})" if number > 1 else "")
        return cls(message.get("key", ""), _inert(title))

    @property
    def name(self) -> str:
        return hashlib.sha256((self.key + self.title).encode()).hexdigest()


def through_apprise(url: str, message: Document, missed: Sequence[Document]) -> str | None:
    """`missed` are the earlier messages about this page that did not arrive."""
    import apprise

    scheme = url.partition("://")[0].lower()
    if scheme in _PAGERS and "action=" not in url:
        url += "&action=map" if "?" in url else "?action=map"  # or good news would page too
    if not apprise.Apprise().add(url):
        return "Apprise does not recognise the URL"
    steps = [(_Alert.of(message), message["event"] in CLOSING)]
    if scheme in _PAGERS and "action=map" in url:
        steps = _pager_steps(message, missed, keyed="alias=" in url or "dedup=" in url)
    try:
        for alert, good in steps:
            send = partial(_send, url, scheme, alert, _inert(message["text"]), good)
            if problem := web.within(TIMEOUT_SECONDS, send):
                return problem
    except (OSError, ValueError) as error:
        return type(error).__name__
    return None


def _pager_steps(
    message: Document, missed: Sequence[Document], keyed: bool
) -> list[tuple[_Alert, bool]]:
    """The alerts to open or to close. A pager wakes nobody twice for one, so news gets its own."""
    own = _Alert.of(message, message.get("round", 1))
    if message["event"] == "test":
        return [(own, False), (own, True)]
    ended = [_Alert.of(each, each.get("round", 1)) for each in missed if each["event"] in CLOSING]
    for each in (*missed, message):
        if each["event"] == "widened":
            ended.append(_Alert.of(each, each.get("round", 1) - 1))
    replaced = [] if keyed else [(alert, True) for alert in dict.fromkeys(ended) if alert != own]
    return [(own, message["event"] in CLOSING), *replaced]


def _send(url: str, scheme: str, alert: _Alert, text: str, good: bool) -> str | None:
    import apprise

    sender = apprise.Apprise(url)
    service: Any = sender[0]
    if service.overflow_mode == apprise.OverflowMode.UPSTREAM:  # Apprise knows each one's limit
        service.overflow_mode = apprise.OverflowMode.TRUNCATE
    if scheme == "pagerduty" and service.action != "trigger":
        service.dedup = service.dedup or alert.name
    if scheme in _BY_ALIAS and service.action == "map":
        service.alias = service.alias or f"dedrift-{alert.name[:32]}"
        if good:
            return _close_alert(service, scheme, shortened(text, service.body_maxlen))
    sent = sender.notify(
        title=alert.title,
        body=text,
        notify_type=apprise.NotifyType.SUCCESS if good else apprise.NotifyType.FAILURE,
        body_format=apprise.NotifyFormat.TEXT,
    )
    return None if sent else "the service did not take it"


def _close_alert(service: Any, scheme: str, note: str) -> str | None:
    """By its alias. Apprise closes only what the same process has opened."""
    import requests

    addresses = getattr(import_module(f"apprise.plugins.{scheme}"), f"{scheme.upper()}_API_LOOKUP")
    response = requests.post(
        f"{addresses[service.region_name]}/{quote(service.alias, safe='')}/close",
        params={"identifierType": "alias"},
        data=json.dumps({"source": "dedrift", "note": note}),
        headers={"Authorization": f"GenieKey {service.apikey}", "Content-Type": "application/json"},
        timeout=TIMEOUT_SECONDS,
        allow_redirects=False,
    )
    return _refusal(response.status_code)
