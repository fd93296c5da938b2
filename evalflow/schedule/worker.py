"""One scheduled run, in a process of its own, so that whatever happens to it the schedule goes on."""

import signal
from contextlib import suppress
from datetime import datetime
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING, NamedTuple

from evalflow.errors import EvalflowError
from evalflow.reports.verdict import summarise
from evalflow.schedule import clock
from evalflow.schedule.index import write_index
from evalflow.schedule.job import Job

if TYPE_CHECKING:
    from evalflow.runner.run import Run


class Outcome(NamedTuple):
    status: str  # a run's status, or `skipped`
    exit_code: int
    message: str


INTERRUPTED = Outcome("error", 3, "The run was interrupted. It is made again at the next start.")


def work(job: Job, tick: datetime, crash: str | None, reply: Connection) -> None:
    """Run the tick, or, given why an earlier worker died on it, record that."""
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
        outcome = Outcome("error", 3, str(error) if isinstance(error, EvalflowError) else repr(error))
    with suppress(OSError):  # the scheduler may be gone
        reply.send(outcome)


def _run(job: Job, tick: datetime, crash: str | None) -> Outcome:
    from evalflow.runner.run import Run

    run = Run(
        source=job.file,
        output=job.folder_of(tick),
        vars=job.vars,
        run_date=clock.local(job.schedule, tick).date(),
        default_history=job.default_history,
    )
    try:
        outcome = _outcome(run, crash)
        job.mark_run(tick)
    finally:
        job.update_latest(tick)
        job.prune()
        write_index(job)
    return outcome


def _outcome(run: "Run", crash: str | None) -> Outcome:
    if crash:
        run.record_error(crash)
        return Outcome("error", 3, crash)
    try:
        result = run.execute()
    except EvalflowError as error:
        return Outcome("error", error.exit_code, str(error))
    return Outcome(result.status, int(result.status == "failed"), summarise(result).reason)
