"""A job's static page, which says whether anything is wrong, since when and why, and lists every run."""

from contextlib import suppress
from datetime import UTC, datetime
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from evalflow.core import report_files
from evalflow.errors import EvalflowError, counted
from evalflow.history.store import History, PastRun, config_path, reason_of
from evalflow.reports import render, write_reports
from evalflow.reports.checks import place
from evalflow.reports.files import taking_turns, write_atomically, write_together
from evalflow.reports.result import Result
from evalflow.reports.verdict import summarise
from evalflow.result.records import Evaluation, Provenance, RunRecord
from evalflow.schedule.job import Job
from evalflow.schedule.overview import BAD_NEWS, Row, Streak, keep_row, row_of, write_overview
from evalflow.schedule.run_folders import LATEST, Identity, lead_back, render_missing, runs_in_folders

_NOT_IN_HISTORY = 0  # in place of a run's number
_MOST_REASONS = 3  # as many as the first screen of a phone holds
_RECENT_DATES = 30


class _Listing(NamedTuple):
    """The runs as the page lists them."""

    runs: list[PastRun]  # newest first
    links: dict[int, str]  # by run, its folder
    own_files: set[str | None]  # the job's config, by the paths that it has had

    def is_trial(self, run: PastRun) -> bool:
        return bool(run.only or run.supplied) or run.config_file not in self.own_files

    def by_date(self, current: PastRun) -> list[PastRun]:
        """The run that stands for each date, from the current one's back."""
        standing = {current.run_date: current}
        for run in self.runs:
            if run.run_date < current.run_date and not self.is_trial(run):
                standing.setdefault(run.run_date, run)
        return list(standing.values())


def renew_site(job: Job) -> None:
    """From the history as it is now, which may also hold runs that were made by hand."""
    with taking_turns(job.folder):
        try:
            _write_job_page(job)
        except (OSError, EvalflowError) as error:
            # What cannot be renewed must not go on showing an earlier verdict.
            report_files.withdraw(job.folder / LATEST)
            cause = error.strerror if isinstance(error, OSError) else error
            _write_unavailable(job, f"The runs cannot be listed. {cause}")
    write_overview(job)


def _write_job_page(job: Job) -> None:
    loaded = job.with_history()
    history = History(loaded)
    runs = history.runs()
    held = runs_in_folders(job)
    last_tick = next((folder.name for folder in reversed(job.dated_folders()) if folder.name in held), None)
    if last_tick and held[last_tick] not in map(Identity.of, runs):  # as when the history could not be written
        runs.insert(0, _as_past_run(Result.load(job.folder / last_tick), last_tick))
        runs.sort(key=lambda run: (run.run_date, run.started), reverse=True)
    if not runs and job.wait():
        _write_index(job, row_of(job, None, loaded.shown_vars), _Listing([], {}, {None}), [], [])
        return
    if not runs:
        raise EvalflowError("The history holds none.")
    # Of two runs that cannot be told apart, the later one has replaced the other's files.
    in_folder = {run.folder: run for run in reversed(runs) if run.folder and held.get(run.folder) == Identity.of(run)}
    links = {run.run: folder for folder, run in in_folder.items()}
    own_files = {None, config_path(job.file)}
    if last_tick in in_folder:  # the config may have moved since
        own_files.add(in_folder[last_tick].config_file)
    links |= render_missing(job, history, runs, held, set(links))
    listing = _Listing(runs, links, own_files)
    current = _current(listing, held[last_tick].run_date if last_tick else runs[0].run_date)
    if current.run in links:
        _copy_reports(job.folder / links[current.run], job.folder / LATEST)
    else:
        write_reports(history.record_with_trends(current.run), job.folder / LATEST)
        links[current.run] = LATEST
    for folder in {*links.values(), LATEST}:
        lead_back(job.folder / folder)
    by_date = listing.by_date(current)
    row = row_of(job, current, loaded.shown_vars)
    row.streak = _streak(by_date)
    row.reasons = _reasons(job.folder / LATEST) if current.status == "failed" else []
    _write_index(job, row, listing, by_date[:_RECENT_DATES], history.latest_trends())


def _current(listing: _Listing, scheduled_date: str) -> PastRun:
    """The run whose verdict is the job's: the last whole one for the date of the last tick, or bad news since.

    So a rerun can clear a failed tick. A run for another date cannot, and neither can a trial.
    """
    newest_first = listing.runs
    of_that_date = [run for run in newest_first if run.run_date == scheduled_date]
    standing = next((run for run in of_that_date if not listing.is_trial(run)), of_that_date[0])
    since = [run for run in newest_first[: newest_first.index(standing)] if run.run > standing.run]
    for run in since:
        if run.status in BAD_NEWS:
            return run
        if not listing.is_trial(run):
            break
    return standing


def _streak(by_date: list[PastRun]) -> Streak:
    """For how long all has been well, or has not."""
    is_bad = by_date[0].status in BAD_NEWS
    alike = list(takewhile(lambda run: (run.status in BAD_NEWS) == is_bad, by_date))
    before = by_date[len(alike) :]
    return Streak(since=alike[-1].run_date, dates=len(alike), before=before[0].run_date if before else None)


def _reasons(folder: Path) -> list[str]:
    """The worst check of each failed gate."""
    with suppress(EvalflowError):
        blocking = summarise(Result.load(folder)).blocking
        reasons = []
        for gate in blocking[:_MOST_REASONS]:
            worst = gate.checks[0]
            where = place(worst) if worst.slice else None
            reasons.append(": ".join(filter(None, [gate.model, where, worst.message])))
        more = len(blocking) - len(reasons)
        return [*reasons, f"And {counted(more, 'more failed gate')}."] if more else reasons
    return []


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
    run = _as_past_run(record, LATEST)
    _write_index(job, row_of(job, run, {}), _Listing([run], {run.run: LATEST}, {None}), [], [])
    write_reports(record, job.folder / LATEST)
    lead_back(job.folder / LATEST)


def _write_index(job: Job, row: Row, listing: _Listing, recent: list[PastRun], trends: list[Evaluation]) -> None:
    page = render("index.html", job=job, row=row, **listing._asdict(), recent=recent[::-1], trends=trends)
    write_atomically(job.folder / "index.html", page)
    keep_row(job.folder, row)
