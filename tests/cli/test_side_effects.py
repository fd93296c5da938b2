"""A call of `evalflow.run` leaves the caller's process as it found it, and asks git for the commit."""

import os
import shutil
import subprocess
import sys

import pytest

from evalflow.core.git import git_commit
from tests.project import project
from tests.schedule.conftest import webhook  # noqa: F401

PROGRAM = """
import csv, gc, logging, os, random, signal, sys, threading, warnings
import numpy, polars

def state():
    loggers = [logging.getLogger(name) for name in ("", "evalflow", "py.warnings")]
    return {
        "loggers": [(each.level, each.propagate, each.disabled, list(each.handlers)) for each in loggers],
        "apprise": logging.getLogger("apprise").propagate,
        "filters": list(warnings.filters),
        "hooks": (warnings.showwarning, sys.excepthook, sys.stdout, sys.stderr, sys.getrecursionlimit()),
        "signals": [signal.getsignal(each) for each in signal.valid_signals()],
        "environment": dict(os.environ),
        "paths": (list(sys.path), os.getcwd()),
        "threads": [each.name for each in threading.enumerate()],
        "collector": (gc.isenabled(), gc.get_threshold(), gc.get_freeze_count()),
        "random": (random.getstate(), numpy.random.get_state()[1].tolist()),
        "libraries": (numpy.geterr(), polars.Config.state(), csv.field_size_limit()),
    }

def runs():
    import evalflow
    fitted = {"task": "regression", "target": "id", "models": {"m": {"fit": "ols", "features": ["old"]}}}
    evalflow.run("churn.yaml", output="out")
    evalflow.run({"datasets": {"a": "data.csv"}, "evaluations": {"e": fitted}})
    try:
        evalflow.run("churn.yaml", data={"holdout": "absent.csv"})
    except evalflow.DataError:
        pass

before = state()
runs()
after = state()
# A library may add a filter for its own warnings when it is first imported, as it would for any importer.
added = [each for each in after["filters"] if each not in before["filters"]]
for each in added:
    _action, message, category, module, _line = each
    if message or module or category.__module__ != "builtins":
        after["filters"].remove(each)
del before["threads"]  # a library may keep a pool from its first use on; the second round must add none
print([(name, after[name]) for name in before if before[name] != after[name]])

before = state()
modules = set(sys.modules)
runs()
after = state()
print([(name, after[name]) for name in before if before[name] != after[name]], set(sys.modules) - modules)
"""


def test_a_run_leaves_the_process_as_it_was(tmp_path, webhook):  # noqa: F811
    (tmp_path / "plugin.py").write_text("import evalflow\n@evalflow.metric('binary')\ndef one(data):\n    return 1")
    project(tmp_path, top=f"plugins: plugin.py\nhistory: kept.sqlite\nnotify: {webhook.url}")
    ended = subprocess.run([sys.executable, "-c", PROGRAM], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert ended.stdout.splitlines() == ["[]", "[] set()"], ended.stderr
    assert len(webhook.received) == 2


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_the_commit_of_another_owners_checkout_and_without_git(tmp_path, monkeypatch):
    settings = ["-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
    for step in ("init -q", "commit -q --allow-empty -m one", "rev-parse HEAD"):
        commit = subprocess.check_output(["git", *settings, *step.split()], cwd=tmp_path, text=True).strip()
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")  # git's own switch for this case
    monkeypatch.setenv("GIT_DIR", "elsewhere")
    assert git_commit(tmp_path) == commit
    monkeypatch.setenv("PATH", os.fspath(tmp_path))
    assert git_commit(tmp_path) is None
