"""What the HTTP client takes from the environment, and what it keeps between calls."""

import gzip
import json
import shutil
import ssl
import subprocess
import threading

import pytest

from tests.chat_server import ChatServer, Response, completion
from tests.running import RUN, project


def test_one_connection_serves_every_call_and_keeps_no_cookie(dedrift, service):
    threads = set()  # the server has one for each connection

    def respond(request):
        threads.add(threading.current_thread())
        body = gzip.compress(json.dumps(completion()).encode())
        return Response(body, headers={"Content-Encoding": "gzip", "Set-Cookie": "a=b"})

    service.respond = respond
    project(canaries=4, base_url=service.url, model="small", concurrency=1)
    assert "4 calls, 0 failed" in dedrift(*RUN).out
    assert len(threads) == 1
    assert not any("cookie" in request.headers for request in service.requests)


def test_a_proxy_is_given_the_whole_url(dedrift, service, monkeypatch):
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.delenv("NO_PROXY", raising=False)
    monkeypatch.setenv("http_proxy", service.url.removesuffix("/v1"))  # it answers for itself
    project(canaries=1, base_url=service.url, model="small")
    dedrift(*RUN)
    assert service.requests[0].path == f"{service.url}/chat/completions"


@pytest.mark.skipif(not shutil.which("openssl"), reason="makes a certificate with openssl")
def test_a_certificate_must_be_trusted(dedrift, monkeypatch):
    make = "openssl req -x509 -newkey ed25519 -nodes -keyout key.pem -out cert.pem -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*make.split(), *names], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("cert.pem", "key.pem")
    with ChatServer(lambda request: completion()) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            project(canaries=1, base_url=server.url.replace("http", "https"), model="m", retries=0)
            assert "CERTIFICATE_VERIFY_FAILED" in dedrift(*RUN, code=1).err
            monkeypatch.setenv("REQUESTS_CA_BUNDLE", "cert.pem")
            assert "1 call, 0 failed" in dedrift(*RUN).out
        finally:
            server.shutdown()
