"""The ways to send a notification. Each returns its problem, in words that never hold the URL."""

import hashlib
import json
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any
from urllib.parse import quote

from dedrift import web
from dedrift.notify.messages import CLOSING
from dedrift.render.documents import Document

TIMEOUT_SECONDS = 10  # for the whole exchange
_BY_ALIAS = ("opsgenie", "jira")  # two addresses of one alert API
_PAGERS = ("pagerduty", *_BY_ALIAS)


def _inert(text: str) -> str:
    """Text that no chat service reads as a mention or a link."""
    return text.replace("@", "@\u200b").replace("<", "‹").replace(">", "›").replace("](", "] (")


def _refusal(status: int) -> str | None:
    return None if status // 100 == 2 else f"HTTP {status}"


def webhook(url: str, message: Document) -> str | None:
    body = {**message, "text": _inert(message["text"])}  # chat webhooks display this field
    try:
        return _refusal(web.post(url, body, TIMEOUT_SECONDS, lambda response: response.status))
    except (OSError, ValueError) as error:
        return type(error).__name__


def through_apprise(url: str, message: Document) -> str | None:
    import apprise

    scheme = url.partition("://")[0].lower()
    if scheme in _PAGERS and "action=" not in url:
        url += "&action=map" if "?" in url else "?action=map"  # or good news would page too
    if not apprise.Apprise().add(url):
        return "Apprise does not recognise the URL"
    steps = [(message["title"], message["event"] in CLOSING)]
    if scheme in _PAGERS and "action=map" in url:
        steps = _pager_steps(message, keyed="alias=" in url or "dedup=" in url)
    try:
        for title, good in steps:
            send = partial(_send, url, scheme, _inert(title), _inert(message["text"]), good)
            if problem := web.within(TIMEOUT_SECONDS, send):
                return problem
    except (OSError, ValueError) as error:
        return type(error).__name__
    return None


def _pager_steps(message: Document, keyed: bool) -> list[tuple[str, bool]]:
    """The alerts to open or to close. A pager wakes nobody twice for one, so news gets its own."""

    def title(number: int) -> str:
        return str(message["title"]) + (f" ({number})" if number > 1 else "")

    number, event = message.get("round", 1), message["event"]
    if event == "test":
        return [(title(1), False), (title(1), True)]
    replaced = event == "widened" and number > 1 and not keyed
    return [(title(number), event in CLOSING), *[(title(number - 1), True)] * replaced]


def _send(url: str, scheme: str, title: str, text: str, good: bool) -> str | None:
    import apprise

    sender = apprise.Apprise(url)
    service: Any = sender[0]
    if scheme in _BY_ALIAS and service.action == "map":
        service.alias = (
            service.alias or f"dedrift-{hashlib.sha256(title.encode()).hexdigest()[:32]}"
        )
        if good:
            return _close_alert(service, scheme, text)
    sent = sender.notify(
        title=title,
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


SENDERS: dict[str, Callable[[str, Document], str | None]] = {
    "webhook": webhook,
    "apprise": through_apprise,
}
