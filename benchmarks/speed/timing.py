"""Times whole processes."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

# A child inherits its parent's peak memory, so a small process in between starts it and measures it.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
code = subprocess.call(sys.argv[2:])
seconds = time.perf_counter() - start
open(sys.argv[1], "w").write(f"{seconds} {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss}")
sys.exit(code)
"""


class Timing(NamedTuple):
    seconds: float
    mebibytes: float
    output: str


def time_once(command):
    with tempfile.NamedTemporaryFile("r") as figures:
        measured = [sys.executable, "-S", "-c", _MEASURE, figures.name, *map(str, command)]
        environment = os.environ | {"DO_NOT_TRACK": "1"}  # Evidently's telemetry
        environment.pop("PYTHONDONTWRITEBYTECODE", None)  # as installed by pip, every tool has its bytecode
        done = subprocess.run(measured, capture_output=True, text=True, env=environment)
        if done.returncode:
            raise SystemExit(f"{command} failed:\n{done.stdout}{done.stderr}")
        seconds, peak = figures.read().split()
    return Timing(float(seconds), int(peak) / (1 << 20 if sys.platform == "darwin" else 1 << 10), done.stdout)


def time_in_turns(commands, repeats):
    """The median of each command. They take turns, so that a slow minute slows them all; slow ones run once."""
    timings = {name: [] for name in commands}
    for _ in range(repeats):
        for name, command in commands.items():
            if not timings[name] or timings[name][0].seconds < 15:
                timings[name].append(time_once(command))
    return {
        name: Timing(statistics.median(t.seconds for t in each), max(t.mebibytes for t in each), each[0].output)
        for name, each in timings.items()
    }


def write_config(folder, name, datasets, evaluation):
    config = {
        "datasets": {key: str(path) for key, path in datasets.items()},
        "evaluations": {name: {"dataset": "rows", **evaluation}},
    }
    path = folder / f"{name}.yaml"
    path.write_text(json.dumps(config))
    return path


def run_command(config):
    return [Path(sys.executable).with_name("evalflow"), "run", config, "--output", config.with_suffix("")]
