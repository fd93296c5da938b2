"""The output folder of a run."""

import os
from contextlib import suppress
from pathlib import Path

DEFAULT_FOLDER = "evalflow-report"
FILES = ("results.json", "junit.xml", "report.md", "report.html")


def exist(folder: Path) -> bool:
    return any(os.path.lexists(folder / name) for name in FILES)


def withdraw(folder: Path) -> None:
    """Remove an earlier run's verdict, where no error report can take its place."""
    for name in FILES:
        with suppress(OSError, ValueError):
            (folder / name).unlink()
