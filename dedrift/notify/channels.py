"""The ways to send a notification. Each returns its problem, in words that never hold the URL."""

from collections.abc import Callable

from dedrift.render.documents import Document

TIMEOUT_SECONDS = 10


def _inert(text: str) -> str:
    """Text that no chat service reads as a mention or a link."""
    return text.replace("@", "@\u200b").replace("<", "‹").replace(">", "›").replace("](", "] (")


def webhook(url: str, message: Document) -> str | None:
    import requests

    body = {**message, "text": _inert(message["text"])}  # chat webhooks display this field
    try:
        with requests.post(
            url, json=body, timeout=TIMEOUT_SECONDS, allow_redirects=False, stream=True
        ) as response:
            return None if response.status_code // 100 == 2 else f"HTTP {response.status_code}"
    except (requests.RequestException, ValueError) as error:
        return type(error).__name__


def through_apprise(url: str, message: Document) -> str | None:
    import apprise

    if url.lower().startswith("pagerduty://") and "action=" not in url:
        url += "&action=map" if "?" in url else "?action=map"  # or good news would page too
    sender = apprise.Apprise()
    if not sender.add(url):
        return "Apprise does not recognise the URL"
    good = message["event"] in ("resolved", "accepted")
    sent = sender.notify(
        title=_inert(message["title"]),
        body=_inert(message["text"]),
        notify_type=apprise.NotifyType.SUCCESS if good else apprise.NotifyType.FAILURE,
        body_format=apprise.NotifyFormat.TEXT,
    )
    return None if sent else "the service did not take it"


SENDERS: dict[str, Callable[[str, Document], str | None]] = {
    "webhook": webhook,
    "apprise": through_apprise,
}
