"""The one HTTP client: a POST of JSON, with a deadline for the whole exchange."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent import futures
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    import requests

T = TypeVar("T")

_CHUNK_BYTES = 1 << 16
_MOST_CONNECTIONS = 256


@dataclass(frozen=True)
class Response:
    status: int
    headers: Mapping[str, str]  # whatever the case of the name
    chunks: Iterator[bytes]  # the body, as it arrives


def within(seconds: float, function: Callable[[], T]) -> T:
    """The function's result, or `TimeoutError`. One that is late is left behind on its thread."""
    future: futures.Future[T] = futures.Future()

    def work() -> None:
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    if futures.wait([future], seconds).not_done:
        raise TimeoutError(f"no reply in {seconds:g} s")
    return future.result()


def connections() -> "requests.Session":
    """Connections to reuse. They follow no redirect, keep no cookie and ignore ~/.netrc."""
    from http.cookiejar import DefaultCookiePolicy

    import requests

    settings: dict[object, Any] = {}

    class Session(requests.Session):
        def get_redirect_target(self, resp: requests.Response) -> None:
            """Even a redirect that is not followed would have its body read, without a bound."""

        def merge_environment_settings(self, url: str | bytes | None, *given: Any) -> Any:
            """Once for each address: looking for proxies goes through the whole environment."""
            if url not in settings:
                settings[url] = super().merge_environment_settings(url, *given)
            return settings[url]

    session = Session()
    session.cookies.set_policy(DefaultCookiePolicy(allowed_domains=[]))
    for scheme in ("http://", "https://"):
        session.mount(scheme, requests.adapters.HTTPAdapter(pool_maxsize=_MOST_CONNECTIONS))
    return session


def post(
    url: str,
    body: object,
    seconds: float,
    read: Callable[[Response], T],
    headers: Mapping[str, str] | None = None,
) -> T:
    """What `read` makes of the response. Raises `OSError`, whose text may quote the URL."""
    return within(seconds, lambda: exchange(connections(), url, body, seconds, read, headers))


def exchange(
    session: "requests.Session",
    url: str,
    body: object,
    seconds: float,
    read: Callable[[Response], T],
    headers: Mapping[str, str] | None,
) -> T:
    """As `post`, for a caller that keeps the deadline itself: trickling headers can outlast it."""
    import requests
    from urllib3.exceptions import HTTPError, ReadTimeoutError

    deadline = time.monotonic() + seconds
    credentials = requests.utils.get_auth_from_url(url)

    def chunks(response: requests.Response) -> Iterator[bytes]:
        while chunk := response.raw.read1(_CHUNK_BYTES, decode_content=True):
            if time.monotonic() > deadline:
                raise requests.Timeout
            yield chunk

    try:
        with session.post(
            url,
            json=body,
            headers=headers,
            auth=credentials if any(credentials) else lambda request: request,
            timeout=seconds,
            stream=True,
        ) as response:
            return read(Response(response.status_code, response.headers, chunks(response)))
    except (requests.Timeout, ReadTimeoutError):
        raise TimeoutError(f"no reply in {seconds:g} s") from None
    except (HTTPError, requests.ConnectionError) as error:
        root: BaseException = error
        while inner := root.__cause__ or root.__context__:
            root = inner
        raise ConnectionError(str(root)) from None
