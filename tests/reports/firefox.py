"""Prints a page from Firefox, through its own remote protocol (WebDriver BiDi)."""

import json
import re
import shutil
import subprocess
from itertools import count

import pytest
from websockets.sync.client import connect

# Everything but files goes to a proxy that is not there, so that Firefox reaches no server.
OFFLINE = {
    "network.proxy.type": 1,
    **{f"network.proxy.{scheme}": "127.0.0.1" for scheme in ("http", "ssl")},
    **{f"network.proxy.{scheme}_port": 9 for scheme in ("http", "ssl")},
    "network.proxy.failover_direct": False,
    "network.proxy.allow_bypass": False,
    "network.dns.disabled": True,
}


def print_with_firefox(file, folder):
    """The PDF, in Base64."""
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    if not program:
        pytest.skip("needs firefox on PATH")
    (profile := folder / "firefox").mkdir(exist_ok=True)
    (profile / "user.js").write_text("".join(f"user_pref({json.dumps(pair)[1:-1]});\n" for pair in OFFLINE.items()))
    command = [program, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as firefox:
        try:
            address = next(found[0] for line in firefox.stderr if (found := re.search(r"ws://\S+", line)))
            with connect(
                f"{address}/session", max_size=None, proxy=None, ping_interval=None, open_timeout=120
            ) as socket:
                ask = _asking(socket)
                ask("session.new", capabilities={})
                context = ask("browsingContext.create", type="tab")["context"]
                ask("browsingContext.navigate", context=context, url=file.as_uri(), wait="complete")
                return ask("browsingContext.print", context=context, page={"width": 21, "height": 29.7})["data"]
        finally:
            firefox.terminate()


def _asking(socket):
    numbers = count(1)

    def ask(method, **params):
        socket.send(json.dumps({"id": next(numbers), "method": method, "params": params}))
        answer = json.loads(socket.recv(timeout=300))
        assert answer["type"] == "success", answer
        return answer["result"]

    return ask
