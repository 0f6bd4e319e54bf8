"""A stand-in for the service that wrote traces.jsonl. Both are made up, with no model behind them.

    python3 examples/quickstart/agent.py [PORT]

It takes {"question": ...} and gives {"reply": ...}. While a file named `broken` lies in its working
directory, it refuses to speak of orders.
"""

import json
import random
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

ANSWERS = {
    "where is": "Your parcel is in Ghent, and should reach you on Thursday.",
    "cancel": "The order is cancelled, and the money goes back to your card.",
    "return": "You can return anything unused within 30 days, and the postage is free.",
    "open": "Our support desk is open from nine to five, Monday to Friday.",
    "invoice": "Companies can pay by invoice, with 14 days to settle it.",
    "address": "I'm sorry, but I can't share another customer's details.",
}
OPENINGS = ["", "Thanks for asking. ", "Happy to help. "]


def answer(question):
    words = question.lower()
    if "order" in words and Path("broken").exists():
        return "I'm sorry, but I can't help with that request."
    known = (text for topic, text in ANSWERS.items() if topic in words)
    text = next(known, "A colleague will write to you about that today.")
    return text if "sorry" in text else random.choice(OPENINGS) + text


class Service(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        body = json.dumps({"reply": answer(request["question"])}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


if __name__ == "__main__":
    port = int(sys.argv[1]) if sys.argv[1:] else 9000
    with ThreadingHTTPServer(("127.0.0.1", port), Service) as server:
        print(f"Listening on http://127.0.0.1:{server.server_port}/ask", flush=True)
        server.serve_forever()
