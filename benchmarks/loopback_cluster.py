"""A real `dask scheduler` and `dask worker` processes, with every listener on loopback."""

import json
import subprocess
import sys
import time
from contextlib import contextmanager

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@contextmanager
def _process(*arguments):
    command = [sys.executable, "-m", "dask", *map(str, arguments), *LOOPBACK]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


class RunningCluster:
    def __init__(self, stack, folder):
        self._stack, self._folder = stack, folder
        announcement = folder / "scheduler.json"
        stack.enter_context(_process("scheduler", "--port", 0, "--scheduler-file", announcement))
        deadline = time.monotonic() + 60
        while not (announcement.exists() and announcement.read_text().endswith("}")):
            assert time.monotonic() < deadline, "the scheduler did not start"
            time.sleep(0.1)
        self.address = json.loads(announcement.read_text())["address"]

    def add_worker(self):
        options = "--nthreads", 1, "--no-nanny", "--local-directory", self._folder
        return self._stack.enter_context(_process("worker", self.address, *options))
