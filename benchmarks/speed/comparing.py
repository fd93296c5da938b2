"""Times a job in turns with its peers, checks that their values agree, and says whether it meets its target."""

import json
import math
import sys

from benchmarks.speed.jobs import JOBS, LEAST_SPEED_UP, MOST_TIME_OF
from benchmarks.speed.timing import run_command, time_in_turns, write_config
from benchmarks.tables import print_table

# These need older versions of pandas or scikit-learn, and so an interpreter of their own.
KEPT_APART = ("evidently", "deepchecks", "nannyml")
_HEADER = ["Job", "Tool", "Seconds", "Peak MiB", "evalflow is faster by", "and uses of its memory", "Target"]


def print_jobs(names, folder, repeats, pythons):
    print_table("Jobs", _HEADER, (row for name in names for row in _rows(name, folder, repeats, pythons)))


def _rows(name, folder, repeats, pythons):
    job = JOBS[name]
    config = _config(name, folder)
    commands = {"evalflow": run_command(config)}
    yardstick, most = MOST_TIME_OF.get(name, (None, None))
    if yardstick:
        commands[yardstick] = run_command(_config(yardstick, folder))
    for peer in job.peers:
        tool = peer.partition("_")[2].replace("_", "-")
        if tool in pythons or tool not in KEPT_APART:
            commands[tool] = job.peer_command(pythons.get(tool, sys.executable), peer, job.write(folder))

    timings = time_in_turns(commands, repeats)
    ours = timings.pop("evalflow")
    target = ""
    if yardstick:
        times = ours.seconds / timings.pop(yardstick).seconds
        target = f"{times:.2f} times job {yardstick}; at most {most}: {_verdict(times <= most)}"
    yield [name, "evalflow", *_cost(ours), "", "", target]
    for tool, theirs in timings.items():
        _check_agreement(config.with_suffix("") / "results.json", tool, theirs.output, job.tolerance)
        speed_up = theirs.seconds / ours.seconds
        least = LEAST_SPEED_UP.get(name, {}).get(tool)
        target = f"{least}x: {_verdict(speed_up >= least)}" if least else ""
        yield ["", tool, *_cost(theirs), f"{speed_up:.1f}x", f"{ours.mebibytes / theirs.mebibytes:.0%}", target]


def _config(name, folder):
    return write_config(folder, name, JOBS[name].write(folder), JOBS[name].evaluation)


def _cost(timing):
    return f"{timing.seconds:.2f}", f"{timing.mebibytes:,.0f}"


def _verdict(is_met):
    return "met" if is_met else "missed"


def _check_agreement(results, tool, output, tolerance):
    records = json.loads(results.read_text())["evaluations"][0]["metrics"]
    ours = {(each["model"], each["metric"], "".join(each["slice"].values())): each["value"] for each in records}
    for *key, value in json.loads(output.splitlines()[-1]):
        if not math.isclose(ours[tuple(key)], value, rel_tol=tolerance):
            raise SystemExit(f"{tool} gives {value} for {key}, and evalflow {ours[tuple(key)]}")
