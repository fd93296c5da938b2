import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest


@pytest.fixture
def webhook(monkeypatch):
    """An HTTP server on loopback: its Apprise `url`, the notices `received`, and the `status` that it answers with."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    hook = SimpleNamespace(received=[], status=200)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            hook.received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(hook.status)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        hook.url = f"json://127.0.0.1:{server.server_port}/t0ps3cret"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield hook
        server.shutdown()


@pytest.fixture(autouse=True)
def state_folder(tmp_path_factory, monkeypatch):
    """In place of the user's own."""
    monkeypatch.setenv("XDG_STATE_HOME", str(folder := tmp_path_factory.mktemp("state")))
    return folder
