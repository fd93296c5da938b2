"""The static pages: one for each job, with every run and the trends, and one that lists the jobs."""

import json
from contextlib import suppress
from datetime import date

from evalflow.errors import EvalflowError
from evalflow.history.store import History, PastRun
from evalflow.reports import render
from evalflow.reports.files import write_atomically
from evalflow.result.figures import Chart
from evalflow.schedule.job import Job

_STATE = ".state.json"


def write_index(job: Job) -> None:
    try:
        history = History(job.with_history())
        runs, trends = history.runs(), history.latest_trends()
    except EvalflowError as error:  # the page must not go on showing the last verdict
        runs, trends = [PastRun(0, date.today().isoformat(), "", "error", str(error), False, None)], {}
    charts = [chart for each in trends.values() for chart in each if isinstance(chart, Chart)]
    models = list(dict.fromkeys(trace.model for chart in charts for trace in chart.traces if trace.model))
    # A tick that was interrupted and run again has one folder, which holds the later run.
    present = {folder.name for folder in job.folder.iterdir()}
    links = {run.folder: run.run for run in reversed(runs) if run.folder in present}
    page = render("index.html", job=job, runs=runs, links=links, trends=trends, models=models)
    write_atomically(job.folder / "index.html", page)
    if runs:
        write_atomically(job.folder / _STATE, json.dumps({"label": job.label, **runs[0]._asdict()}))
    _write_overview(job)


def _write_overview(job: Job) -> None:
    """Of every job that writes to this output folder, whichever process runs it."""
    jobs = {}
    for state in sorted(job.folder.parent.glob(f"*/{_STATE}")):
        with suppress(OSError, ValueError):
            jobs[state.parent.name] = json.loads(state.read_text(encoding="utf-8"))
    write_atomically(job.folder.parent / "index.html", render("schedules.html", jobs=jobs))
