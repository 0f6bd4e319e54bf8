"""Why a call failed: whether to try again, and whether the setup or the service is to blame."""

import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from itertools import islice
from typing import Literal

Blame = Literal[
    "setup",  # a bad key, model or import, which waiting will not mend
    "service",  # the service was reached, and is down or overloaded
    "policy",  # the provider blocked the prompt, which is a refusal
    "unknown",
]

_POLICY_BLOCK = re.compile(
    r"""["'](content_filter|cyber_policy|bio_policy)["']\s*[,}]|ResponsibleAIPolicyViolation"""
    r"|content_?policy_?violation|content (management |filtering )?polic|usage polic",
    re.IGNORECASE,
)
_BAD_CREDENTIALS = re.compile(
    r"(invalid|incorrect|missing|bad|wrong|expired) (x-)?api[ _-]?key|(?-i:API_KEY)"
    r"|\b401\b|unauthori[sz]ed|Authentication(Error|Failed)",
    re.IGNORECASE,
)
# By name, since each HTTP library has its own, and few derive from the built-in ones.
_TRANSIENT_ERRORS = re.compile(r"Connect|Timeout|RateLimit|NetworkError|RemoteProtocol|gaierror")
_MOST_CAUSES = 8


class CallError(Exception):
    """A failed attempt. It reads `cause: detail`, and the summary groups failures by cause."""

    def __init__(
        self,
        cause: str,
        detail: str,
        blame: Blame = "unknown",
        *,
        transient: bool = False,
        retry_after: float = 0.0,
    ) -> None:
        super().__init__(f"{cause}: {detail}" if detail else cause)
        self.blame = blame
        self.transient = transient
        self.retry_after = retry_after


def from_message(cause: str, detail: str) -> CallError:
    """A failure of which only the wording is known."""
    denied = _BAD_CREDENTIALS.search(f"{cause} {detail}")
    return CallError(cause, detail, "setup" if denied else "unknown")


def from_status(status: int, body: str, headers: Mapping[str, str]) -> CallError:
    cause, detail = f"HTTP {status}", " ".join(body.split())
    if status == 400 and _POLICY_BLOCK.search(body):
        return CallError(cause, detail, "policy")
    if (status >= 500 or status in (408, 409, 429)) and "insufficient_quota" not in body:
        return CallError(cause, detail, "service", transient=True, retry_after=_delay(headers))
    return CallError(cause, detail, "setup")


def from_exception(error: BaseException) -> CallError:
    """Also understands what the usual HTTP and model clients raise inside a Python agent."""
    chain = list(islice(_causes(error), _MOST_CAUSES))
    for link in chain:
        if isinstance(link, CallError):
            return link
        response = getattr(link, "response", link)
        status = getattr(response, "status_code", None) or getattr(response, "status", None)
        if isinstance(status, int) and 300 <= status < 600:
            return from_status(status, str(link), getattr(response, "headers", None) or {})
    cause, detail = type(error).__name__, str(error)
    if str(chain[-1]) not in detail:
        detail += f" ({chain[-1]})"
    if isinstance(error, ImportError):
        return CallError(cause, detail, "setup")
    kinds = (kind.__name__ for link in chain for kind in type(link).__mro__)
    if any(map(_TRANSIENT_ERRORS.search, kinds)):
        return CallError(cause, detail, transient=True)
    return from_message(cause, detail)


def _causes(error: object) -> Iterator[BaseException]:
    while isinstance(error, BaseException):
        yield error
        error = error.__cause__ or getattr(error, "reason", None)  # urllib uses `reason`


def _delay(headers: Mapping[str, str]) -> float:
    """The seconds that Retry-After asks for, as a number or as a date."""
    value = headers.get("retry-after") or ""
    if re.fullmatch(r"\d+(\.\d+)?", value):
        return float(value)
    with suppress(ValueError, OverflowError):
        if date := parsedate_tz(value):
            return mktime_tz(date) - time.time()
    return 0.0
