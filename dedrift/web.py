"""The one HTTP client: a POST of JSON, with a deadline for the whole exchange."""

import json
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent import futures
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, TypeVar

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


def post(url: str, body: object, seconds: float, read: Callable[[Response], T]) -> T:
    """What `read` makes of the response. Raises `OSError`, whose text may quote the URL."""
    with closing(Endpoint(url, seconds)) as endpoint:
        return within(seconds, lambda: endpoint.post(body, read))


class Endpoint:
    """One address, and connections to it. No redirect, cookie or ~/.netrc is heeded.

    `requests` works out the proxy, the certificates and the headers, once. Its pool is then used
    directly, since a session would do that for every call, at twice the cost of the call itself.
    """

    def __init__(self, url: str, seconds: float, headers: Mapping[str, str] | None = None) -> None:
        from requests.adapters import HTTPAdapter

        self._url, self._seconds, self._headers = url, seconds, headers or {}
        self._adapter: Any = HTTPAdapter(pool_maxsize=_MOST_CONNECTIONS)

    def post(self, body: object, read: Callable[[Response], T]) -> T:
        """For a caller that keeps the deadline itself, since trickling headers can outlast it."""
        from urllib3 import exceptions

        deadline = time.monotonic() + self._seconds
        late = TimeoutError(f"no reply in {self._seconds:g} s")

        def chunks() -> Iterator[bytes]:
            while chunk := response.read1(_CHUNK_BYTES, decode_content=True):
                if time.monotonic() > deadline:
                    raise late
                yield chunk

        try:
            response = self._send(body=json.dumps(body, allow_nan=False).encode())
            try:
                return read(Response(response.status, response.headers, chunks()))
            finally:
                response.close()  # and its connection, unless the whole body was read
                response.release_conn()
        except exceptions.HTTPError as error:
            refused = isinstance(error, exceptions.NewConnectionError)  # a timeout, by its class
            if isinstance(error, exceptions.TimeoutError) and not refused:
                raise late from None
            raise ConnectionError(str(_root_cause(error))) from None

    def close(self) -> None:
        self._adapter.close()

    @cached_property
    def _send(self) -> Callable[..., Any]:
        import requests

        headers = requests.utils.default_headers()
        headers.update({"Content-Type": "application/json", **self._headers})
        request = requests.Request("POST", self._url, headers).prepare()
        del request.headers["Content-Length"]
        found = requests.Session().merge_environment_settings(request.url, {}, None, None, None)
        proxies, verify = found["proxies"], found["verify"]
        pool = self._adapter.get_connection_with_tls_context(request, verify, proxies)
        self._adapter.cert_verify(pool, request.url, verify, None)
        return partial(
            pool.urlopen,
            "POST",
            self._adapter.request_url(request, proxies),
            headers=dict(request.headers),
            timeout=self._seconds,
            retries=False,
            redirect=False,
            assert_same_host=False,  # a proxy is given the whole URL
            preload_content=False,
        )


def _root_cause(error: BaseException) -> BaseException:
    while inner := error.__cause__ or error.__context__:
        error = inner
    return error
