"""The folder of each run on a job's site. A folder is linked for what it holds, and never for its name."""

import mmap
import re
import shutil
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from evalflow.core import report_files
from evalflow.errors import EvalflowError
from evalflow.history.store import History, PastRun
from evalflow.reports import write_reports
from evalflow.reports.files import taking_turns, write_atomically
from evalflow.schedule.job import Job

LATEST = "latest"
_MOST_RENDERED = 200  # in one call, which then takes some seconds; the next call goes on
_STATUS = re.compile(rb'"status":"(\w+)"')
_PROVENANCE = re.compile(rb'"started":"([^"]*)".*?"run_date":"([^"]*)"')
_START_OF_PAGE = re.compile(r"<body[^>]*>\s*(<main>)?")
_WAY_BACK = '<nav class="back"><a href="../index.html">← All runs</a></nav>'


class Identity(NamedTuple):
    """What tells runs apart, both in the history and in their results.json."""

    started: str
    run_date: str
    status: str

    @classmethod
    def of(cls, run: PastRun) -> "Identity":
        return cls(run.started, run.run_date, run.status)


def runs_in_folders(job: Job) -> dict[str, Identity]:
    """The run that each of the job's folders holds, by the folder's name."""
    folders = [each for each in job.folder.iterdir() if each.name != LATEST]
    return {folder.name: identity for folder in folders if (identity := _identity_in(folder))}


def render_missing(
    job: Job, history: History, runs: list[PastRun], held: dict[str, Identity], linked: set[int]
) -> dict[int, str]:
    """Folders for the runs that were made elsewhere, such as backfills, by run. `keep` limits them too."""
    links = {}
    rendered = 0
    for place, run in enumerate(runs):
        name = f"run-{run.run}"
        is_there = held.get(name) == Identity.of(run)
        if run.run in linked:
            continue
        if job.schedule.keep and place >= job.schedule.keep:
            if is_there:
                shutil.rmtree(job.folder / name, ignore_errors=True)
        elif is_there:
            links[run.run] = name
        elif rendered < _MOST_RENDERED:
            rendered += 1
            with suppress(EvalflowError):  # one damaged run must not take the others off the site
                write_reports(history.record_with_trends(run.run), job.folder / name)
                links[run.run] = name
    return links


def lead_back(folder: Path) -> None:
    """Gives the report a link to the site. It is added afterwards, since a run does not know where it will stand."""
    file = folder / report_files.HTML
    with suppress(OSError, ValueError, EvalflowError), taking_turns(folder):
        with file.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as page:
            if page.find(_WAY_BACK.encode()) >= 0:
                return
        text = file.read_bytes().decode()
        start = found.end() if (found := _START_OF_PAGE.search(text)) else len(text)
        write_atomically(file, text[:start] + _WAY_BACK + text[start:])


def _identity_in(folder: Path) -> Identity | None:
    """Only the two ends of results.json are read, since there may be thousands of them."""
    with (
        suppress(OSError, ValueError),
        (folder / report_files.RESULTS).open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as stored,
    ):
        status = _STATUS.search(stored)
        provenance = _PROVENANCE.search(stored, max(stored.rfind(b'"provenance":'), 0))
        if status and provenance:
            return Identity(provenance[1].decode(), provenance[2].decode(), status[1].decode())
    return None
