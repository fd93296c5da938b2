"""A job's static page, with every run and the trends.

A row, its verdict and its link are one run. So a folder is linked for what it holds, and never for its name.
"""

import mmap
import re
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from evalflow.core import report_files
from evalflow.errors import EvalflowError
from evalflow.history.store import History, PastRun, config_path, reason_of
from evalflow.reports import render, write_reports
from evalflow.reports.files import taking_turns, write_atomically, write_together
from evalflow.reports.result import Result
from evalflow.result.figures import Chart, Figure
from evalflow.result.records import Provenance, RunRecord
from evalflow.schedule.job import Job
from evalflow.schedule.overview import Row, keep_row, row_of, write_overview

_LATEST = "latest"
_NOT_IN_HISTORY = 0  # in place of a run's number
_STATUS = re.compile(rb'"status":"(\w+)"')
_PROVENANCE = re.compile(rb'"started":"([^"]*)".*?"run_date":"([^"]*)"')


class _Identity(NamedTuple):
    """What tells runs apart, both in the history and in their results.json."""

    started: str
    run_date: str
    status: str


def renew_site(job: Job) -> None:
    """From the history as it is now, which may also hold runs that were made by hand."""
    with taking_turns(job.folder):
        try:
            _write_job_page(job)
        except (OSError, EvalflowError) as error:
            # What cannot be renewed must not go on showing an earlier verdict.
            report_files.withdraw(job.folder / _LATEST)
            cause = error.strerror if isinstance(error, OSError) else error
            _write_unavailable(job, f"The runs cannot be listed. {cause}")
    write_overview(job)


def _write_job_page(job: Job) -> None:
    loaded = job.with_history()
    history = History(loaded)
    runs = history.runs()
    held = _runs_in_folders(job)
    last_tick = next((folder.name for folder in reversed(job.dated_folders()) if folder.name in held), None)
    if last_tick and held[last_tick] not in map(_identity, runs):  # as when the history could not be written
        runs.insert(0, _as_past_run(Result.load(job.folder / last_tick), last_tick))
        runs.sort(key=lambda run: (run.run_date, run.started), reverse=True)
    if not runs and job.wait():
        _write_index(job, row_of(job, None, loaded.shown_vars), [], {}, {}, {None})
        return
    if not runs:
        raise EvalflowError("The history holds none.")
    # Of two runs that cannot be told apart, the later one has replaced the other's files.
    in_folder = {run.folder: run for run in reversed(runs) if run.folder and held.get(run.folder) == _identity(run)}
    links = {run.run: folder for folder, run in in_folder.items()}
    own_files = {None, config_path(job.file)}
    if last_tick in in_folder:  # the config may have moved since
        own_files.add(in_folder[last_tick].config_file)
    current = _current(runs, held[last_tick].run_date if last_tick else runs[0].run_date, own_files)
    if current.run in links:
        _copy_reports(job.folder / links[current.run], job.folder / _LATEST)
    else:
        write_reports(history.record_with_trends(current.run), job.folder / _LATEST)
        links[current.run] = _LATEST
    _write_index(job, row_of(job, current, loaded.shown_vars), runs, links, history.latest_trends(), own_files)


def _current(newest_first: list[PastRun], scheduled_date: str, own_files: set[str | None]) -> PastRun:
    """The run whose verdict is the job's: the last whole one for the date of the last tick, or bad news since.

    So a rerun can clear a failed tick. A run for another date cannot, and neither can a trial.
    """

    def is_trial(run: PastRun) -> bool:
        return bool(run.only or run.supplied) or run.config_file not in own_files

    of_that_date = [run for run in newest_first if run.run_date == scheduled_date]
    standing = next((run for run in of_that_date if not is_trial(run)), of_that_date[0])
    since = [run for run in newest_first[: newest_first.index(standing)] if run.run > standing.run]
    for run in since:
        if run.status in ("failed", "error"):
            return run
        if not is_trial(run):
            break
    return standing


def _identity(run: PastRun) -> _Identity:
    return _Identity(run.started, run.run_date, run.status)


def _runs_in_folders(job: Job) -> dict[str, _Identity]:
    """The run that each of the job's folders holds, by the folder's name."""
    folders = [each for each in job.folder.iterdir() if each.name != _LATEST]
    return {folder.name: identity for folder in folders if (identity := _identity_in(folder))}


def _identity_in(folder: Path) -> _Identity | None:
    """Only the two ends of results.json are read, since there may be thousands of them."""
    with (
        suppress(OSError, ValueError),
        (folder / "results.json").open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as stored,
    ):
        status = _STATUS.search(stored)
        provenance = _PROVENANCE.search(stored, max(stored.rfind(b'"provenance":'), 0))
        if status and provenance:
            return _Identity(provenance[1].decode(), provenance[2].decode(), status[1].decode())
    return None


def _as_past_run(record: RunRecord, folder: str) -> PastRun:
    return PastRun(
        run=_NOT_IN_HISTORY,
        run_date=record.provenance.run_date,
        started=record.provenance.started,
        status=record.status,
        reason=reason_of(record),
        pinned=False,
        folder=folder,
        only=[],
    )


def _copy_reports(source: Path, target: Path) -> None:
    """A copy and not a link, so that it survives Windows, object stores and uploads."""
    with taking_turns(source):
        files = {name: (source / name).read_bytes().decode() for name in report_files.FILES}
    write_together(target, files)


def _write_unavailable(job: Job, message: str) -> None:
    now = datetime.now(UTC)
    provenance = Provenance(started=now.isoformat(timespec="seconds"), run_date=now.date().isoformat())
    record = RunRecord(name=job.label, status="error", error=message, provenance=provenance)
    run = _as_past_run(record, _LATEST)
    _write_index(job, row_of(job, run, {}), [run], {run.run: _LATEST}, {}, {None})
    write_reports(record, job.folder / _LATEST)


def _write_index(
    job: Job,
    row: Row,
    runs: list[PastRun],
    links: dict[int, str],
    trends: dict[str, list[Figure]],
    own_files: set[str | None],
) -> None:
    charts = [chart for each in trends.values() for chart in each if isinstance(chart, Chart)]
    models = list(dict.fromkeys(trace.model for chart in charts for trace in chart.traces if trace.model))
    page = render(
        "index.html", job=job, row=row, runs=runs, own_files=own_files, links=links, trends=trends, models=models
    )
    write_atomically(job.folder / "index.html", page)
    keep_row(job.folder, row)
