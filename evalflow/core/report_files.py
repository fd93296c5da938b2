"""The names of what a run writes, and how to take it back."""

from contextlib import suppress
from pathlib import Path

DEFAULT_FOLDER = "evalflow-report"
RESULTS = "results.json"
JUNIT = "junit.xml"
MARKDOWN = "report.md"
HTML = "report.html"
FILES = (RESULTS, JUNIT, MARKDOWN, HTML)
INDEX = "index.html"  # of several configs, each of which has a folder


def withdraw(folder: Path, names: tuple[str, ...] = FILES) -> None:
    """Removes an earlier run's verdict, in case no error report can take its place."""
    for name in names:
        with suppress(OSError, ValueError):
            (folder / name).unlink()
