"""Asks git about the checkout that a config lies in."""

import os
import subprocess
from pathlib import Path

_PATIENCE_SECONDS = 10  # a hung network drive must not hold up a verdict
# Git sets these for its hooks, and they would name that repository whatever the folder.
_OTHER_REPOSITORY = ("GIT_DIR", "GIT_WORK_TREE")


def ask_git(folder: Path, *question: str) -> str | None:
    """Git's answer, or None if it has none or is not installed. Only for commands that read, and that start no hook."""
    # In a CI container the checkout often has another owner, and git would refuse to look at it.
    command = ["git", "-c", "safe.directory=*", "-C", str(folder), *question]
    environment = {name: value for name, value in os.environ.items() if name not in _OTHER_REPOSITORY}
    try:
        answer = subprocess.run(command, env=environment, capture_output=True, timeout=_PATIENCE_SECONDS, check=True)
    except (OSError, subprocess.SubprocessError):
        return None
    return os.fsdecode(answer.stdout).strip()


def git_commit(folder: Path) -> str | None:
    """The commit that is checked out around this folder."""
    return ask_git(folder, "rev-parse", "--verify", "HEAD")
