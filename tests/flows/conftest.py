import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


class Inbox(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["message"]
        self._answer(self.server.messages, message)

    def do_GET(self):
        self._answer(self.server.pings, self.path)

    def _answer(self, received, item):
        if self.server.is_up:
            received.append(item)
        self.send_response(200 if self.server.is_up else 500)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def inbox(monkeypatch):
    """A loopback server for alerts and heartbeats. `inbox.config` points the product at it."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Inbox)
    server.messages, server.pings, server.is_up = [], [], True
    address = f"127.0.0.1:{server.server_port}/${{TOKEN}}"
    server.config = f'[alerts]\nurls = ["json://{address}"]\nheartbeat_url = "http://{address}"\n'
    monkeypatch.setenv("TOKEN", "SECRET-TOKEN")
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield server
    server.shutdown()
