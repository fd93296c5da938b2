"""The output folder of a run."""

from contextlib import suppress
from pathlib import Path

DEFAULT_FOLDER = "evalflow-report"
FILES = ("results.json", "junit.xml", "report.md", "report.html")


def withdraw(folder: Path) -> None:
    """Remove an earlier run's verdict, where no error report can take its place."""
    for name in FILES:
        with suppress(OSError, ValueError):
            (folder / name).unlink()
