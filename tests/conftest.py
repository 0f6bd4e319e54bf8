import io
import json
import os
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Thread

import pytest
from hypothesis import settings

from dedrift.cli import run

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ["DEDRIFT_DEBUG"] = "1"
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def dedrift(tmp_path, monkeypatch):
    """Runs a command in this process, in an empty directory. `code=None` accepts any exit."""
    monkeypatch.chdir(tmp_path)

    def invoke(*arguments, code=0):
        out, err = io.StringIO(), io.StringIO()
        with redirect_stdout(out), redirect_stderr(err):
            exit_code = run([str(argument) for argument in arguments])
        result = Result(exit_code, out.getvalue(), err.getvalue())
        assert code is None or exit_code == code, result
        return result

    return invoke


@pytest.fixture(scope="session")
def data():
    """Public data sets, which are not part of the project."""
    if not DATA.is_dir():
        pytest.skip("the public data sets are not beside the checkout")
    return DATA


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.server.status == 200:
            self.server.messages.append(body)
        self.send_response(self.server.status)
        self.send_header("Location", self.path)
        self.end_headers()
        self.wfile.write(b'{"requestId": "1"}')  # as Opsgenie replies

    def log_message(self, *arguments):
        pass


@pytest.fixture
def webhook(monkeypatch):
    """A loopback server that keeps what it is sent. $HOOK holds its URL, with a secret in it."""
    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.messages, server.status = [], 200
        monkeypatch.setenv("HOOK", f"http://127.0.0.1:{server.server_port}/s3cret")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
