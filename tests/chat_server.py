"""A server on loopback, for chat completions or any JSON, whose answers a test scripts."""

import json
import threading
import time
import uuid
from collections import Counter
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Request:
    path: str
    headers: dict
    body: dict
    attempt: int  # how often this question has been asked, from 1
    at: float = field(default_factory=time.monotonic)


@dataclass
class Response:
    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)


def completion(content="Hello.", finish_reason="stop", **message):
    message = {"role": "assistant", "content": content, **message}
    return {
        "id": f"chatcmpl-{uuid.uuid4().hex}",
        "model": "small-2026-01",
        "system_fingerprint": "fp_1",
        "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
        "usage": {"prompt_tokens": 11, "completion_tokens": 3},
    }


def tool_call(name, **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    call = {"id": f"id-{name}", "type": "function", "function": function}
    return completion(None, "tool_calls", tool_calls=[call])


def events(*data):
    """Server-sent events."""
    lines = (f"data: {item if isinstance(item, str) else json.dumps(item)}" for item in data)
    body = "\r\n\r\n".join([": keep-alive", *lines, ""]).encode()
    return Response(body, headers={"Content-Type": "text/event-stream"})


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        question = str(body["messages"][-1]["content"] if "messages" in body else body)
        headers = {name.lower(): value for name, value in self.headers.items()}
        with server.lock:
            server.asked[question] += 1
            server.requests.append(
                request := Request(self.path, headers, body, server.asked[question])
            )
        reply = server.respond(request)
        if reply is None:
            self.close_connection = True
            return
        reply = reply if isinstance(reply, Response) else Response(reply)
        data = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        with suppress(OSError):
            self.send_response(reply.status)
            for name, value in {"Content-Length": len(data), **reply.headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *arguments):
        pass


class ChatServer(ThreadingHTTPServer):
    """`respond` takes a Request, and gives a body, a Response, or None to hang up."""

    request_queue_size = 64

    def __init__(self, respond):
        super().__init__(("127.0.0.1", 0), Handler)
        self.respond = respond
        self.requests = []
        self.asked = Counter()
        self.lock = threading.Lock()
        self.ending = threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}/v1"

    def handle_error(self, request, client_address):
        pass  # clients hang up on purpose


@contextmanager
def chat_server(respond=lambda request: completion()):
    with ChatServer(respond) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.ending.set()
            server.shutdown()
