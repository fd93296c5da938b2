"""One scheduled run, in a process of its own, so that whatever happens to it the schedule goes on."""

import logging
import signal
import warnings
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING, NamedTuple

from evalflow.config.loader import Loaded
from evalflow.errors import EvalflowError, NotArrivedError
from evalflow.reports.verdict import summarise
from evalflow.schedule import clock
from evalflow.schedule.job import Job
from evalflow.schedule.site import renew_site
from evalflow.schedule.waiting import Wait, refuse_growing_files, refuse_stale_rows

if TYPE_CHECKING:
    from evalflow.runner.run import Run

_log = logging.getLogger("evalflow")


class Outcome(NamedTuple):
    status: str  # a run's status, or `skipped` or `waiting`
    exit_code: int
    message: str

    @classmethod
    def error(cls, message: str) -> "Outcome":
        return cls("error", EvalflowError.exit_code, message)


INTERRUPTED = Outcome.error("The run was interrupted. It is made again at the next start.")


def work(job: Job, tick: datetime, crash: str | None, reply: Connection, show_warning: Callable[..., None]) -> None:
    """Run the tick, or, given why an earlier worker died on it, record that."""
    warnings.showwarning = show_warning  # the scheduler's own
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with job.alone() as is_alone:
            if is_alone and not job.has_run(tick):
                outcome = _run(job, tick, crash)
            else:
                outcome = Outcome("skipped", 0, "Another process is running this config, or has just run it.")
    except KeyboardInterrupt:
        outcome = INTERRUPTED
    except Exception as error:
        outcome = Outcome.error(str(error) if isinstance(error, EvalflowError) else repr(error))
    with suppress(OSError):  # the scheduler may be gone
        reply.send(outcome)


def _run(job: Job, tick: datetime, crash: str | None) -> Outcome:
    from evalflow.runner.run import Run

    wait = _wait_for(job, tick)

    def on_loaded(loaded: Loaded) -> None:
        _remember(job, loaded)
        if wait:
            refuse_growing_files(loaded)

    run = Run(
        source=job.file,
        output=job.folder_of(tick),
        vars=job.vars,
        run_date=clock.local(job.schedule, tick).date(),
        default_history=job.default_history,
        last_good=job.last_good(),
        on_loaded=on_loaded,
        waits_for_data=wait is not None,
        purpose="monitoring",
    )
    if wait:
        run.on_evaluated = refuse_stale_rows
    try:
        outcome = _outcome(run, job, crash)
        if wait and outcome.status == "waiting":
            job.mark_waiting(wait.model_copy(update={"reason": outcome.message}))
        else:
            job.mark_run(tick)
    finally:
        job.prune()
        renew_site(job)
    return outcome


def _wait_for(job: Job, tick: datetime) -> Wait | None:
    """None if this is the last try, which records whatever it finds."""
    if job.schedule.retry is None:
        return None
    wait = job.wait() or Wait.from_now(tick, job.schedule.retry)
    return wait if datetime.now(UTC) < wait.until else None


def _remember(job: Job, loaded: Loaded) -> None:
    try:
        job.remember(loaded)
    except EvalflowError:
        _log.warning(
            "The config cannot be remembered, so nobody may be told if it breaks. Check that the output folder and "
            "XDG_STATE_HOME are writable."
        )


def _outcome(run: "Run", job: Job, crash: str | None) -> Outcome:
    if known := job.fault or (crash and EvalflowError(crash)):
        run.record_error(str(known))
        return Outcome("error", known.exit_code, str(known))
    try:
        result = run.execute()
    except EvalflowError as error:
        if run.waits_for_data and isinstance(error, NotArrivedError):
            return Outcome("waiting", 0, str(error))
        return Outcome("error", error.exit_code, str(error))
    return Outcome(result.status, int(result.status == "failed"), summarise(result).reason)
